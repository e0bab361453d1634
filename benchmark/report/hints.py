"""What a run says about the report and about published figures, without building a report."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vlbench.analysis.entries import entries_by_task
from vlbench.analysis.measuring import Scored, as_stated
from vlbench.analysis.records import ImageNumbers
from vlbench.analysis.scoring import lines_of
from vlbench.errors import UserError
from vlbench.report.folder import INDEX, OUTDATED, is_report, write_script
from vlbench.report.tables.boards import boards_of
from vlbench.report.tables.published import References, built_in, is_preset
from vlbench.results.folder import StoredResult
from vlbench.results.layout import OutputPath
from vlbench.results.schema import read_result


def far_from_published(result_paths: Sequence[Path]) -> list[str]:
    """A warning for each figure of these result files on which a built-in preset is far from its published one.

    far_from_published([Path("output/MODEL/TASK/DATASET.json")])
    """
    presets = {row.preset for row in built_in()}
    found = []
    for path in result_paths:
        with suppress(UserError):
            result = read_result(path)
            if any(is_preset(result, preset) for preset in presets):
                found.append(StoredResult(OutputPath.of_result(path), path.parent.parent.name, result))
    warnings = []
    for entries in entries_by_task(found).values():
        by_dataset: dict[str, list[Scored]] = {}
        for entry in entries:
            by_dataset.setdefault(entry.dataset, []).append(as_stated(entry))
        lines = {dataset: lines_of(scored, ImageNumbers()) for dataset, scored in by_dataset.items()}
        for board in boards_of(entries, lines, References(built_in(), entries)):
            warnings += [
                f"{line.subject}, {line.label}: {text}" for line in board.lines for text in line.remarks
            ]
    return list(dict.fromkeys(warnings))


def mark_outdated(output_dir: Path) -> str:
    """After a run that wrote results and no report: put a banner on the old one, and return a hint, if there is one."""
    folder = output_dir / "report"
    with suppress(OSError):
        if is_report(folder):
            write_script(
                folder, OUTDATED, "Results have changed since this report was built. Run `vlbench report`."
            )
            command = shlex.join(
                ["vlbench", "report", *([] if output_dir == Path("output") else [str(output_dir)])]
            )
            return f"{folder / INDEX} is older than these results. `{command}` builds it again."
    return ""
