"""Counts of a run's outcomes, in all and per operator."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, Outcome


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

    def add(self, case: CaseInfo, outcome: Outcome) -> None:
        kind = self.disputed if case.disputed else self.expanded if case.expanded else self.direct
        kind[outcome.value] += 1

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
        return cls(Tally.from_json(total), {name: Tally.from_json(data) for name, data in operators.items()})


def summarise(outcomes: Iterable[tuple[CaseInfo, Outcome]]) -> Summary:
    total = Tally()
    operators: defaultdict[str, Tally] = defaultdict(Tally)
    for case, outcome in outcomes:
        total.add(case, outcome)
        for operator in case.subjects:
            operators[operator].add(case, outcome)
    return Summary(total, dict(operators))
