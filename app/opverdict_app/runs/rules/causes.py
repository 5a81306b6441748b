"""Groups results by cause, so that two hundred failures from one bug read as one line."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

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

# What differs between two messages with one cause: places, names, shapes and numbers.
_PARTICULARS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"^(data set \d+: )?(output '.*?': )?(item \d+: |key ('.*?'|-?\d+): )*", ""),
        (r"^[\d,]+ of [\d,]+ (values differ).*", r"\1"),
        (r"'[^']*'|\"[^\"]*\"", "'…'"),
        (r"\[[-\d, ]*\]|\{[-\d, ]*\}", "[…]"),
        (r"\b0x[0-9a-fA-F]+|(?<![\w.])-?\d+(\.\d+)?(e[-+]?\d+)?", "N"),
    ]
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


@functools.lru_cache(maxsize=4096)
def normalise(message: str) -> str:
    line = message.partition("\n")[0]
    for pattern, replacement in _PARTICULARS:
        line = pattern.sub(replacement, line)
    return line


def cause_of(
    outcome: Outcome, operators: Sequence[str], message: str
) -> tuple[Outcome, tuple[str, ...], str]:
    """A bug lives in one operator; a refusal, such as an opset that is too new, spans many."""
    if outcome in FAILURES:
        return outcome, tuple(operators), normalise(message)
    words = re.split(r"\W+", normalise(message))
    return outcome, (), " ".join("…" if word in operators else word for word in words)


def group_by_cause(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Cases that count and did not pass, the gravest outcome first and then the largest group."""
    groups: defaultdict[tuple[Outcome, tuple[str, ...], str], list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        case, result = verdict
        if result.outcome is not Outcome.PASS and is_counted(case, result.outcome):
            operators = case.subjects if result.outcome in FAILURES else case.operators
            groups[cause_of(result.outcome, operators, result.message)].append(verdict)
    causes = [Cause(outcome, members) for (outcome, _, _), members in groups.items()]
    return sorted(
        causes, key=lambda c: (SEVERITY.index(c.outcome), -len(c.verdicts), c.verdicts[0].case.name)
    )
