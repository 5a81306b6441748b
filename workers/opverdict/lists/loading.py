"""Loads a backend's lists."""

from collections.abc import Sequence

from opverdict.backends.definition import Backend
from opverdict.core.case import CaseInfo, Tolerance


class Lists:
    def skip_reason(self, info: CaseInfo) -> str | None:
        return None

    def tolerance(self, info: CaseInfo, own: Tolerance) -> Tolerance | None:
        return None

    def unmatched(self, infos: Sequence[CaseInfo]) -> list[str]:
        """One line for each entry that matches none of these cases."""
        return []


def load_lists(backend: Backend) -> Lists:
    return Lists()
