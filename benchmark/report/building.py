"""The steps of a build: read the results, examine each task, write the page."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vlbench.analysis.entries import entries_by_task, mixed_weights
from vlbench.errors import UserError, unknown_name
from vlbench.report.findings import examine
from vlbench.report.folder import INDEX, Draft, drafting
from vlbench.report.options import Options, options_for
from vlbench.report.page.writing import write_page
from vlbench.report.published import References, built_in, read_published
from vlbench.results.folder import find_results
from vlbench.results.layout import result_files

log = logging.getLogger(__name__)


def build(output_dir: Path, given: Mapping[str, Any]) -> Path:
    if not output_dir.is_dir():
        raise UserError(f"{output_dir} is not a folder. Give the output_dir of your runs.")
    options = options_for(output_dir, given)
    problems: list[str] = []
    try:
        # A folder that is no output folder is left untouched.
        if not any(result_files(output_dir, [])):
            raise _no_results(output_dir)
        # The results are read under the lock, so that the build that ends last has the newest.
        with drafting(output_dir / "report") as draft:
            _write(output_dir, options, draft, problems)
    finally:
        for problem in problems:
            log.warning("%s", problem)
    return output_dir / "report" / INDEX


def _write(output_dir: Path, options: Options, draft: Draft, problems: list[str]) -> None:
    own = [row for path in options.published for row in read_published(path.expanduser())]
    if not (found := find_results(output_dir, problems)):
        raise _no_results(output_dir)
    problems += mixed_weights(found)
    tasks = entries_by_task(found)
    models = sorted({entry.model for entries in tasks.values() for entry in entries})
    if options.base is not None and options.base not in models:
        raise unknown_name("base model", options.base, models)
    findings, matched = [], set()
    for entries in tasks.values():
        references = References([*own, *built_in()], entries)
        findings.append(examine(entries, options.base, references, draft, problems))
        matched |= references.matched
    problems += [
        f"Left out: no result has the {row.figure or 'headline'} of {row.dataset}, which {row.place} gives."
        for row in own
        if row not in matched
    ]
    # The folder may be sent on, and need not say where it lay.
    inside = re.compile(rf"(?<!\S){re.escape(str(output_dir))}[/\\]")
    write_page(findings, options, [inside.sub("", problem) for problem in problems], draft)


def _no_results(output_dir: Path) -> UserError:
    return UserError(
        f"There are no usable results in {output_dir}. Run an evaluation first, or give the folder that "
        "holds <model>/<task>/<Dataset>.json."
    )
