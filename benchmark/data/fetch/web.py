"""HTTP requests that are retried, and that slow down when a server asks for it."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Self, TypeVar

import httpx
import tenacity

from vlbench.errors import UserError

T = TypeVar("T")

CONNECTIONS = 8
"""No more than a browser or two would open: several of the servers belong to universities."""
PAUSES = (0.5, 2.0, 5.0)
"""Seconds before each further try. A try that got further than any before it starts the list again."""
_LONGEST_PAUSE = 120
_FAILURES_OF_A_DEAD_SERVER = 8

Origin = tuple[str, str, int | None]


class DownloadError(UserError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status of a refusal."""


class TransientError(Exception):
    """Another try may succeed."""


class Web:
    """Connections that threads share."""

    def __init__(self) -> None:
        self._tokens: dict[Origin, str] = {}
        self._failures: Counter[Origin] = Counter()
        self._dead: dict[Origin, str] = {}
        self._stopped = threading.Event()
        self._quiet_until = 0.0
        self._client = httpx.Client(
            headers={"User-Agent": "vlbench", "Accept-Encoding": "identity"},
            timeout=httpx.Timeout(30, connect=10),
            follow_redirects=True,
            event_hooks={"request": [self._authorise]},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._client.close()

    def trust(self, url: str, token: str) -> None:
        """Send `token` to the scheme, host and port of `url`, and to no other."""
        self._tokens[origin_of(url)] = token

    @contextmanager
    def get(self, url: str, headers: Mapping[str, str]) -> Iterator[httpx.Response]:
        """A streamed reply with the status 200, 206 or 416. Call it within `retrying`."""
        with self._client.stream("GET", url, headers=headers) as response:
            status = response.status_code
            answer = f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
            if status in (408, 429) or status >= 500:
                if pause := retry_after(response.headers):
                    self._quiet_until = time.monotonic() + min(pause, _LONGEST_PAUSE)
                raise TransientError(answer)
            if status not in (200, 206, 416):
                raise DownloadError(f"Cannot download {shown(url)}: {answer}.", status)
            yield response

    def retrying(self, url: str, attempt: Callable[[], T], position: Callable[[], int] = lambda: 0) -> T:
        """Call `attempt` until it succeeds. `position` says how many bytes have arrived."""
        origin, furthest = origin_of(url), position()

        def wait_for_turn(state: tenacity.RetryCallState) -> None:
            # Retry-After holds for every thread.
            if self._stopped.wait(self._quiet_until - time.monotonic()):
                raise DownloadError(f"The download of {shown(url)} was stopped.")
            if origin in self._dead:
                raise DownloadError(self._dead[origin])

        def forgive_progress(state: tenacity.RetryCallState) -> None:
            nonlocal furthest
            if position() > furthest:
                state.attempt_number, furthest = 1, position()

        hopeless = (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects)
        passing = (httpx.RequestError, TransientError)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(passing) & tenacity.retry_if_not_exception_type(hopeless),
            stop=tenacity.stop_after_attempt(len(PAUSES) + 1),
            wait=tenacity.wait_chain(*map(tenacity.wait_fixed, PAUSES)),
            before=wait_for_turn,
            after=forgive_progress,
            reraise=True,
        )
        try:
            result = retrying(attempt)
        except hopeless as error:
            raise DownloadError(f"Cannot download {shown(url)}: {_reason(error)}.") from error
        except passing as error:
            raise self._give_up(url, error) from error
        self._failures[origin] = 0
        return result

    def _give_up(self, url: str, error: Exception) -> DownloadError:
        """A server that is down is not asked for each of ten thousand photos."""
        message = (
            f"Cannot download {shown(url)}: {_reason(error)}. "
            "Check your connection and run the command again; it goes on where it stopped."
        )
        origin = origin_of(url)
        self._failures[origin] += 1
        unreachable = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        if unreachable or self._failures[origin] >= _FAILURES_OF_A_DEAD_SERVER:
            self._dead.setdefault(origin, message)
        return DownloadError(message)

    def _authorise(self, request: httpx.Request) -> None:
        """Runs for each hop of a redirect, from which httpx has removed another origin's header."""
        if token := self._tokens.get(origin_of(request.url)):
            request.headers["Authorization"] = f"Bearer {token}"


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The pause in seconds that a reply asks for, by a number or a date. tenacity reads no headers."""
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d*)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def origin_of(url: str | httpx.URL) -> Origin:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise DownloadError(f"{shown(str(url))} is not a valid address. Check it.") from error
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise DownloadError(f"{shown(str(url))} is not a web address. Give one that starts with https://.")
    return parsed.scheme, parsed.host, parsed.port


def shown(url: str) -> str:
    """The address without a password or a signed query."""
    scheme, separator, rest = url.partition("?")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}{separator}{host.rpartition('@')[2]}{slash}{path}"


def _reason(error: Exception) -> str:
    return (str(error) or type(error).__name__).rstrip(".")
