"""What the served models share: options, the deadline, and what each kind of failure means."""

from __future__ import annotations

import math
import os
import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from vlbench.data.fetch.web import retry_after
from vlbench.errors import UserError
from vlbench.interfaces.declarations import built_in
from vlbench.interfaces.judge import Judge, NoAnswer
from vlbench.models.api.endpoint import Endpoint, Vendor, checked_url, checked_variable
from vlbench.models.api.refusals import message_in, refused_option
from vlbench.models.common.options import Configurable, Option, count, optional

T = TypeVar("T")

# Gemini reports a bad key as a 400, and both vendors report a spent quota as a 429.
_BAD_KEY = re.compile("API_KEY_INVALID|API key not valid|API key expired")
_QUOTA_SPENT = re.compile("insufficient_quota|per.?day|daily", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_LONGEST_WAIT = 300


@dataclass(eq=False)
class Refusal(Exception):
    """An HTTP error, from either SDK."""

    status: int
    body: Any
    headers: Mapping[str, str]


def _model_id(name: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UserError("Set model.model_id to the name under which the server knows the model.")
    return value


def _seconds(name: str, value: object) -> float:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise UserError(f"model.{name} is {value!r}. Give a number of seconds above 0.")
    return value


@built_in
class ApiClient(Configurable, Judge):
    """A model behind a chat API. `ApiJudge` describes the options."""

    vendor: ClassVar[Vendor]
    uses_device = False
    neutral_options: tuple[str, ...] = ("timeout", "api_key_env")
    _weights_in = ("_client",)

    model_id = Option(_model_id)
    base_url = Option(optional(lambda name, url: checked_url(url, f"model.{name}")))
    api_key_env = Option(optional(lambda _, variable: checked_variable(variable)))
    timeout = Option(_seconds)
    attempts = Option(count)
    concurrency = Option(count)

    def __init__(
        self,
        model_id: str,
        base_url: str | None,
        api_key_env: str | None,
        timeout: float,
        attempts: int,
        concurrency: int,
    ) -> None:
        self.model_id, self.base_url, self.api_key_env = model_id, base_url, api_key_env
        self.timeout, self.attempts, self.concurrency = timeout, attempts, concurrency
        self._gateway = os.environ.get(self.vendor.url_variable, "")
        _ = self.endpoint  # A bad address in the environment is refused now.

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint.of(
            self.vendor, self.base_url, self.api_key_env, {self.vendor.url_variable: self._gateway}
        )

    @abstractmethod
    def connect(self, key: str) -> Any:
        """The SDK's client, with its own retries off."""

    @abstractmethod
    def remedies(self) -> dict[str, str]:
        """For each option that is sent, what to set if the server refuses it."""

    @property
    def socket_timeout(self) -> float:
        """For the SDK: it closes a request that was given up, and must not come before the deadline."""
        return self.timeout + 1

    def describe(self) -> dict[str, Any]:
        return {"model_id": self.model_id, "base_url": self.endpoint.url}

    def notes(self) -> list[str]:
        if not self.model_id.endswith("-latest"):
            return []
        return [
            f"{self.model_id} is an alias that its vendor moves, while cached replies stay. Name a fixed version."
        ]

    def load(self) -> None:
        _ = self._client

    @cached_property
    def _client(self) -> Any:
        # Given no key at all, an SDK would look for one in the environment.
        return self.connect(self.endpoint.key() or "none")

    def _send(self, request: Callable[[Any], T]) -> T:
        """Make one `request`. No error is chained, since a server's own words may hold the key."""
        client = self._client
        try:
            return _within(self.timeout, lambda: request(client))
        except Refusal as refusal:
            raise self._meaning_of(refusal) from None
        except TimeoutError:
            raise NoAnswer(f"no reply within model.timeout, {self.timeout:g} s", busy=True) from None
        except Exception as error:  # A lost connection, or a body that the SDK cannot read, has no one class.
            cause = self._excerpt(error.__cause__ or error) or type(error).__name__
            raise NoAnswer(f"the call to {self.endpoint.url} failed: {cause}", busy=True) from None

    def _meaning_of(self, refusal: Refusal) -> Exception:
        status, body, server = refusal.status, str(refusal.body), self.endpoint.url
        said = f"HTTP {status}: {self._excerpt(message_in(refusal.body))}"
        wait = retry_after(refusal.headers)
        if wait is None and (in_body := _RETRY_DELAY.search(body)):  # Where Gemini puts it.
            wait = float(in_body[1])
        if status in (401, 403) or _BAD_KEY.search(body):
            return UserError(f"{server} refused access ({said}). {self.endpoint.key_remedy()}")
        if status == 402 or (status == 429 and _QUOTA_SPENT.search(body)) or (wait or 0) > _LONGEST_WAIT:
            return UserError(
                f"{server} takes no more calls for now ({said}). "
                "Run the same command when the quota has renewed, and it goes on from here."
            )
        if status in (404, 405) or status < 400:
            return UserError(
                f"{server} does not serve the model {self.model_id} ({said}). "
                "Check model.model_id and model.base_url; redirects are not followed."
            )
        if status in (400, 422, 500, 501) and (option := refused_option(refusal.body, self.remedies())):
            return UserError(
                f"{server} refuses the request's {option} ({said}). Set {self.remedies()[option]}."
            )
        passing = status in (408, 409, 429, 499) or status >= 500
        return NoAnswer(said, retry=passing, busy=passing, retry_after=wait)

    def _excerpt(self, text: object) -> str:
        line = " ".join(self._without_key(str(text)).split())
        return line if len(line) <= 300 else f"{line[:300]}..."

    def _without_key(self, text: str) -> str:
        key = self.endpoint.key() or ""
        # A stand-in such as "x" or "1", which local servers are often given, would garble the reply.
        return text.replace(key, "[key]") if len(key) >= 8 else text


def _within(seconds: float, call: Callable[[], T]) -> T:
    """The SDKs limit each read only, and a server that sends a byte now and then never trips that."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result(seconds)
