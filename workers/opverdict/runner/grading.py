"""Grades one answer: right, off by rounding, another reading of the spec, or wrong."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from opverdict.core.case import Case
from opverdict.core.compare import Difference, compare_outputs, measure_outputs
from opverdict.core.readings import objection
from opverdict.core.result import Outcome
from opverdict.core.values import Value


class Grade(NamedTuple):
    outcome: Outcome
    difference: Difference
    fits_precision: str | None = None


@dataclasses.dataclass
class Grader:
    case: Case
    is_disputed: bool = False

    def grade(self, data_set: int, actual: Sequence[Value]) -> Grade:
        case = self.case
        expected = case.data_sets[data_set].outputs
        found = measure_outputs(case.output_names, actual, expected, case.tolerance)
        if not found.message:
            return Grade(Outcome.PASS, found)
        if case.rounding and found.steps is not None:
            rtol, atol = (
                max(getattr(each, name) for each in (case.tolerance, case.rounding))
                for name in ("rtol", "atol")
            )
            wider = dataclasses.replace(case.tolerance, rtol=rtol, atol=atol)
            if not compare_outputs(case.output_names, actual, expected, wider):
                return Grade(Outcome.INEXACT, found)
        if self.is_disputed:
            reason = objection(case, data_set, actual)
            if reason is None:
                return Grade(Outcome.ACCEPTABLE, found)
            found = found._replace(message=reason)
        return Grade(Outcome.WRONG, found)
