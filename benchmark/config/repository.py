"""Config files, each read once, and put together in the order that Hydra's defaults list gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import CachingConfigRepository
from hydra._internal.defaults_list import create_defaults_list
from hydra.core.default_element import ConfigDefault
from hydra.core.override_parser.types import Override
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from vlbench.config import catalog
from vlbench.config.values import UnusualError, merge
from vlbench.interfaces.task import Json

File = tuple[str, str | None]
"""A config's path, and the package that its content goes into."""


@dataclass(frozen=True)
class Merged:
    config: Json
    """Not yet resolved, and without Hydra's own node."""
    choices: dict[str, str | None]
    """The name chosen from each group."""
    written: Json
    """The numbers of the user's own files, as they are spelt there, in the shape of `config`."""


class Repository(CachingConfigRepository):
    """Hydra reads a dozen files for each cell, and most of them only configure Hydra."""

    def __init__(self, loader: ConfigLoaderImpl, primary: str, searchpath: Sequence[Override]) -> None:
        super().__init__(loader.repository)
        self._loader, self._primary, self._searchpath = loader, primary, searchpath
        self.group_exists = cache(self.group_exists)  # type: ignore[method-assign]
        self.config_exists = cache(self.config_exists)  # type: ignore[method-assign]
        self.load_config = cache(self._without_hydra)  # type: ignore[method-assign]
        self._content = cache(self._read)
        self._independent = True
        self._frames: dict[tuple[str, ...], tuple[list[File | str], dict[str, str | None]]] = {}
        """A defaults list, with a group's name in the place of its files."""
        self._brought: dict[tuple[tuple[str, ...], str, str], list[File]] = {}
        loader._process_config_searchpath(primary, list(searchpath), self)

    def merged(self, choices: Sequence[Override]) -> Merged:
        """The config that these overrides of groups choose."""
        files, chosen = self._listed(choices)
        config: Json = {}
        written: Json = {}
        try:
            for file in files:
                content, spelt = self._content(*file)
                merge(config, content)
                merge(written, spelt)
        except UnusualError:
            lines = [str(override.input_line) for override in (*self._searchpath, *choices)]
            config = _plain(self._loader.load_configuration(self._primary, lines, RunMode.RUN))
        config.pop("hydra", None)
        return Merged(config, chosen, written)

    def _listed(self, choices: Sequence[Override]) -> tuple[list[File], dict[str, str | None]]:
        """Hydra's defaults list, and the choice in each group.

        While a choice brings only files of its own group, Hydra is asked once for each choice and not for each cell.
        """
        plain = {o.key_or_group: str(o.value()) for o in choices if _is_plain(o)}
        rest = (*plain, *(str(o.input_line) for o in choices if not _is_plain(o)))
        if (
            self._independent
            and all((rest, *choice) in self._brought for choice in plain.items())
            and rest in self._frames
        ):
            frame, chosen = self._frames[rest]
            parts = [
                self._brought[rest, part, plain[part]] if isinstance(part, str) else [part] for part in frame
            ]
            return [file for part in parts for file in part], chosen | plain
        listed = create_defaults_list(
            self, self._primary, list(choices), prepend_hydra=False, skip_missing=False
        )
        files = [(str(default.config_path), default.package) for default in listed.defaults]
        frame = []
        for group, own in groupby(files, lambda file: file[0].partition("/")[0]):
            if group not in plain:
                frame += own
                continue
            self._independent &= group not in frame
            frame.append(group)
            self._brought[rest, group, plain[group]] = list(own)
        self._frames[rest] = frame, listed.overrides.known_choices
        return files, listed.overrides.known_choices

    def _without_hydra(self, config_path: str) -> ConfigResult | None:
        loaded = self.delegate.load_config(config_path=config_path)
        if loaded is None or not loaded.defaults_list:
            return loaded
        ours = [
            d
            for d in loaded.defaults_list
            if not str(getattr(d, "group", "")).lstrip("/").startswith("hydra/")
        ]
        for default in ours:
            local = isinstance(default, ConfigDefault) and not str(default.path).startswith(("/", ".."))
            if "${" in repr(default) or not (local or config_path.partition("/")[0] not in catalog.GROUPS):
                self._independent = False
        return replace(loaded, defaults_list=ours)

    def _read(self, config_path: str, package: str | None) -> tuple[Json, Json]:
        loaded = self.load_config(config_path=config_path)
        if loaded is None or loaded.is_schema_source or not isinstance(loaded.config, DictConfig):
            raise UnusualError
        content, spelt = _plain(loaded.config), _numbers_in(loaded, config_path)
        content.pop("defaults", None)
        content.pop("hydra", None)
        for key in reversed(package.split(".") if package else []):
            content, spelt = {key: content}, {key: spelt}
        return content, spelt


def _is_plain(choice: Override) -> bool:
    return choice.get_key_element() in catalog.GROUPS and isinstance(choice.value(), str)


def _plain(config: DictConfig) -> Json:
    plain: Any = OmegaConf.to_container(config)
    return dict(plain)


def _numbers_in(loaded: ConfigResult, config_path: str) -> Json:
    if not loaded.path.startswith("file://"):
        return {}
    path = Path(loaded.path.removeprefix("file://"), config_path.removesuffix(".yaml") + ".yaml")
    return _numbers(_plain(loaded.config), yaml.load(path.read_bytes(), yaml.BaseLoader))  # type: ignore[arg-type]


def _numbers(values: Json, texts: Any) -> Json:
    found: Json = {}
    for key, value in values.items():
        text = texts.get(key) if isinstance(texts, dict) else None
        if isinstance(value, dict):
            found[key] = _numbers(value, text)
        elif isinstance(value, int | float) and isinstance(text, str):
            found[key] = (value, text)
    return found
