"""How often a sign-in may fail, and how often a token may write. Each web process counts by itself."""

import math
import time

from fastapi import HTTPException, Request
from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from opverdict_app.access.store import Token
from opverdict_app.base.config import ServiceOptions

_COUNTERS = 4096  # which addresses share, so that no number of them can fill the memory


class Rates:
    def __init__(self, options: ServiceOptions) -> None:
        self._options = options
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count_failure(self, request: Request, fault: str) -> None:
        """Only once a secret has been refused. Behind a proxy, valid ones come from the same address."""
        most = self._options.max_failed_sign_ins
        self._count(f"failure/{_place_of(request)}", most, f"{fault} Too many sign-ins have failed.")

    def count_write(self, request: Request, token: Token | None) -> None:
        most = self._options.max_writes
        writer = f"token/{token.id}" if token else f"visitor/{_place_of(request)}"
        self._count(writer, most, f"That is more than {most:,} writes in a minute.")

    def _count(self, key: str, most: int, excess: str) -> None:
        rate = RateLimitItemPerMinute(most)
        if not self._limiter.hit(rate, key):
            seconds = max(1, math.ceil(self._limiter.get_window_stats(rate, key).reset_time - time.time()))
            raise HTTPException(429, f"{excess} Try again in {seconds} s.", {"Retry-After": str(seconds)})


def rates_of(request: Request) -> Rates:
    rates: Rates = request.app.state.rates
    return rates


def _place_of(request: Request) -> int:
    return hash(request.client.host if request.client else "") % _COUNTERS
