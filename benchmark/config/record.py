"""The record of a command under output_dir/.hydra, and keeping secrets out of it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.types import Override

from vlbench.config.overrides import typed, with_value
from vlbench.config.secrets import is_secret, without_secrets
from vlbench.interfaces.task import Config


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
