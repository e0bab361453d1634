"""What the named datasets share: the command that gets them, and their source on the hub."""

from pathlib import Path

from vlbench.data.commands import fetch_command
from vlbench.data.hub import fetched_commit
from vlbench.interfaces.dataset import Source
from vlbench.interfaces.task import Json
from vlbench.tasks.zero_shot import webdataset


class HubFiles:
    """The test split of one of CLIP_benchmark's hub datasets, in a folder of `data_root`."""

    def __init__(self, data_root: str | Path, hub: str, revision: str | None) -> None:
        self._hub, self._revision = hub, None if revision is None else str(revision)
        self.folder = Path(str(data_root)).expanduser() / "clip_benchmark" / hub.rpartition("/")[2]
        self.shards = webdataset.WebDataset(self.folder, fetched=True)

    def source(self) -> Source:
        # The repositories also hold the training split, which is many times larger.
        files = (webdataset.CLASS_NAMES, webdataset.TEMPLATES, webdataset.KIND, "test/*")
        terms = f"CLIP_benchmark's copy, {self._hub}. The images keep the terms of the original dataset."
        return Source(path=self.folder, hub=self._hub, revision=self._revision, files=files, terms=terms)

    def describe(self) -> Json:
        return {"hub": self._hub, "commit": fetched_commit(self.folder)}


def fetch_remedy(name: str, data_root: str | Path) -> str:
    return f"To get the data, run `{fetch_command(name, data_root)}` (it takes max_items too)."


def size_notes(name: str, unit: str, found: int, published: int | None) -> list[str]:
    """A warning if a public dataset is not of the size that its published figures were taken on."""
    if published in (None, found):
        return []
    return [
        f"This copy of {name} lists {found:,} {unit}, and the published figures are of {published:,}. "
        "Do not compare them."
    ]
