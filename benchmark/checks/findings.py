"""A check, and what comes of running it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from vlbench.errors import UserError


class NotApplicable(Exception):
    """The check says nothing about this model. The message gives the reason."""


@dataclass(frozen=True)
class Check:
    name: str
    run: Callable[[], str | None]
    """Fails by raising `UserError`, and may return a remark."""
    essential: bool = False
    """The checks after it cannot run unless it passes."""


@dataclass(frozen=True)
class Finding:
    capability: str
    name: str
    verdict: Literal["ok", "FAILED", "skipped"]
    detail: str = ""


def findings(capability: str, checks: Iterable[Check]) -> Iterator[Finding]:
    for check in checks:
        try:
            finding = Finding(capability, check.name, "ok", check.run() or "")
        except NotApplicable as reason:
            finding = Finding(capability, check.name, "skipped", str(reason))
        except UserError as error:
            finding = Finding(capability, check.name, "FAILED", str(error))
        yield finding
        if check.essential and finding.verdict != "ok":
            if finding.verdict == "FAILED":
                yield Finding(capability, "the rest", "skipped", "they need the check above to pass")
            return
