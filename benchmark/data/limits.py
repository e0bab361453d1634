"""Limits on input, far above real use, so that a wrong or hostile file is refused at once."""

import gc
import stat
from pathlib import Path

from vlbench.errors import UserError

MAX_PIXELS = 175_000_000
"""Just below the size at which Pillow itself refuses an image."""
MAX_ASPECT_RATIO = 5_000
"""Models scale the short side up to a fixed size, so a thin strip would fill the memory."""
MAX_CAPTION_LENGTH = 100_000
MAX_FILE_BYTES = 2**30
MAX_NESTING = 100


def check_caption(text: str, place: str) -> None:
    """`place` names the file and the row."""
    if len(text) > MAX_CAPTION_LENGTH:
        raise UserError(
            f"{place}: a caption has {len(text):,} characters, and the limit is {MAX_CAPTION_LENGTH:,}. "
            "Shorten it, or look for a quote that is not closed."
        )


def check_file(path: str | Path, refusal: type[UserError] = UserError) -> None:
    """Refuse what is not a plain file within the limit. An absent file raises `OSError`."""
    status = Path(path).stat()
    if stat.S_ISDIR(status.st_mode):
        raise refusal(f"{path} is a folder. Give the path of a file.")
    # A pipe or a device has no size, and may never end.
    if not stat.S_ISREG(status.st_mode):
        raise refusal(f"{path} is not a regular file. Save its content to a file, and give that.")
    if status.st_size > MAX_FILE_BYTES:
        raise refusal(
            f"{path} has {status.st_size:,} bytes, and the limit is {MAX_FILE_BYTES // 2**30} GiB. "
            "Split it or make it smaller."
        )


def check_nesting(value: object, place: str) -> None:
    """Refuse parsed JSON with more than `MAX_NESTING` levels."""
    level = [value]
    for _ in range(MAX_NESTING + 1):
        # The members of all the lists and objects of one level, at the speed of C.
        level = gc.get_referents(*level)
        if not level:
            return
    raise too_deep(place)


def too_deep(place: str) -> UserError:
    return UserError(f"{place} is nested deeper than the limit of {MAX_NESTING} levels. Check the file.")
