"""From overrides to a cell's config, as Hydra composes it, in well under a millisecond.

Hydra's parser reads the overrides and its defaults list orders the files, so both mean what they mean in any
Hydra program. This package and `grid.launching` use Hydra's internals, which are fixed below version 1.4.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from vlbench.config import catalog, values
from vlbench.config.catalog import function_in
from vlbench.config.overrides import AbsentKeyError, Axis, Reader, apply, assign, respell, typed, with_value
from vlbench.config.repository import Repository
from vlbench.errors import UserError, missing_extra, unknown_name
from vlbench.interfaces.task import Json

PRIMARY = "config"


@dataclass(frozen=True)
class Draft:
    """A cell's config before its interpolations are resolved."""

    config: Json
    choices: dict[str, str | None]
    overrides: tuple[Override | None, ...]
    """Each given override as it took effect, or None where it was left out."""

    @property
    def lines(self) -> list[str]:
        """What Hydra itself takes to arrive at this config."""
        return [str(override.input_line) for override in self.overrides if override]


class Composer:
    """Reads each config file once, so make a new one for each command."""

    def __init__(self, config_dirs: Sequence[str | Path] = (), config_name: str = PRIMARY) -> None:
        self.config_dirs, self.config_name = config_dirs, config_name
        self.folders = catalog.folders(config_dirs)
        version.setbase("1.3")
        search_path = create_config_search_path(f"pkg://{catalog.BUILT_IN}")
        for folder in self.folders[1:]:
            search_path.prepend("user", f"file://{folder}", anchor=SearchPathQuery(provider="schema"))
        self._loader = ConfigLoaderImpl(search_path)
        self.hydra = Hydra("vlbench", self._loader)
        self._reader = Reader(self._loader)
        self._searchpath: list[Override] = []
        self._check_choice = cache(self._check_choice)  # type: ignore[method-assign]
        self._environment = cache(lambda reference: OmegaConf.create({"x": f"${{{reference}}}"})["x"])
        self.times: dict[str, Any] = defaultdict(dict)
        """What `${now:...}` has given, so that all cells, and a cell planned and then run, agree."""
        if config_name != PRIMARY:
            self._refuse_foreign()

    def parse(self, arguments: Sequence[str]) -> list[Axis]:
        """Parse overrides, and check the names that they choose."""
        axes = []
        for argument in arguments:
            axis = self._reader.axis(argument)
            if axis.key in catalog.GROUPS:
                axis = replace(axis, values=tuple(map(self._chosen, axis.values)))
            if axis.key == "hydra.searchpath":
                self._searchpath = list(axis.values)
            axes.append(axis)
        return axes

    def choice(self, group: str, name: str) -> Override:
        """The override that picks `name` from `group`."""
        return self._chosen(with_value(self._reader.axis(f"{group}=_").values[0], name))

    def chooses(self, override: Override) -> bool:
        """Whether it picks from a group of configs, as `model=clip` does, and does not set a value."""
        return self._repository.group_exists(override.key_or_group) and not isinstance(override.value(), dict)

    def draft(self, overrides: Sequence[Override], given: Json | None = None, optional: str = "") -> Draft:
        """`given` sets dotted keys to Python values. Overrides of keys that the group `optional` lacks are left out."""
        with short_errors():
            ours = [override for override in overrides if not override.is_hydra_override()]
            merged = self._repository.merged([override for override in ours if self.chooses(override)])
            for group in catalog.GROUPS:
                if (name := merged.choices.get(group)) is not None:
                    self._check_choice(group, name, False)
            config = merged.config
            respell(config, merged.written)
            applied = tuple(
                override
                if override.is_hydra_override() or self.chooses(override)
                else apply(config, override, optional)
                for override in overrides
            )
        assign(config, given or {})
        return Draft(config, merged.choices, applied)

    def resolve(self, draft: Draft, number: int = 0) -> Json:
        """The config as plain data. `number` is the cell's place in its sweep, for `${hydra:job.num}`."""
        with short_errors():
            try:
                return values.resolved(draft.config, self._environment)
            except values.UnusualError:
                config = OmegaConf.create(draft.config)
            OmegaConf.set_cache(config, self.times)
            with self._hydra_node(draft, number):
                resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
            self.times = OmegaConf.get_cache(config)
            return dict(resolved)

    def whole(self, lines: Sequence[str]) -> DictConfig:
        """Hydra's own composition, with its `hydra` node. It takes a tenth of a second."""
        with short_errors():
            config = self.hydra.compose_config(self.config_name, list(lines), RunMode.MULTIRUN)
        OmegaConf.set_cache(config, self.times)
        return config

    @cached_property
    def _repository(self) -> Repository:
        with short_errors():
            return Repository(self._loader, self.config_name, self._searchpath)

    @contextmanager
    def _hydra_node(self, draft: Draft, number: int) -> Iterator[None]:
        """Lets `${hydra:...}` be resolved."""
        holder = HydraConfig.instance()
        before: Any = holder.cfg
        if "${hydra:" in repr(draft.config):
            whole = self.whole(draft.lines)
            whole.hydra.job.num = whole.hydra.job.id = number
            whole.hydra.runtime.output_dir = "${hydra.run.dir}"
            if before is not None:  # This is a job that Hydra has started.
                for key in ("hydra.job.id", "hydra.runtime.output_dir"):
                    OmegaConf.update(whole, key, OmegaConf.select(before, key, default=number))
            holder.set_config(whole)
        try:
            yield
        finally:
            holder.cfg = before

    def _chosen(self, override: Override) -> Override:
        value = override.value()
        if override.is_delete() or isinstance(value, dict):
            return override
        if not isinstance(
            value, str
        ):  # Hydra would read a name such as `nan` or `7` as a number, and refuse it.
            override = with_value(override, typed(override))
        self._check_choice(override.key_or_group, str(override.value()), True)
        return override

    def _check_choice(self, group: str, name: str, required: bool) -> None:
        paths = [path for folder in self.folders if (path := folder / group / f"{name}.yaml").is_file()]
        if required and not paths:
            raise unknown_name(group, name, catalog.entries(group, self.config_dirs))
        if len(paths) > 1:  # Hydra would take the first, in silence.
            raise UserError(f"{paths[1]} has the same name as {paths[0]}, and would be ignored. Rename it.")

    def _refuse_foreign(self) -> None:
        """Another harness's config file gets that harness's advice, from `configs/foreign`."""
        name = self.config_name.removesuffix(".yaml") + ".yaml"
        for path in filter(Path.is_file, [*(folder / name for folder in self.folders), Path(name)]):
            with short_errors():
                document = yaml.safe_load(path.read_bytes())
            for hook in catalog.entries("foreign").values() if isinstance(document, dict) else ():
                if advice := function_in(hook)(document, path):
                    raise UserError(advice)


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, MissingConfigException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise _explained(error) from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].rpartition(b"\n")[2].decode(errors="replace")
        raise UserError(f"A config file is not saved as UTF-8; see the line that begins {line!r}.") from error


def _explained(error: Exception) -> UserError:
    text = str(error).strip()
    if "hydra/launcher/submitit" in text:
        return missing_extra("The submitit launcher", "slurm")
    if isinstance(error, yaml.YAMLError):
        return UserError(f"A config file is not valid YAML: {' '.join(text.split())}")
    if unknown := re.match(r"Could not override '([^']+)'\.\s+To append", text):
        return AbsentKeyError(unknown[1])
    key = getattr(error, "full_key", None)
    if isinstance(error, MissingMandatoryValue):
        return UserError(f"{key} is required. Add {key}=... to the command.")
    if key:
        return UserError(f"Cannot resolve {key}: {text.splitlines()[0]}")
    return UserError(" ".join(text.split("\n\n")[0].split()))
