"""Reading every result of an output folder."""

from dataclasses import dataclass
from pathlib import Path

from vlbench.errors import UserError
from vlbench.interfaces.task import Record
from vlbench.results.layout import OutputPath, result_files
from vlbench.results.records import read_records
from vlbench.results.schema import NotAResultError, Result, read_result


@dataclass(frozen=True)
class StoredResult:
    output: OutputPath
    model: str
    """The name of its folder, which is unique where `result.model_name` need not be."""
    result: Result

    @property
    def dataset(self) -> str:
        return self.output.stem

    def records(self) -> list[Record]:
        return read_records(self.output, self.result)


def find_results(output_dir: Path, problems: list[str]) -> list[StoredResult]:
    """Every result below `output_dir`. A file that cannot be used is named in `problems`."""
    found: dict[tuple[str, str, str], StoredResult] = {}
    for path in result_files(output_dir, problems):
        folder = "/".join(path.relative_to(output_dir).parts[:-2])
        try:
            result = read_result(path)
        except UserError as error:
            if folder or not isinstance(error, NotAResultError):
                problems.append(f"Left out: {error}")
            continue
        # A VL-CheckList wrapper need not give its name.
        stored = StoredResult(OutputPath.of_result(path), folder or result.model_name or "model", result)
        first = found.setdefault((stored.model, result.task, stored.dataset), stored)
        if first is not stored:
            problems.append(
                f"Left out: {path} has the same model, task and dataset as {first.output.result}."
            )
    return list(found.values())
