"""How far off an operator's answers are, by dtype and backend."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opverdict.core.dtypes import STEPS
from opverdict.core.result import Outcome, Result, is_counted
from opverdict_app.explore.rules.specification import in_dtype_order
from opverdict_app.explore.rules.support import Slice
from opverdict_app.runs.rules.outcome_index import IndexedRun

_OWN_ANSWERS = (Outcome.PASS, Outcome.INEXACT, Outcome.WRONG)


class CaseError(NamedTuple):
    run: int
    case: str
    outcome: Outcome
    max_error: float | None
    error_share: float | None  # None if the answer has no distance from the expected one
    error_steps: float | None


@dataclass(frozen=True)
class ErrorGroup:
    dtype: str
    backend: str
    column: int  # among the backends, of which two may have one name
    errors: list[CaseError]  # the largest first; never empty

    @property
    def worst(self) -> CaseError:
        return self.errors[0]

    @property
    def median(self) -> CaseError:
        return self.errors[len(self.errors) // 2]

    @property
    def points(self) -> list[tuple[float | None, str]]:
        return [(each.error_share, each.outcome.value) for each in self.errors]

    @property
    def outcomes(self) -> str:
        """In words: `2 wrong, 30 pass`."""
        counts = Counter(each.outcome for each in self.errors)
        return ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items())

    @property
    def is_exact(self) -> bool:
        return self.worst.error_share == 0 and all(each.outcome is Outcome.PASS for each in self.errors)


def errors_by_dtype(
    operator: str,
    backends: Sequence[Sequence[IndexedRun]],
    results: Mapping[int, Mapping[int, Result]],
    wanted: Slice,
) -> list[ErrorGroup]:
    """Of the float cases that count, and test this operator alone. `results` are by run and position."""
    found: defaultdict[str, defaultdict[int, list[CaseError]]] = defaultdict(lambda: defaultdict(list))
    for column, runs in enumerate(backends):
        for indexed in runs:
            for at, result in results.get(indexed.run.id, {}).items():
                case, outcome = indexed.index.cases[at], result.outcome
                dtype = case.dtype or next((each for each in case.dtypes if each in STEPS), "")
                is_own = case.subjects == (operator,) and not case.expanded and outcome in _OWN_ANSWERS
                # A wrong shape or a misplaced NaN has no figures, and is the gravest error of all.
                is_boundless = outcome is Outcome.WRONG and dtype in STEPS and indexed.run.grades_errors
                is_measured = result.error_steps is not None or is_boundless
                if (
                    dtype
                    and is_own
                    and is_measured
                    and is_counted(case, outcome)
                    and wanted.admits(operator, case)
                ):
                    figures = result.max_error, result.error_share, result.error_steps
                    found[dtype][column].append(CaseError(indexed.run.id, case.name, outcome, *figures))
    return [
        ErrorGroup(dtype, backends[column][0].run.backend, column, sorted(errors, key=_largest_first))
        for dtype in in_dtype_order(found)
        for column, errors in found[dtype].items()
    ]


def _largest_first(error: CaseError) -> tuple[float, str]:
    return -math.inf if error.error_share is None else -error.error_share, error.case
