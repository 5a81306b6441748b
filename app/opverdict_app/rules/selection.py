"""Narrows a suite to some of its cases."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from opverdict.core.case import CaseInfo


@dataclass(frozen=True)
class Selection:
    """A case must meet every kind of condition that is given, and any one of each kind."""

    names: tuple[str, ...] = ()  # with or without "test_"
    patterns: tuple[str, ...] = ()  # regular expressions, searched in the name
    operators: tuple[str, ...] = ()  # under test; in any letter case, as are the dtypes
    dtypes: tuple[str, ...] = ()

    def positions(self, infos: Sequence[CaseInfo]) -> list[int]:
        names = set(map(_bare, self.names))
        patterns = [re.compile(pattern) for pattern in self.patterns]
        operators, dtypes = set(map(str.lower, self.operators)), set(map(str.lower, self.dtypes))
        return [
            position
            for position, info in enumerate(infos)
            if (not names or _bare(info.name) in names)
            and (not patterns or any(pattern.search(info.name) for pattern in patterns))
            and (not operators or operators.intersection(map(str.lower, info.subjects)))
            and (not dtypes or dtypes.intersection(info.dtypes))
        ]

    def unknown_names(self, known: Iterable[str]) -> list[str]:
        bare = set(map(_bare, known)) if self.names else set()
        return [name for name in self.names if _bare(name) not in bare]

    def to_json(self) -> dict[str, Any]:
        return {name: list(values) for name, values in vars(self).items() if values}


def _bare(name: str) -> str:
    return name.removeprefix("test_")
