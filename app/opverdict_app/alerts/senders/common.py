"""What all senders share. A library's error may quote the address, so only its kind is passed on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import httpx2

from opverdict.core.errors import OpverdictError
from opverdict_app.alerts.outbox import DeliveryAttempt
from opverdict_app.alerts.rules.pauses import asked_pause
from opverdict_app.alerts.rules.schema import Notice

_TIMEOUT = httpx2.Timeout(15, connect=5)
_BAD_MESSAGE = (400, 413, 422)  # sending it again would change nothing


class Undelivered(Exception):
    """Its text is safe to show."""

    def __init__(self, reason: str, *, is_final: bool = False, pause: float = 0) -> None:
        super().__init__(reason)
        self.is_final, self.pause = is_final, pause


class Sender(Protocol):
    def __call__(self, attempt: DeliveryAttempt, address: str) -> None:
        """`address` is the service's own, for links."""


def notice_in(payload: object, address: str) -> Notice:
    return Notice.model_validate(payload).at(address)


def refusal(status: int, pause: float = 0) -> Undelivered:
    return Undelivered(f"it answered HTTP {status}", is_final=status in _BAD_MESSAGE, pause=pause)


def web_address(text: str, setting: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) < 2**16:
            return url
    except (httpx2.InvalidURL, ValueError):
        pass
    raise OpverdictError(f"{setting} must be an http:// or https:// address")


@contextmanager
def web_client(headers: dict[str, str]) -> Iterator[httpx2.Client]:
    """Any answer but a success raises Undelivered. Redirects lead away from what was configured."""
    try:
        with httpx2.Client(
            headers={"User-Agent": "opverdict", **headers},
            timeout=_TIMEOUT,
            event_hooks={"response": [_require_success]},
        ) as client:
            yield client
    except httpx2.TimeoutException:
        raise Undelivered("it did not answer in time") from None
    except httpx2.RequestError as error:
        raise Undelivered(f"it cannot be reached ({type(error).__name__})") from None


def _require_success(response: httpx2.Response) -> None:
    if not response.is_success:
        raise refusal(response.status_code, asked_pause(response.headers, time.time()))
