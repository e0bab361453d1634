"""Where a cell's files lie, and replacing them without harm to an earlier result."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from vlbench.errors import UserError
from vlbench.interfaces.task import Json
from vlbench.store import key_of

FORMAT_VERSION = 1
_LONGEST_NAME = 180


def file_name(name: str) -> str:
    """`name` as one part of a path, on any system. One that is too long ends in a hash."""
    safe = re.sub(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]', "_", name).strip(". ")
    if not safe:
        raise UserError(f"{name!r} cannot name a file. Give another with model.name= or dataset.name=.")
    if len(safe.encode()) > _LONGEST_NAME:
        safe = f"{safe.encode()[:_LONGEST_NAME].decode(errors='ignore')}-{key_of(name).hex()[:8]}"
    return safe


@dataclass(frozen=True)
class Place:
    folder: Path
    stem: str

    @classmethod
    def of(cls, output_dir: Path, model: str, task: str, dataset: str) -> "Place":
        if file_name(model).lower() == "report":
            raise UserError(
                "The folder 'report' holds the report. Give the model another name with model.name=."
            )
        if file_name(dataset).lower() == "sample":
            dataset += "_"  # The folder 'sample' holds the pictures of every dataset.
        return cls(output_dir / file_name(model) / file_name(task), file_name(dataset))

    @property
    def result(self) -> Path:
        return self.folder / f"{self.stem}.json"

    @property
    def records(self) -> Path:
        return self.folder / f"{self.stem}.records.jsonl"

    @property
    def samples(self) -> Path:
        return self.folder / "sample" / self.stem

    @property
    def extras(self) -> Path:
        return self.folder / self.stem

    @property
    def journal(self) -> Path:
        return self.folder / f".{self.stem}.partial"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        locks = self.folder.parent.parent / ".locks"
        locks.mkdir(exist_ok=True)
        lock = FileLock(locks / key_of(self.folder.parent.name, self.folder.name, self.stem).hex(), timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"Another run is writing {self.result}. Wait for it, or give this one another model.name=."
            ) from None
        try:
            yield
        finally:
            with suppress(OSError):  # A run that wrote nothing leaves no empty folders.
                self.folder.rmdir()
                self.folder.parent.rmdir()
            lock.release()

    def protect(self, run: Json, scored: int) -> Json | None:
        """Refuse to replace a result of other weights, or one over more items. Returns the earlier `run`."""
        if not self.result.exists():
            return None
        try:
            earlier = json.loads(self.result.read_bytes())
            if earlier["format_version"] > FORMAT_VERSION:
                problem = "was written by a newer vlbench"
            elif _weights(earlier["run"]) != _weights(run):
                problem = "holds a result of other weights or model settings"
            elif earlier["counts"]["scored"] > scored:
                problem = f"holds a result over more items ({earlier['counts']['scored']}, against {scored})"
            else:
                return dict(earlier["run"])
        except (ValueError, KeyError, TypeError):
            problem = "is damaged, or was not written by vlbench"
        raise UserError(
            f"{self.result} {problem}. Keep both with model.name=ANOTHER_NAME, or replace it with overwrite=true."
        )

    @contextmanager
    def staging(self) -> Iterator["Place"]:
        """A place to write in. Its files replace this one's if the block succeeds, the result last."""
        stage = Place(self.folder / f".{self.stem}.staging", self.stem)
        shutil.rmtree(stage.folder, ignore_errors=True)
        try:
            stage.samples.mkdir(parents=True)
            yield stage
            self.samples.mkdir(parents=True, exist_ok=True)
            for old in self.samples.iterdir():
                if re.fullmatch(r"(in)?cor-\d+\.jpg", old.name) and not (stage.samples / old.name).exists():
                    old.unlink()
            for new in (*stage.samples.iterdir(), *stage.extras.glob("*"), stage.records, stage.result):
                target = self.folder / new.relative_to(stage.folder)
                target.parent.mkdir(exist_ok=True)
                new.replace(target)
            with suppress(OSError):
                self.samples.rmdir()
                self.samples.parent.rmdir()
        finally:
            shutil.rmtree(stage.folder, ignore_errors=True)


def _weights(run: Json) -> object:
    """Without a fingerprint, the class and its config are all that is known."""
    options = {key: value for key, value in run["config"]["model"].items() if key not in ("name", "_target_")}
    return run["config"]["precision"], run["fingerprint"] or (run["model"]["class"], options)
