"""Keeping keys and passwords out of what vlbench writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from vlbench.interfaces.task import Config

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override

HIDDEN = "<hidden>"

_SERVICES = (
    "openai|azure|anthropic|claude|gemini|google|vertex|aws|openrouter|together|groq|mistral|cohere|deepseek"
    "|dashscope|replicate|wandb|github|hf|hub|huggingface"
)
_CREDENTIAL = re.compile(
    rf"(^|_)((api|access|secret|private|auth|license|subscription|{_SERVICES})_?keys?(_id)?"
    rf"|(api|access|auth|bearer|refresh|session|{_SERVICES})_?token"
    r"|(client|api|app)_?secret|passwords?|passwd|passphrase|authorization|credentials?)$"
)
_SECRET_NAME = re.compile(
    r"(^|_)((api|access|secret|private|auth|license|subscription)_?key(_id)?"
    r"|(api|access|auth|hf|hub|bearer|refresh|session)?token"
    r"|secret|password|passwd|passphrase|pwd|authorization|auth|credentials?|cookie)$"
)
# A tokenizer's tokens are no secret, and do change scores.
_VOCABULARY = re.compile(r"(^|_)(bos|eos|pad|unk|sep|cls|mask|enc|seg|yes|no|image|start|end|stop)_token$")
_SECRET_IN_URL = re.compile(
    r"(?<=://)[^/@\s]+(?=@)|(?<=[?&])(?:[\w-]*(?:key|token|secret|password|signature|sig))=[^&\s]+", re.I
)


def is_secret(key: str) -> bool:
    """Whether a config key, such as `secret_key`, `accessToken` or `model.x-api-key`, names a secret."""
    words = _words(key)
    return is_credential(key) or (bool(_SECRET_NAME.search(words)) and not _VOCABULARY.search(words))


def is_credential(key: str) -> bool:
    """Return True if a config key certainly only authenticates, so that its value cannot change a score.

    This is narrower than `is_secret`, which also hides doubtful names such as a bare `token`.
    """
    return _CREDENTIAL.search(_words(key)) is not None


def _words(key: str) -> str:
    """Return a key in snake case, without the number that tells `api_key_2` from `api_key`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", key).lower().rstrip("_0123456789")


def without_secrets(value: Any, key: str = "") -> Any:
    """Plain data with the values of secret keys, and the credentials in URLs, hidden."""
    if isinstance(value, dict):
        return {
            name: without_secrets(entry, key if is_secret(key) else str(name))
            for name, entry in value.items()
        }
    if isinstance(value, list | tuple):
        return [without_secrets(entry, key) for entry in value]
    if value is None or isinstance(value, bool):
        return value
    if is_secret(key):
        return HIDDEN
    return _SECRET_IN_URL.sub(HIDDEN, value) if isinstance(value, str) else value


def write_record(folder: Path, config: Config, lines: Sequence[str]) -> None:
    """The files that Hydra keeps of a job, which it would write with the secrets in them."""
    (folder / ".hydra").mkdir(parents=True, exist_ok=True)
    for name, content in {"config": without_secrets(config), "overrides": list(lines)}.items():
        (folder / ".hydra" / f"{name}.yaml").write_text(
            yaml.safe_dump(content, sort_keys=False), encoding="utf-8"
        )


class Concealer:
    """Hands secrets to Hydra as `${oc.env:...}`, since it and its launchers save every override that they see.

    Jobs inherit the environment, on SLURM too.
    """

    def __init__(self) -> None:
        self._variables: dict[str, str] = {}

    def lines(self, overrides: Sequence[Override | None]) -> list[str]:
        return [self.line(override) for override in overrides if override]

    def line(self, override: Override) -> str:
        from vlbench.config.overrides import typed, with_value  # It imports Hydra.

        value = override.value()
        if override.is_sweep_override() or without_secrets(value, override.key_or_group) == value:
            return str(override.input_line)
        plain = typed(override) if isinstance(value, int | float) else value
        return str(with_value(override, self.hidden(plain, override.key_or_group)).input_line)

    def hidden(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {
                name: self.hidden(entry, key if is_secret(key) else str(name))
                for name, entry in value.items()
            }
        if isinstance(value, list):
            return [self.hidden(entry, key) for entry in value]
        if without_secrets(value, key) == value or "${" in str(value).replace("\\${", ""):
            return value
        text = str(value).replace("\\${", "${")
        name = self._variables.setdefault(text, f"VLBENCH_SECRET_{len(self._variables)}")
        os.environ[name] = text
        return f"${{oc.env:{name}}}"

    def forget(self) -> None:
        for name in self._variables.values():
            os.environ.pop(name, None)


@contextmanager
def concealing() -> Iterator[Concealer]:
    concealer = Concealer()
    try:
        yield concealer
    finally:
        concealer.forget()
