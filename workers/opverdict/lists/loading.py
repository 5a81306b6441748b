"""Loads a backend's lists. A backend without any pays for no parser."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from opverdict.backends.definition import Backend
from opverdict.core.case import CaseInfo, Tolerance

if TYPE_CHECKING:
    from opverdict.lists.entries import CaseList


class Lists:
    def __init__(self, lists: Sequence["CaseList"] = ()) -> None:
        self._lists = lists
        self._allowing = [each for each in lists if each.allow_list]

    def skip_reason(self, info: CaseInfo) -> str | None:
        """A skip beats an include. Where there are allow lists, one of them must include the case."""
        included = not self._allowing
        for each in self._lists:
            for entry in each.matching(info, "skip"):
                return f"{entry.reason} ({each.path.name}: {entry.place})"
            included = included or any(each.matching(info, "include"))
        if included:
            return None
        return "not included by " + " or ".join(str(each.allow_list) for each in self._allowing)

    def tolerance(self, info: CaseInfo, own: Tolerance) -> Tolerance | None:
        """None where no entry changes it. Later entries, and later lists, override earlier ones."""
        tolerance = own
        for each in self._lists:
            for entry in each.matching(info, "tolerance"):
                tolerance = entry.adjust(tolerance)
        return None if tolerance == own else tolerance

    def unmatched(self, infos: Sequence[CaseInfo]) -> list[str]:
        """One line for each entry that matches none of these cases."""
        return [
            f"{each.path}: {entry.place}: {entry.text} matches no case{entry.hint}"
            for each in self._lists
            for entry in each.unmatched(infos)
        ]


def load_lists(backend: Backend) -> Lists:
    if not backend.lists:
        return Lists()
    from opverdict.lists.formats import read_list

    return Lists([read_list(file, backend) for file in backend.lists])
