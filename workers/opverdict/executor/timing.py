"""Measures a case's calls and memory inside the executor."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

_OWN = Path("/proc/self")
_FORGET_PEAK = "5"


class TimedSession:
    """Kept between requests, so that the supervisor can interleave two executors."""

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


def reset_peak() -> float | None:
    """The megabytes in use now. Only Linux can forget an earlier peak."""
    with contextlib.suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)  # or a case could reuse, unseen, what an earlier one freed
    try:
        (_OWN / "clear_refs").write_text(_FORGET_PEAK)
    except OSError:
        return None
    return _peak_mb()


def peak_above(start_mb: float | None) -> float | None:
    if start_mb is None or (peak := _peak_mb()) is None:
        return None
    return max(0.0, peak - start_mb)


def _peak_mb() -> float | None:
    found = re.search(rb"^VmHWM:\s*(\d+) kB", (_OWN / "status").read_bytes(), re.MULTILINE)
    return int(found[1]) / 1024 if found else None
