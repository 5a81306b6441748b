"""What a backend's page ranks, over all its suites."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from opverdict.core.result import FAILURES, Outcome
from opverdict_app.runs.rules.causes import SEVERITY, Cause, group_by_cause
from opverdict_app.runs.rules.errors import gravity
from opverdict_app.runs.rules.run import Verdict

_DECLINED = (Outcome.UNSUPPORTED, Outcome.FALLBACK)


@dataclass(frozen=True)
class Spread:
    """A cause, and where its cases are. The first of them is the gravest."""

    cause: Cause
    by_run: dict[int, list[Verdict]]

    @property
    def worst(self) -> tuple[int, Verdict]:
        run_id, verdicts = next(iter(self.by_run.items()))
        return run_id, verdicts[0]


@dataclass(frozen=True)
class DeclinedOperator:
    operator: str
    outcome: Outcome
    by_run: Counter[int]


class Troubles:
    def __init__(self, unpassed: Mapping[int, Sequence[Verdict]]) -> None:
        """By run id."""
        self._run_of = {id(verdict): at for at, verdicts in unpassed.items() for verdict in verdicts}
        every = (verdict for verdicts in unpassed.values() for verdict in verdicts)
        causes = group_by_cause(sorted(every, key=gravity))
        self._causes = sorted(causes, key=lambda each: (-len(each.verdicts), SEVERITY.index(each.outcome)))

    def _spread(self, verdicts: Iterable[Verdict]) -> dict[int, list[Verdict]]:
        found = defaultdict(list)
        for verdict in verdicts:
            found[self._run_of[id(verdict)]].append(verdict)
        return dict(found)

    def _ranked(self, outcomes: Iterable[Outcome]) -> list[Spread]:
        return [
            Spread(each, self._spread(each.verdicts)) for each in self._causes if each.outcome in outcomes
        ]

    @cached_property
    def failures(self) -> list[Spread]:
        """The one with the most cases first."""
        return self._ranked(FAILURES)

    @cached_property
    def refusals(self) -> list[Spread]:
        return self._ranked(_DECLINED)

    @cached_property
    def skips(self) -> list[Spread]:
        return self._ranked([Outcome.SKIPPED])

    @cached_property
    def errors(self) -> list[tuple[int, Verdict]]:
        """The largest of each cause, or one bug would fill the list. Each comes with its run."""

        def size(verdict: Verdict) -> tuple[bool, float, float]:
            result = verdict.result
            return result.outcome is Outcome.WRONG, result.error_share or 0, result.max_error or 0

        off = (each for each in self._causes if each.outcome in (Outcome.WRONG, Outcome.INEXACT))
        worst = [max(each.verdicts, key=size) for each in off]
        measured = sorted((each for each in worst if each.result.error_share), key=size, reverse=True)
        return [(self._run_of[id(each)], each) for each in measured]

    @cached_property
    def declined(self) -> list[DeclinedOperator]:
        """The operator with the most cases first. A graph counts for none."""
        found: defaultdict[tuple[str, Outcome], Counter[int]] = defaultdict(Counter)
        for spread in self.refusals:
            for run_id, verdicts in spread.by_run.items():
                for operator in (name for case, _ in verdicts for name in case.subjects):
                    found[operator, spread.cause.outcome][run_id] += 1
        ranked = sorted(found.items(), key=lambda pair: (-pair[1].total(), pair[0]))
        return [DeclinedOperator(*key, by_run) for key, by_run in ranked]
