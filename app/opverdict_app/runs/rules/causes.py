"""Groups results by cause, so that two hundred failures from one bug read as one line."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from opverdict.core.causes import CauseKey, cause_of, optimiser_in
from opverdict.core.result import FAILURES, Outcome, is_counted
from opverdict_app.runs.rules.run import Verdict

SEVERITY = [
    Outcome.CRASH,
    Outcome.TIMEOUT,
    Outcome.WRONG,
    Outcome.ERROR,
    Outcome.FALLBACK,
    Outcome.UNSUPPORTED,
    Outcome.SKIPPED,
    Outcome.INEXACT,
    Outcome.ACCEPTABLE,
    Outcome.PASS,
]


@dataclass(frozen=True)
class Cause:
    outcome: Outcome
    verdicts: list[Verdict]

    @property
    def message(self) -> str:
        """The first case's message, as an example of them all."""
        return self.verdicts[0].result.message

    @property
    def operators(self) -> list[str]:
        cases = [verdict.case for verdict in self.verdicts]
        return operators_of([case.implicated for case in cases], cases[0].is_graph)

    @property
    def optimiser(self) -> str:
        """The one that its graphs blame. Other cases are grouped by more than that."""
        return optimiser_in(self.message) if self.verdicts[0].case.is_graph else ""


def operators_of(members: Iterable[Sequence[str]], are_graphs: bool) -> list[str]:
    """Of a group. Graphs have most of theirs by chance, so those that most of them share come first."""
    counts = Counter(operator for operators in members for operator in operators)
    return sorted(counts, key=lambda name: (-counts[name] * are_graphs, name))


def group_by_cause(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Cases that count and did not pass, the gravest outcome first and then the largest group."""
    groups: defaultdict[CauseKey, list[Verdict]] = defaultdict(list)
    key_of = functools.cache(cause_of)  # thousands of refusals repeat a few messages
    for verdict in verdicts:
        case, result = verdict
        if result.outcome is not Outcome.PASS and is_counted(case, result.outcome):
            operators = case.implicated if result.outcome in FAILURES else case.operators
            groups[key_of(result.outcome, tuple(operators), result.message, case.is_graph)].append(verdict)
    causes = [Cause(key.outcome, members) for key, members in groups.items()]
    return sorted(
        causes, key=lambda c: (SEVERITY.index(c.outcome), -len(c.verdicts), c.verdicts[0].case.name)
    )
