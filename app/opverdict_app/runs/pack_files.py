"""A look at one case of a pack that is on this host."""

import functools
import threading
from collections.abc import Sequence
from pathlib import Path

from opverdict.core.case import Case, CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.suites.pack import Pack

_opening = threading.Lock()


def find_case(folder: Path, infos: Sequence[CaseInfo], position: int) -> Case | None:
    try:
        with _opening:
            pack = _open(folder)
            pack.infos = infos  # the same, and held already
        return pack.peek(position)
    except OpverdictError:
        return None


@functools.lru_cache(maxsize=8)
def _open(folder: Path) -> Pack:
    return Pack(folder)
