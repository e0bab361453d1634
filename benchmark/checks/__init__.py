"""Tests of a wrapper. It is called as a run calls it, but never through the cache."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from vlbench.checks.captions import dual_encoder_checks, pair_scorer_checks
from vlbench.checks.detector import detector_checks
from vlbench.checks.findings import Check, Finding, findings
from vlbench.checks.judge import judge_checks
from vlbench.checks.photos import write_photos
from vlbench.engine.core import Engine
from vlbench.engine.photos import PhotoDigests
from vlbench.errors import UserError, failure_of
from vlbench.interfaces.detector import Detector
from vlbench.interfaces.judge import Judge
from vlbench.interfaces.model import DualEncoder, PairScorer
from vlbench.storage.files import to_json

__all__ = ["Finding", "check_model"]

_CHECKS = {
    PairScorer: pair_scorer_checks,
    DualEncoder: dual_encoder_checks,
    Detector: detector_checks,
    Judge: judge_checks,
}


def check_model(engine: Engine) -> Iterator[Finding]:
    """The findings for each capability that the model has, as they are made."""
    capabilities = [capability for capability in _CHECKS if engine.model.can(capability)]
    if not capabilities:
        names = ", ".join(capability.__name__ for capability in _CHECKS)
        raise UserError(f"{engine.name} has no capability. Subclass one of vlbench's {names}.")
    basics = [
        Check("loading", lambda: _loading(engine), essential=True),
        Check("fingerprint", lambda: _fingerprint(engine)),
        Check("description", lambda: _description(engine)),
    ]
    engine.digests = PhotoDigests(None)
    try:
        yield from findings("Model", basics)
        if engine.loaded:
            with tempfile.TemporaryDirectory() as folder:
                photos = write_photos(Path(folder))
                for capability in capabilities:
                    yield from findings(capability.__name__, _CHECKS[capability](engine, photos))
    finally:
        engine.close()


def _loading(engine: Engine) -> str:
    engine.ready()
    return f"{engine.runtime.device}, {engine.runtime.precision}" if engine.model.uses_device else ""


def _fingerprint(engine: Engine) -> str:
    return "" if engine.fingerprint else "it has none, so its scores are never cached"


def _description(engine: Engine) -> None:
    with failure_of(f"{engine.name}.describe"):
        facts = engine.model.describe()
    try:
        to_json({**facts})
    except (TypeError, ValueError) as error:
        raise UserError(f"{engine.name}.describe must return a dict of JSON values: {error}.") from error
