"""The options `mix_with` and `alpha`, for a wrapper whose weights can be mixed with their base's."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

from vlbench.errors import UserError
from vlbench.interfaces.declarations import built_in
from vlbench.models.common.built_in import BuiltIn
from vlbench.models.common.options import Configurable, Option, optional, text


@dataclass(frozen=True)
class Mixture:
    base: str
    alpha: float


class _Alpha(Option[Any]):
    """An option only while `mix_with` is set, since a user's subclass may have an `alpha` of its own."""

    def __set__(self, wrapper: Configurable, value: object) -> None:
        if getattr(wrapper, "mix_with", None) is None:
            vars(wrapper)["alpha"] = value
        else:
            super().__set__(wrapper, value)


def _share(name: str, value: object) -> float:
    if value is None:
        raise UserError(
            "model.mix_with needs model.alpha, the share of the tuned weights: 0 is the base, and 1 the tuned model."
        )
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise UserError(f"model.{name} is {value!r}. Give a number from 0 (the base) to 1 (the tuned model).")
    return abs(float(value))  # -0.0 would have a fingerprint of its own.


@built_in
class Mixable(BuiltIn):
    """A wrapper that scores (1 - alpha) x base + alpha x tuned, where `mix_with` names the base."""

    mix_with = Option(optional(text))
    alpha = _Alpha(_share)
    _mixture: Mixture | None = None

    def _set_mixture(self, mix_with: str | None, alpha: float | None) -> None:
        """Check and keep the constructor's arguments."""
        if mix_with is None and alpha is not None:
            raise UserError("model.alpha needs model.mix_with, the base that the weights are mixed with.")
        self.mix_with = mix_with
        if mix_with is not None or not hasattr(self, "alpha"):
            self.alpha = alpha
        self._mixture = None if mix_with is None else Mixture(str(mix_with), _share("alpha", alpha))

    @property
    def _tuned_share(self) -> float:
        """The checked `alpha`, which may have been set before `mix_with` was."""
        return _share("alpha", self.alpha)

    def _mixture_labels(self) -> dict[str, float]:
        return {} if self.mix_with is None else {"alpha": self._tuned_share}
