"""Keeps one session between requests, so that the supervisor can time two executors in turns."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable, Sequence


class Held:
    def __init__(self) -> None:
        self.calls: Sequence[Callable[[], object]] = ()  # one for each data set
        self.start_mb: float | None = None  # resident before its model was loaded

    def time(self, count: int) -> list[float]:
        """The milliseconds of each pass over the data sets."""
        taken = []
        gc.disable()
        try:
            for _ in range(count):
                started = time.perf_counter()
                for call in self.calls:
                    call()
                taken.append((time.perf_counter() - started) * 1000)
        finally:
            gc.enable()
        return taken
