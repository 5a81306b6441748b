"""The answers to a disputed case, other than its expected one, that some reading of the spec allows."""

from __future__ import annotations

from collections.abc import Sequence

from opverdict.core.case import Case
from opverdict.core.values import Value


def objection(case: Case, data_set: int, actual: Sequence[Value]) -> str | None:
    """Why no reading allows this answer. None if one does."""
    return None
