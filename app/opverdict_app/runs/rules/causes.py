"""Groups results by cause, so that two hundred failures from one bug read as one line."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from opverdict.core.causes import CauseKey, cause_of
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
        return sorted({operator for verdict in self.verdicts for operator in verdict.case.subjects})


def group_by_cause(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Cases that count and did not pass, the gravest outcome first and then the largest group."""
    groups: defaultdict[CauseKey, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        case, result = verdict
        if result.outcome is not Outcome.PASS and is_counted(case, result.outcome):
            operators = case.subjects if result.outcome in FAILURES else case.operators
            groups[cause_of(result.outcome, operators, result.message)].append(verdict)
    causes = [Cause(key.outcome, members) for key, members in groups.items()]
    return sorted(
        causes, key=lambda c: (SEVERITY.index(c.outcome), -len(c.verdicts), c.verdicts[0].case.name)
    )
