"""A result's records: reading and checking them, and finding the same rows in another result's."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence

from vlbench.errors import UserError
from vlbench.interfaces.task import Json
from vlbench.report.results import Result

_VERDICTS = ("correct", "incorrect", "unscored")


def read_records(result: Result) -> list[Json]:
    """The records that the result was computed from, or a `UserError`."""
    path = result.records_path
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    # Git on Windows changes the line ends, and nothing else.
    raw = raw.replace(b"\r\n", b"\n")
    expected = result.run.get("records_sha256")
    if expected and hashlib.sha256(raw).hexdigest() != expected:
        raise UserError(f"{path} is not the file that {result.path.name} was computed from.")
    try:
        # One list parses several times as fast as its lines one by one.
        records: list[Json] = json.loads(b"[" + b",".join(filter(None, raw.split(b"\n"))) + b"]")
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: it is not JSON Lines.") from error
    for number, record in enumerate(records, 1):
        if not (
            isinstance(record, dict)
            and isinstance(record.get("id"), str)
            and isinstance(record.get("img_path"), str)
            and record.get("result") in _VERDICTS
        ):
            raise UserError(f"{path} is damaged: record {number} lacks an id, an img_path or a result.")
    if (count := sum(record["result"] != "unscored" for record in records)) != result.rows:
        raise UserError(
            f"{path} has {count:,} scored records, and {result.path.name} counts {result.rows:,}."
        )
    return records


def row_keys(records: Sequence[Json]) -> list[tuple[str, int]]:
    """A key for each record that another model's has too. An item may give several records, in one order."""
    seen: Counter[str] = Counter()
    keys = []
    for record in records:
        keys.append((record["id"], seen[record["id"]]))
        seen[record["id"]] += 1
    return keys


def content_of(record: Json) -> tuple[str, ...]:
    """What a record shows of its row, wherever the data lies and whichever model scored it."""
    captions = record.get("captions") or (record.get("pos_txt"), record.get("neg_txt"), record.get("text"))
    return record["id"], file_name(record["img_path"]), str(captions)


def same_rows(records: Sequence[Json], wanted: Sequence[Json]) -> list[Json] | None:
    """The `records` of just the rows of `wanted`. None unless all are there, with the same content."""
    by_key = dict(zip(row_keys(records), records, strict=True))
    found = []
    for key, record in zip(row_keys(wanted), wanted, strict=True):
        if key not in by_key or content_of(by_key[key]) != content_of(record):
            return None
        found.append(by_key[key])
    return found


def file_name(path: str) -> str:
    """The last part of a path that any system wrote."""
    return path.replace("\\", "/").rpartition("/")[2]


class ImageNumbers:
    """Gives a photo one number in all results, though each run may have had the data in another place."""

    def __init__(self) -> None:
        self._numbers: dict[str | tuple[str, str], int] = {}

    def within(self, dataset: str, records: Sequence[Json]) -> Callable[[str], int]:
        """Numbers the values of a figure's `cluster` field in these records."""
        paths = dict.fromkeys(record["img_path"] for record in records)
        parts = {path: path.replace("\\", "/").split("/") for path in paths}
        uses = Counter(steps[-1] for steps in parts.values())
        # A photo goes by its file's name, or where that repeats, by its path below the folder common to all.
        columns = zip(*parts.values(), strict=False)
        root = next((depth for depth, names in enumerate(columns) if len(set(names)) > 1), 0)
        photos = {
            path: self._number(steps[-1] if uses[steps[-1]] == 1 else "/".join(steps[root:]))
            for path, steps in parts.items()
        }
        return lambda cluster: photos[cluster] if cluster in photos else self._number((dataset, cluster))

    def _number(self, key: str | tuple[str, str]) -> int:
        return self._numbers.setdefault(key, len(self._numbers))
