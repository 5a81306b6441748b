"""Counts of a run's outcomes, in all and per operator."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, Outcome

_Frozen = tuple[tuple[str, tuple[tuple[str, int], ...]], ...]


@dataclass(frozen=True)
class Tally:
    """Outcomes of three disjoint kinds of case. A case that is disputed and expanded counts as disputed."""

    direct: Counter[str] = field(default_factory=Counter)
    expanded: Counter[str] = field(default_factory=Counter)
    disputed: Counter[str] = field(default_factory=Counter)

    @property
    def scored(self) -> Counter[str]:
        """Every undisputed case. Declined and skipped cases stay in the denominator."""
        return self.direct + self.expanded

    @property
    def everything(self) -> Counter[str]:
        return self.scored + self.disputed

    @property
    def failures(self) -> int:
        return sum(count for outcome, count in self.scored.items() if outcome in FAILURES)

    def to_json(self) -> dict[str, dict[str, int]]:
        return {kind: dict(counts) for kind, counts in vars(self).items() if counts}

    @classmethod
    def from_json(cls, data: dict[str, dict[str, int]]) -> Self:
        return cls(**{kind: Counter(counts) for kind, counts in data.items()})


@dataclass(frozen=True)
class Summary:
    total: Tally
    operators: dict[str, Tally]

    def operators_json(self) -> dict[str, Any]:
        return {name: tally.to_json() for name, tally in self.operators.items()}

    @classmethod
    def from_json(cls, total: dict[str, Any], operators: dict[str, Any]) -> Self:
        """Operators with the same counts, in any run, share one tally, which must not be changed."""
        return cls(Tally.from_json(total), {name: _shared(_frozen(data)) for name, data in operators.items()})


def _frozen(data: dict[str, dict[str, int]]) -> _Frozen:
    return tuple([(kind, tuple(counts.items())) for kind, counts in data.items()])


@lru_cache(maxsize=4096)
def _shared(data: _Frozen) -> Tally:
    return Tally.from_json({kind: dict(counts) for kind, counts in data})


def summarise(outcomes: Iterable[tuple[CaseInfo, Outcome]]) -> Summary:
    total = Tally()
    operators: defaultdict[str, Tally] = defaultdict(Tally)
    alike = Counter(
        (case.subjects, "disputed" if case.disputed else "expanded" if case.expanded else "direct", outcome)
        for case, outcome in outcomes
    )
    for (subjects, kind, outcome), count in alike.items():
        for tally in (total, *(operators[operator] for operator in subjects)):
            getattr(tally, kind)[outcome.value] += count
    return Summary(total, dict(operators))
