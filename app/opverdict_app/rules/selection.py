"""Narrows a suite to some of its cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from opverdict.core.case import CaseInfo


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...] = ()

    def positions(self, infos: Sequence[CaseInfo]) -> list[int]:
        names = set(self.names)
        return [position for position, info in enumerate(infos) if not names or info.name in names]

    def unknown_names(self, known: Iterable[str]) -> list[str]:
        return sorted(set(self.names).difference(known))

    def to_json(self) -> dict[str, Any]:
        return {name: list(values) for name, values in vars(self).items() if values}
