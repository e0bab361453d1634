"""The order in which people expect names."""

import re


def natural(text: str) -> tuple[list[str | int], str]:
    """A sort key that ignores case and reads numbers whole, so that epoch_2 comes before epoch_10."""
    parts = re.split(r"([0-9]{1,100})", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text
