"""Groups results by cause, so that two hundred failures from one bug read as one line."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from opverdict.core.result import FAILURES, Outcome
from opverdict_app.rules.records import Verdict

_SEVERITY = [
    Outcome.CRASH,
    Outcome.TIMEOUT,
    Outcome.WRONG,
    Outcome.ERROR,
    Outcome.FALLBACK,
    Outcome.UNSUPPORTED,
    Outcome.SKIPPED,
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


def group_by_cause(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Undisputed cases that did not pass, the gravest outcome first and then the largest group."""
    groups: defaultdict[tuple[Outcome, tuple[str, ...], str], list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        case, result = verdict
        if result.outcome is Outcome.PASS or case.disputed:
            continue
        # A bug lives in one operator; a refusal, such as an opset that is too new, spans many.
        operators = case.subjects if result.outcome in FAILURES else ()
        message = normalise(result.message)
        if not operators:
            message = " ".join("…" if word in case.operators else word for word in re.split(r"\W+", message))
        groups[result.outcome, operators, message].append(verdict)
    causes = [Cause(outcome, members) for (outcome, _, _), members in groups.items()]
    return sorted(
        causes, key=lambda c: (_SEVERITY.index(c.outcome), -len(c.verdicts), c.verdicts[0].case.name)
    )
