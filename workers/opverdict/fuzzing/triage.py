"""From a graph that failed to its cause: a known one, or a new one with a small case."""

import contextlib
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from opverdict.core.case import Case, CaseInfo, ModelFile
from opverdict.core.result import Result
from opverdict.cutting.source import Source
from opverdict.fuzzing.admission import is_admitted
from opverdict.fuzzing.essence import essential_operators
from opverdict.fuzzing.order import Cause, Tally
from opverdict.fuzzing.signature import is_located, optimisers_of, signature_of
from opverdict.process.child import Stopped, never
from opverdict.reducing.draft import Draft
from opverdict.reducing.expected import Invalid, Oracles
from opverdict.reducing.passes.every import PASSES
from opverdict.reducing.sameness import REDUCIBLE
from opverdict.reducing.search import Search
from opverdict.reducing.trials import Finding, NoFailure, Trials
from opverdict.runner.judge import Judge
from opverdict.runner.slot import Slot
from opverdict.suites import graphs
from opverdict.suites.installed import generator_versions
from opverdict.suites.pack import Pack, write_pack

_MOST_SECONDS = 60  # for shrinking one graph
_SHARE_FOR_SUSPECTS = 1 / 4  # of the time, for graphs whose failure a known cause would explain


class Triage:
    """Of one lane. `scratch` is shared with the others, and `own` is not."""

    def __init__(self, slot: Slot, scratch: Path, own: Path, tally: Tally) -> None:
        self._slot, self._scratch, self._own, self._tally = slot, scratch, own, tally
        self._oracles = Oracles(own, slot.backend.memory_mb, lambda: slot.should_stop())
        self._started, self._spent_on_suspects = time.monotonic(), 0.0

    def judged(self, cases: Sequence[tuple[CaseInfo, Case]]) -> list[Result]:
        """As in any run: a failure is confirmed in a fresh process, and its optimiser is named."""
        results = Judge(self._slot, self._packed(cases)).run(range(len(cases)), lambda: None)
        return [results[at] for at in range(len(cases))]

    def explain(self, info: CaseInfo, case: Case, result: Result) -> None:
        known, started = Cause.all_in(self._scratch), time.monotonic()
        suspect = next((each for each in known.values() if _would_explain(each, info, result)), None)
        is_sure = suspect and is_located(result, suspect.operators)
        is_short_of_time = self._spent_on_suspects > _SHARE_FOR_SUSPECTS * (started - self._started)
        if suspect and (is_sure or is_short_of_time):
            self._tally.failures[suspect.signature] += 1
            self._tally.presumed[suspect.signature] += not is_sure
            return
        signature = self._shrunk(info, case, result) if result.outcome in REDUCIBLE else None
        signature = signature or self._publish(info.name, info, case, result, None)
        self._tally.failures[signature] += 1
        if suspect and signature in known:
            self._spent_on_suspects += time.monotonic() - started

    def _shrunk(self, info: CaseInfo, case: Case, result: Result) -> str | None:
        """None if the failure needs what shrinking changes, such as names, a second run or a tight bound."""
        assert not isinstance(case.model, ModelFile)
        path = self._own / "graph.onnx"
        path.unlink(missing_ok=True)  # the last one may still be mapped
        path.write_bytes(case.model)
        trials = Trials(self._slot, self._own, self._oracles, is_sized=True)
        with self._limited(), contextlib.closing(trials), contextlib.suppress(NoFailure, Invalid, Stopped):
            draft = Draft.of(Source(path), case.data_sets[0].inputs, are_inputs_own=False)
            search = Search(trials, draft, admits=is_admitted)
            operators = essential_operators(search)
            best, shown = search.best, self._confirmed(search.best)
            if shown.outcome is not result.outcome:
                return None
            signature = signature_of(shown, operators)
            if signature in Cause.all_in(self._scratch):
                return signature
            with contextlib.suppress(Stopped):
                smallest = search.run(PASSES)
                if signature_of(again := self._confirmed(smallest), operators) == signature:
                    best, shown = smallest, again
            return self._publish(info.name, best.info, best.case, shown, operators)
        return None

    @contextlib.contextmanager
    def _limited(self) -> Iterator[None]:
        deadline = time.monotonic() + _MOST_SECONDS
        self._slot.should_stop = lambda: time.monotonic() > deadline
        try:
            yield
        finally:
            self._slot.should_stop = never

    def _confirmed(self, finding: Finding) -> Result:
        return self.judged([(finding.info, finding.case)])[0]

    def _publish(
        self, graph: str, info: CaseInfo, case: Case, result: Result, operators: set[str] | None
    ) -> str:
        assert not isinstance(case.model, ModelFile)
        cause = Cause(
            signature_of(result, operators),
            result.outcome.value,
            result.message,
            sorted(info.operators if operators is None else operators),
            optimisers_of(result),
            nodes=sum(1 for _ in graphs.nodes_of(onnx.load_from_string(bytes(case.model)))),
            graph=graph,
            is_shrunk=operators is not None,
        )
        named = graphs.speaking_for_none(info._replace(name=cause.signature))
        cause.publish(self._packed([(named, case)]).folder, self._scratch)
        return cause.signature

    def _packed(self, cases: Sequence[tuple[CaseInfo, Case]]) -> Pack:
        folder = self._own / "pack"
        shutil.rmtree(folder, ignore_errors=True)
        write_pack(folder, cases, generator_versions())
        return Pack(folder)

    def close(self) -> None:
        self._oracles.close()


def _would_explain(cause: Cause, info: CaseInfo, result: Result) -> bool:
    """Whether the graph has the cause's operators, and fails in its way."""
    if not cause.is_shrunk:
        return result.outcome not in REDUCIBLE and signature_of(result, None) == cause.signature
    return {*cause.operators} <= {*info.operators} and signature_of(
        result, cause.operators
    ) == cause.signature
