"""Grades one answer: right, off by rounding, another reading of the spec, or wrong."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from opverdict.core.case import Case, Former, Readings, Tolerance
from opverdict.core.compare import Difference, compare_outputs, measure_outputs, worst_of
from opverdict.core.dtypes import STEPS
from opverdict.core.readings import as_judged, objection, release_of
from opverdict.core.result import SOUND, Outcome
from opverdict.core.rows import smaller_rows
from opverdict.core.values import Value, dtypes_in
from opverdict.runner.oracle_process import NoBound, OracleProcess, megabytes_of

# The oracles take a moment to start, so an undeclared precision is tried only on errors of about its size.
_MOST_STEPS = 16
_MOST_MB = 32  # of such a case, since they need many times that, and the outcome stays the same
_UNDECLARED = ("float16", "bfloat16")
_BEST_FIRST = (Outcome.PASS, Outcome.INEXACT, Outcome.ACCEPTABLE, Outcome.WRONG)


class Grade(NamedTuple):
    outcome: Outcome
    difference: Difference
    fits_precision: str | None = None
    redefinition: str | None = None  # the one that excuses it, or else the latest since this release

    def noting(self, line: str) -> "Grade":
        return self._replace(
            difference=self.difference._replace(message=f"{self.difference.message}\n{line}")
        )


@dataclasses.dataclass
class Grader:
    """Of one attempt. Without `oracles`, no lower precision is considered."""

    case: Case
    is_disputed: bool = False
    precision: str | None = None
    oracles: OracleProcess | None = None
    release: str | None = None  # of onnxruntime, if that is the runtime
    _bounds: dict[tuple[int, str], Any] = dataclasses.field(default_factory=dict)

    def grade(self, data_set: int, actual: Sequence[Value]) -> Grade:
        actual = as_judged(self.case, data_set, actual)
        grade = self._graded(data_set, actual)
        if grade.outcome in SOUND and not self.precision:  # whose bounds are those of whole tensors
            for case, answer in smaller_rows(self.case, data_set, actual):
                part = Grader(case, self.is_disputed, release=self.release)._graded(0, answer)
                grade = _graver(grade, part)
        latest = next(map(_in_words, self._formers(data_set)), None)
        return grade._replace(redefinition=grade.redefinition or latest)

    def _graded(self, data_set: int, actual: Sequence[Value]) -> Grade:
        case = self.case
        found = measure_outputs(case.output_names, actual, case.data_sets[data_set].outputs, case.tolerance)
        if not found.message:
            if unshown := [each for each in self._formers(data_set) if each.readings == Readings()]:
                message = f"{_in_words(unshown[0])}\nthese inputs do not show it, but others would"
                return Grade(Outcome.ACCEPTABLE, found._replace(message=message))
            return Grade(Outcome.PASS, found)
        if found.steps is not None and self._is_rounding(data_set, actual):
            return Grade(Outcome.INEXACT, found)
        if change := self._former_answer(data_set, actual, case.tolerance):
            return Grade(
                Outcome.ACCEPTABLE, found._replace(message=f"{change}\n{found.message}"), redefinition=change
            )
        if self.is_disputed:
            reason = objection(case, data_set, actual)
            if reason is None:
                return Grade(Outcome.ACCEPTABLE, found)
            found = found._replace(message=reason)
        wrong = Grade(Outcome.WRONG, found)
        if self.oracles is None:
            return wrong
        if self.precision:
            return self._in_precision(self.precision, data_set, actual, wrong)
        if megabytes_of(case, data_set) > _MOST_MB:
            return wrong
        fitting = (
            precision
            for precision in _UNDECLARED
            if self._is_about(precision, data_set, found)
            and self._in_precision(precision, data_set, actual, wrong).outcome is Outcome.INEXACT
        )
        return wrong._replace(fits_precision=next(fitting, None))

    def former_refusal(self) -> str | None:
        """What changed, if the case was invalid by this release's definitions."""
        formers = (each for at in range(len(self.case.data_sets)) for each in self._formers(at))
        return next((_in_words(each) for each in formers if each.readings.may_refuse), None)

    def _formers(self, data_set: int) -> list[Former]:
        readings = self.case.data_sets[data_set].readings
        if not readings or not self.release:
            return []
        return [each for each in readings.formers if release_of(self.release) < release_of(each.before)]

    def _former_answer(self, data_set: int, actual: Sequence[Value], tolerance: Tolerance) -> str | None:
        """What changed, if that explains the answer."""
        for former in self._formers(data_set):
            data = dataclasses.replace(self.case.data_sets[data_set], readings=former.readings)
            if objection(dataclasses.replace(self.case, data_sets=(data,)), 0, actual, tolerance) is None:
                return _in_words(former)
        return None

    def _is_rounding(self, data_set: int, actual: Sequence[Value]) -> bool:
        case, own, rounding = self.case, self.case.tolerance, self.case.rounding
        if rounding is None or (rounding.rtol <= own.rtol and rounding.atol <= own.atol):
            return False
        wider = dataclasses.replace(own, rtol=max(own.rtol, rounding.rtol), atol=max(own.atol, rounding.atol))
        return not compare_outputs(case.output_names, actual, case.data_sets[data_set].outputs, wider)

    def _is_about(self, precision: str, data_set: int, found: Difference) -> bool:
        dtypes = dtypes_in(list(self.case.data_sets[data_set].outputs.values()))
        step = min((STEPS[dtype] for dtype in dtypes if dtype in STEPS), default=1)
        if found.steps is None or step >= STEPS[precision]:
            return False
        return found.steps * step <= _MOST_STEPS * STEPS[precision]

    def _in_precision(self, precision: str, data_set: int, actual: Sequence[Value], wrong: Grade) -> Grade:
        from opverdict.runner.lower_precision import Fit, fit_of, has_overflow, widened  # loads NumPy

        bounds = self._bounds_of(data_set, precision)
        if isinstance(bounds, NoBound):
            return wrong.noting(f"what {precision} may lose here is unknown: {bounds}")
        fit = fit_of(self.case, data_set, actual, bounds)
        if fit is Fit.WITHIN:
            return wrong._replace(outcome=Outcome.INEXACT).noting(f"within what {precision} may lose")
        if fit is Fit.BEYOND and (self.is_disputed or self._formers(data_set)):
            tolerance = widened(self.case.tolerance, precision, bounds)
            if change := self._former_answer(data_set, actual, tolerance):
                return Grade(Outcome.ACCEPTABLE, Difference(change), redefinition=change)
            if self.is_disputed and objection(self.case, data_set, actual, tolerance) is None:
                return Grade(
                    Outcome.ACCEPTABLE, Difference(f"another reading, within what {precision} may lose")
                )
        if fit is Fit.BEYOND:
            return wrong.noting(f"some values overflow {precision}") if has_overflow(bounds) else wrong
        cause = "values overflow" if fit is Fit.OVERFLOWS else "the answer does not survive rounding to"
        named = wrong.difference._replace(message=f"{cause} {precision}:\n{wrong.difference.message}")
        # A built-in case probes a limit that was declared. A user's own data really gets this answer.
        return Grade(Outcome.UNSUPPORTED if self.case.rounding else Outcome.WRONG, named)

    def _bounds_of(self, data_set: int, precision: str) -> Any:
        assert self.oracles
        if (data_set, precision) not in self._bounds:
            try:
                self._bounds[data_set, precision] = self.oracles.bounds(self.case, data_set, precision)
            except NoBound as error:
                self._bounds[data_set, precision] = error
        return self._bounds[data_set, precision]


def _graver(one: Grade, other: Grade) -> Grade:
    if one.outcome is other.outcome is Outcome.PASS:
        return one._replace(difference=worst_of([one.difference, other.difference]))
    return max(one, other, key=lambda each: (_BEST_FIRST.index(each.outcome), each.difference.share or 0))


def _in_words(former: Former) -> str:
    return f"the definition changed in onnxruntime {former.before}; before it, {former.change}"
