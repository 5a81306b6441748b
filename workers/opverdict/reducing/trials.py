"""Runs candidates on the runtime, and holds them to the failure that the first one showed."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from opverdict.core import dtypes
from opverdict.core.case import NO_ERROR, Case, CaseInfo, DataSet, Readings
from opverdict.core.errors import OpverdictError
from opverdict.core.result import SOUND, Outcome, Result
from opverdict.core.values import Value, from_numpy, numpy_dtype
from opverdict.cutting.scratch import Scratch
from opverdict.reducing.assembly import Assembly, Stripped, fits
from opverdict.reducing.draft import Draft
from opverdict.reducing.expected import Answering, Doubt, Expectation, Invalid
from opverdict.reducing.order import CASE
from opverdict.reducing.sameness import REDUCIBLE, is_above_noise, is_same_failure, least_error
from opverdict.runner.diagnosis import UNOPTIMISED, is_worth_diagnosing
from opverdict.runner.policy import Policy
from opverdict.runner.slot import Slot
from opverdict.suites import graphs

_FIRST_SECONDS = 24 * 3600.0  # for the oracles on the first model; the caller has a deadline of its own
_PATIENCE = 10  # times as long as the first model took, after which a candidate is given up
_LEAST_SECONDS = 5.0
_LEAST_ORACLE_SECONDS = 30.0  # they may have to start again
_SLOW_SECONDS = 0.2  # about what it takes to start an executor again
_PLACEHOLDERS = "no oracle could compute the outputs, so the expected ones are placeholders"


class NoFailure(OpverdictError):
    def __init__(self, result: Result, doubts: Mapping[Doubt, str]) -> None:
        super().__init__(f"the outcome is {result.outcome}")
        self.result, self.doubts = result, doubts


@dataclass(frozen=True)
class Finding:
    """A draft that shows the failure."""

    draft: Draft
    info: CaseInfo
    case: Case
    result: Result
    doubts: Mapping[Doubt, str]
    names: Mapping[str, str]  # in the case, by the name in the draft
    values: Mapping[str, Value]  # those within the draft that could be computed
    is_valid: bool  # by ONNX's checker, which does not know every runtime's own operators


class Trials:
    def __init__(
        self,
        slot: Slot,
        scratch: Path,
        oracles: Answering,
        threads: int | None = None,
        is_sized: bool = False,
    ) -> None:
        self._scratch = Scratch(scratch)
        self._slot, self._threads, self._backend = slot, threads, slot.backend
        self._is_sized = is_sized  # the runtime is told the sizes that the model leaves open
        self._policy = Policy(slot.backend)
        self._oracles = oracles
        self._oracle_seconds = _FIRST_SECONDS
        self._tried: set[bytes] = set()
        self._first: Finding | None = None
        self._least_error = 0.0
        self._are_oracles_slow = True
        self._is_strict = self._needs_optimisation = self._was_fresh = False

    def begin(self, draft: Draft) -> Finding:
        """Sets the failure that later drafts must show. Raises NoFailure or Invalid."""
        assembly, started = Assembly(draft), time.monotonic()
        stripped = assembly.stripped(self._scratch)
        expected = self._oracles.expect(stripped.content, stripped.inputs, _FIRST_SECONDS)
        self._oracle_seconds = max(_LEAST_ORACLE_SECONDS, _PATIENCE * (time.monotonic() - started))
        # A model's tolerance is wide. A single node that passes it is held to its oracle's.
        for self._is_strict in (False, True) if expected.alone else (False,):
            info, case = self._case_of(stripped, expected)
            self._slot.ready()
            started = time.monotonic()
            if (result := self._attempt(info, case)).outcome in REDUCIBLE:
                break
        else:
            raise NoFailure(result, expected.doubts)
        is_refusal = (result.outcome, result.evidence.stage) == (Outcome.ERROR, "run")
        if is_refusal and Doubt.UNDEFINED in expected.doubts:
            raise NoFailure(result, expected.doubts)
        seconds = max(_LEAST_SECONDS, _PATIENCE * (time.monotonic() - started))
        self._slot.backend = self._backend.with_deadlines(lambda own: min(own, seconds))
        self._needs_optimisation = is_worth_diagnosing(
            self._backend, info._replace(has_readings=True), result
        ) and self._passes_unoptimised(info, case)
        self._first = self._finding(assembly, stripped, expected, result)
        return self._first

    def judge(self, draft: Draft, best: Finding) -> Finding | None:
        """None unless the draft fails in the same way, and is no more doubtful than `best`."""
        assembly = Assembly(draft)
        if not draft.nodes or not draft.outputs or (best.is_valid and not assembly.is_valid):
            return None
        stripped = assembly.stripped(self._scratch)
        if (digest := stripped.digest) in self._tried:
            return None
        self._tried.add(digest)
        # An error needs no expected values to be seen, which spares the oracles most large candidates.
        is_seen_first = best.result.outcome is not Outcome.WRONG and self._are_oracles_slow
        result = self._shows(*self._case_of(stripped, None)) if is_seen_first else None
        if is_seen_first and result is None:
            return None
        expected = self._expect(stripped, best)
        if expected is None:
            return None
        info, case = self._case_of(stripped, expected)
        result = result or self._shows(info, case)
        if result and not self._was_fresh:
            with self._slot.afresh():  # or an earlier candidate's damage could be the cause
                result = self._shows(info, case)
        if result is None or not is_above_noise(result, expected.noise, self._least_error):
            return None
        if self._needs_optimisation and not self._passes_unoptimised(info, case):
            return None
        return self._finding(assembly, stripped, expected, result)

    def _expect(self, stripped: Stripped, best: Finding) -> Expectation | None:
        """None for a candidate that is invalid, or more doubtful than `best`."""
        started = time.monotonic()
        try:
            expected = self._oracles.expect(stripped.content, stripped.inputs, self._oracle_seconds)
        except Invalid:
            return None
        self._are_oracles_slow = time.monotonic() - started > _SLOW_SECONDS
        allowed = {*Doubt} - {Doubt.UNDEFINED} if Doubt.UNANSWERED in best.doubts else set()
        if not expected.doubts.keys() <= allowed | best.doubts.keys():
            return None
        if expected.whole and not fits(expected.whole[1].data_sets[0].outputs, stripped.model):
            return None
        return expected

    def close(self) -> None:
        self._slot.backend = self._backend

    def _attempt(self, info: CaseInfo, case: Case, variation: Mapping[str, int] | None = None) -> Result:
        result = self._slot.attempt(self._policy.adjust(info, case), info, variation)
        self._was_fresh = self._slot.cases_run == 1
        if result.outcome is Outcome.ERROR:
            self._slot.check_health()
        self._slot.start()  # after a death the next executor gets ready while the oracles work
        return result

    def _shows(self, info: CaseInfo, case: Case) -> Result | None:
        assert self._first
        result = self._attempt(info, case)
        return result if is_same_failure(self._first.result, result, self._first.info.operators) else None

    def _passes_unoptimised(self, info: CaseInfo, case: Case) -> bool:
        return self._attempt(info, case, UNOPTIMISED).outcome in SOUND

    def _case_of(self, stripped: Stripped, expected: Expectation | None) -> tuple[CaseInfo, Case]:
        """Without an answer from the oracles, no output is compared."""
        outputs = tuple(each.name for each in stripped.model.graph.output)
        sizes = graphs.open_sizes(stripped.model, stripped.inputs) if self._is_sized else None
        unjudged = (DataSet(stripped.inputs, {}),)
        case = Case(stripped.content, outputs, unjudged, NO_ERROR, threads=self._threads, sizes=sizes)
        if expected is None or expected.whole is None:
            return graphs.describe(CASE, stripped.model, case), case
        known, judged = expected.whole
        if self._is_strict and expected.alone and expected.alone[1].output_names == outputs:
            known, judged = expected.alone
        data = dataclasses.replace(judged.data_sets[0], inputs=stripped.inputs)
        case = dataclasses.replace(case, data_sets=(data,), tolerance=judged.tolerance)
        info = graphs.describe(CASE, stripped.model, case)
        return info._replace(disputed=known.disputed, origin=known.origin), case

    def _finding(
        self, assembly: Assembly, stripped: Stripped, expected: Expectation, result: Result
    ) -> Finding:
        self._least_error = max(self._least_error, least_error(result, expected.noise))
        computed = self._oracles.values(self._oracle_seconds)
        values = {name: computed[new] for name, new in stripped.names.items() if new in computed}
        info, case = self._case_of(stripped, expected)
        if expected.whole is None:  # a data root must have expected outputs
            outputs = {each.name: _placeholder(each.type) for each in stripped.model.graph.output}
            data = DataSet(stripped.inputs, outputs, Readings(allows_any=True))
            info, case = info._replace(disputed=_PLACEHOLDERS), dataclasses.replace(case, data_sets=(data,))
        return Finding(
            assembly.draft,
            info,
            case,
            result,
            expected.doubts,
            stripped.names,
            values,
            assembly.is_valid,
        )


def _placeholder(kind: onnx.TypeProto) -> Value:
    if kind.WhichOneof("value") not in (None, "tensor_type"):
        return [] if kind.HasField("sequence_type") else {} if kind.HasField("map_type") else None
    dtype = dtypes.BY_ONNX_TYPE.get(kind.tensor_type.elem_type, dtypes.BY_NAME["float32"]).name
    shape = [max(axis.dim_value, 1) for axis in kind.tensor_type.shape.dim]
    return from_numpy(np.full(shape, "" if dtype == "string" else 0, numpy_dtype(dtype)))
