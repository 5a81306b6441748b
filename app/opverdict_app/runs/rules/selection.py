"""Which cases of a suite a run has, and how they are cut into shards."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from opverdict.core.case import CaseInfo, operators_named
from opverdict.core.spans import Spans, spans_of
from opverdict.core.text import visible

_SHARDS_PER_SLOT = 8  # enough that no slot idles long at the end, few enough that commits cost little
_LARGEST_SHARD = 400  # cases; bounds the work that a lost worker takes with it
_LARGEST_TIMED_TURN = 20  # cases; fixed, so that each is timed after the same ones in every run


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
        known = {name for info in infos for name in info.operators} if self.operators else set()
        operators = {
            each.lower() for name in self.operators for each in operators_named(name, known) or [name]
        }
        dtypes = set(map(str.lower, self.dtypes))
        return [
            position
            for position, info in enumerate(infos)
            if (not names or _bare(info.name) in names)
            and (not patterns or any(pattern.search(info.name) for pattern in patterns))
            and (not operators or operators.intersection(map(str.lower, info.implicated)))
            and (not dtypes or dtypes.intersection(info.dtypes))
        ]

    def unknown_names(self, known: Iterable[str]) -> list[str]:
        bare = set(map(_bare, known)) if self.names else set()
        return [name for name in self.names if _bare(name) not in bare]

    def to_json(self) -> dict[str, Any]:
        return {name: list(values) for name, values in vars(self).items() if values}


def _bare(name: str) -> str:
    return visible(name).removeprefix("test_")  # so that a name can be given as it is shown


def split_into_shards(
    positions: Sequence[int], slots: int, *, is_timed: bool = False, takes_turns: bool = False
) -> list[Spans]:
    """Each shard of a timed run starts several processes, so those are few."""
    count = slots if is_timed else slots * _SHARDS_PER_SLOT
    size = min(
        _LARGEST_TIMED_TURN if is_timed and takes_turns else _LARGEST_SHARD, -(-len(positions) // count)
    )
    return [spans_of(positions[start : start + size]) for start in range(0, len(positions), size)]
