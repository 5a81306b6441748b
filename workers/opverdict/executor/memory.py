"""How much resident memory one case adds to its process. Only Linux can forget an earlier peak."""

from __future__ import annotations

import contextlib
import ctypes
import re
from pathlib import Path

_OWN = Path("/proc/self")
_FORGET_PEAK = "5"


def reset_peak() -> float | None:
    """The megabytes in use now."""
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
