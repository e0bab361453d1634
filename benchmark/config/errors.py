"""Hydra's and OmegaConf's errors, as short messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import yaml
from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from vlbench.errors import UserError, missing_extra


class AbsentKeyError(UserError):
    """An override changes a key that the config does not have."""

    def __init__(self, key: str, beside: Iterable[object] = ()) -> None:
        parent, dot, leaf = key.rpartition(".")
        near = get_close_matches(leaf, [str(name) for name in beside], n=1)
        hint = f"Did you mean {parent}{dot}{near[0]}? " if near else ""
        super().__init__(
            f"There is no config key '{key}'. {hint}`--cfg job` shows the keys; write +{key}=... to add one."
        )
        self.key = key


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
