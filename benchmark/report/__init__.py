"""From a folder of results to a page that says which model is better, how surely, and where each fails.

Tasks are known only through their result files and records, so a user's own task is reported like any other.
"""

import logging
import re
from pathlib import Path

from vlbench.errors import UserError
from vlbench.report.findings import examine
from vlbench.report.folder import INDEX, drafting
from vlbench.report.page import write_page
from vlbench.report.results import find_results, mixed_weights

__all__ = ["build_report"]

log = logging.getLogger(__name__)


def build_report(output_dir: str | Path) -> Path:
    """Write `output_dir/report`, and return the path of its page. Files that are left out are logged."""
    output_dir = Path(output_dir).expanduser()
    if not output_dir.is_dir():
        raise UserError(f"{output_dir} is not a folder. Give the output_dir of your runs.")
    problems: list[str] = []
    try:
        results = find_results(output_dir, problems)
        if not results:
            raise UserError(
                f"There are no usable results in {output_dir}. Run an evaluation first, or give the folder that "
                "holds <model>/<task>/<Dataset>.json."
            )
        problems += mixed_weights(results)
        # The caption tasks come first, as in the docs.
        tasks = sorted(
            {result.task for result in results}, key=lambda task: (task not in ("itc", "itm"), task)
        )
        with drafting(output_dir / "report") as draft:
            findings = [
                examine(task, [result for result in results if result.task == task], draft, problems)
                for task in tasks
            ]
            # The folder may be sent on, and need not say where it lay.
            inside = re.compile(rf"(?<!\S){re.escape(str(output_dir))}[/\\]")
            write_page(findings, [inside.sub("", problem) for problem in problems], draft)
    finally:
        for problem in problems:
            log.warning("%s", problem)
    return output_dir / "report" / INDEX
