"""Hydra, with a user's mistakes turned into short messages.

`hydra.main` prints tracebacks, exits by itself and drops a sweep's results, so this module drives the
class behind it. It is the only one that uses Hydra's internals, which are fixed below version 1.4.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from vlbench import catalog
from vlbench.errors import UserError, missing_extra, unknown_name

PRIMARY = "config"


class Composer:
    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        self.config_dirs = config_dirs
        self.folders = catalog.folders(config_dirs)
        version.setbase("1.3")
        search_path = create_config_search_path(f"pkg://{catalog.BUILT_IN}")
        for folder in self.folders[1:]:
            search_path.prepend("user", f"file://{folder}", anchor=SearchPathQuery(provider="schema"))
        self.hydra = Hydra("vlbench", ConfigLoaderImpl(search_path))
        self._parser = OverridesParser.create(self.hydra.config_loader)

    def parse(self, arguments: Sequence[str]) -> list[Override]:
        """Parse overrides, and check the names that they choose."""
        overrides = [self._parse(_names_as_text(argument)) for argument in arguments]
        for override in overrides:
            if override.key_or_group in catalog.GROUPS and not override.is_delete():
                self._check_choice(override)
        return overrides

    def _parse(self, argument: str) -> Override:
        key, equals, value = argument.partition("=")
        if not equals and not argument.startswith("~"):
            raise UserError(f"'{argument}' is not of the form key=value. See `vlbench --help`.")
        attempts = [argument]
        # Hydra's grammar rejects plain values with accents, brackets or an equals sign, as paths often have.
        if not re.match(r"""[\[{'"]|(glob|range|choice)\(""", value):
            parts = value.split(",")
            attempts.append(
                f"{key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in parts)}"
            )
        for attempt in attempts:
            try:
                return self._parser.parse_overrides([attempt])[0]
            except (OverrideParseException, HydraException):
                continue
        raise UserError(
            f"Cannot read the override {argument}. Check its brackets, or quote it: \"{key}='...'\"."
        )

    def _check_choice(self, override: Override) -> None:
        group = override.key_or_group
        names = list(override.sweep_iterator()) if override.is_sweep_override() else [override.value()]
        if not names:
            raise UserError(f"{override.input_line} matches no {group}. `vlbench list` shows the names.")
        for name in names:
            name = name.text if isinstance(name, QuotedString) else str(name)
            if not self._files(group, name):
                raise unknown_name(group, name, catalog.entries(group, self.config_dirs))
            self.refuse_shadowed(group, name)

    def _files(self, group: str, name: str) -> list[Path]:
        return [path for folder in self.folders if (path := folder / group / f"{name}.yaml").is_file()]

    def refuse_shadowed(self, group: str, name: str) -> None:
        """Hydra would take the first of two configs with one name, in silence."""
        if len(paths := self._files(group, name)) > 1:
            raise UserError(f"{paths[1]} has the same name as {paths[0]}, and would be ignored. Rename it.")


def _names_as_text(argument: str) -> str:
    """Hydra would read a config's name such as `nan` or `7` as a number, and then refuse it."""
    group, _, value = argument.partition("=")
    if group in catalog.GROUPS and re.fullmatch(r"[\w.,-]+", value):
        odd = r"(?i)(?<![^,])([\d._e-]+|nan|inf|true|false|null)(?![^,])"
        return group + "=" + re.sub(odd, r"'\1'", value)
    return argument


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, MissingConfigException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise _explained(error) from error


def _explained(error: Exception) -> UserError:
    text = str(error).strip()
    if "hydra/launcher/submitit" in text:
        return missing_extra("The submitit launcher", "slurm")
    if isinstance(error, yaml.YAMLError):
        return UserError(f"A config file is not valid YAML: {' '.join(text.split())}")
    if unknown := re.match(r"Could not override '([^']+)'\.\s+To append", text):
        cause = error.__cause__
        near = re.search(r"Did you mean[^\n]*", str(cause))
        return UserError(
            f"There is no config key '{unknown[1]}'. {near[0] + ' ' if near else ''}"
            f"`--cfg job` shows the keys; write +{unknown[1]}=... to add one."
        )
    if text.startswith("Ambiguous value for argument"):
        return UserError(
            f"{text.splitlines()[0]}. Add -m to sweep over the values, or quote them as one text."
        )
    key = getattr(error, "full_key", None)
    if isinstance(error, MissingMandatoryValue):
        return UserError(f"{key} is required. Add {key}=... to the command.")
    if key:
        return UserError(f"Cannot resolve {key}: {text.splitlines()[0]}")
    return UserError(" ".join(text.split("\n\n")[0].split()))
