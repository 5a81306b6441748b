"""Independent opinions on a converted model, each from an executor in opverdict's own environment.

An independent runtime has faults of its own, so its failure counts against a converter only where it gets
the original model right. `skipped` means that none of them could say.
"""

import dataclasses
from collections.abc import Callable
from typing import Protocol

from opverdict.backends.definition import Backend
from opverdict.core.case import Case, CaseInfo
from opverdict.core.errors import BrokenBackend
from opverdict.core.evidence import NO_EVIDENCE
from opverdict.core.result import DEATHS, FAILURES, SOUND, Outcome, Result

_RUNTIMES = {"onnxruntime": "onnxruntime", "reference": "the reference evaluator"}  # by adapter, in order


class CrossChecker(Protocol):
    should_stop: Callable[[], bool]

    def attempt(self, case: Case, info: CaseInfo | None = None) -> Result: ...
    def check_health(self) -> Result | None: ...
    def close(self) -> None: ...


class CrossCheckers:
    """Each process starts when it is first asked."""

    def __init__(self, backend: Backend, new_slot: Callable[[Backend], CrossChecker]) -> None:
        shared = Backend(
            "", "", timeout=backend.timeout, memory_mb=backend.memory_mb, precision=backend.precision
        )
        self._slots = {
            adapter: new_slot(dataclasses.replace(shared, name=adapter, adapter=adapter))
            for adapter in ("checker", *_RUNTIMES)
        }

    def check(self, original: Case, converted: Case) -> Result:
        result = self._ask("checker", dataclasses.replace(converted, data_sets=()))
        if result.outcome is Outcome.PASS:
            return Result(Outcome.PASS)
        if result.outcome is not Outcome.ERROR:
            return Result(Outcome.SKIPPED, f"the ONNX checker gave no verdict: {_cause(result)}")
        before = self._ask("checker", dataclasses.replace(original, data_sets=()))
        if before.outcome is not Outcome.PASS:
            return Result(Outcome.SKIPPED, f"the ONNX checker rejects the original too: {_cause(before)}")
        return Result(Outcome.ERROR, f"the ONNX checker rejects the exported model: {_cause(result)}")

    def run(self, original: Case, converted: Case, noun: str, info: CaseInfo | None) -> Result:
        """One right answer is enough: the other runtime may have a bug in an operator that is new here."""
        failures, doubts, near = [], [], []
        disputed = info if info and info.disputed else None  # the runtimes themselves are not under test
        for adapter, name in _RUNTIMES.items():
            result = self._ask(adapter, converted, disputed)
            if result.outcome is Outcome.PASS:
                return result._replace(message=f"confirmed by {name}", evidence=NO_EVIDENCE)
            if result.outcome in SOUND:
                near.append(result._replace(message=f"{noun}, on {name}: {result.message}"))
            elif result.outcome not in FAILURES:
                doubts.append(f"{name} declines it: {result.message}")
            elif (before := self._ask(adapter, original, disputed)).outcome not in SOUND:
                doubts.append(f"{name} does not pass the original either ({before.outcome})")
            else:
                failures.append(result._replace(message=f"{noun}, on {name}: {result.message}"))
        if near:
            return near[0]
        # A runtime should survive any model, so it takes the word of both for a death to count.
        sound = [failure for failure in failures if failure.outcome not in DEATHS]
        if sound:
            return min(sound, key=lambda failure: failure.outcome is not Outcome.WRONG)
        if not doubts:
            return failures[0]._replace(outcome=Outcome.ERROR)  # the converter's own process is well
        reasons = "\n".join([*doubts, *(failure.message for failure in failures)])
        return Result(Outcome.SKIPPED, f"no independent runtime can vouch for {noun}\n{reasons}")

    def watch(self, should_stop: Callable[[], bool]) -> None:
        for slot in self._slots.values():
            slot.should_stop = should_stop

    def close(self) -> None:
        for slot in self._slots.values():
            slot.close()

    def _ask(self, adapter: str, case: Case, info: CaseInfo | None = None) -> Result:
        slot = self._slots[adapter]
        try:
            result = slot.attempt(case, info)
            if result.outcome in FAILURES and slot.check_health():  # an earlier case may have done the damage
                result = slot.attempt(case, info)
        except BrokenBackend as error:
            raise BrokenBackend(
                f"opverdict's own {adapter}, which judges converted models: {error}"
            ) from error
        return result


def _cause(result: Result) -> str:
    return result.message.removeprefix("while loading: ")
