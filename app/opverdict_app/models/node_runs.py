"""Runs a model node by node and as a whole, and tells where it first goes wrong."""

import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from opverdict.core.result import ANSWERED, FAILURES, Outcome, is_counted
from opverdict.core.text import printable
from opverdict.cutting.manifest import WHOLE, CutManifest, CutNode, CutRequest
from opverdict.suites.export import export_pack
from opverdict.suites.pack import Pack, write_pack
from opverdict.suites.pack_cache import OnProgress, PackCache
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.rules.run import Run, Verdict

FELL_BACK = frozenset({Outcome.FALLBACK})
DECLINED = frozenset({Outcome.UNSUPPORTED})


def cut_model(home: Path, request: CutRequest, on_progress: OnProgress | None) -> tuple[RunPlan, CutManifest]:
    pack = PackCache(home).build(request.recipe(), on_progress=on_progress)
    suite = f"model:{printable(Path(request.model).name)}"
    return RunPlan(suite, pack, range(len(pack.infos)), {}), CutManifest.read(pack.folder)


@dataclass(frozen=True)
class ModelRun:
    """On one backend."""

    run: Run
    record: CutManifest
    verdicts: dict[str, Verdict]  # by case

    @cached_property
    def nodes(self) -> list[tuple[CutNode, Verdict]]:
        """In the graph's order. A node that was thinned away has the verdict of its like."""
        return [(node, self.verdicts[node.case]) for node in self.record.nodes if node.case in self.verdicts]

    @property
    def whole(self) -> Verdict | None:
        return self.verdicts.get(WHOLE)

    @property
    def counts(self) -> Counter[str]:
        return Counter(
            result.outcome.value if is_counted(case, result.outcome) else "disputed"
            for _, (case, result) in self.nodes
        )

    @property
    def failing_cases(self) -> set[str]:
        return {name for name, verdict in self.verdicts.items() if _counts_as(verdict, FAILURES | FELL_BACK)}

    @property
    def fails(self) -> bool:
        return any(_counts_as(verdict, FAILURES) for verdict in self.verdicts.values())

    def having(self, outcomes: Collection[Outcome]) -> list[tuple[CutNode, Verdict]]:
        return [(node, verdict) for node, verdict in self.nodes if _counts_as(verdict, outcomes)]

    @property
    def disagreement(self) -> str | None:
        """Why the whole model may fare otherwise than its nodes, if it does."""
        if (whole := self.whole) is None:
            return None
        failed, declined = self.having(FAILURES), self.having(DECLINED)
        if whole.result.outcome in ANSWERED - {Outcome.ACCEPTABLE} and failed:
            return (
                "The whole model is right although a node fails alone: the fault is too small to reach the "
                "outputs, or the runtime folds or fuses that node within the graph."
            )
        if whole.result.outcome in ANSWERED and declined:
            return "The whole model runs although a node is declined alone: the runtime folds or fuses it."
        if failed or whole.result.outcome not in FAILURES | DECLINED | {Outcome.ACCEPTABLE}:
            return None
        if whole.result.outcome is Outcome.ACCEPTABLE or (
            whole.result.outcome is Outcome.WRONG and not is_counted(whole.case, Outcome.WRONG)
        ):
            return "No node is wrong alone, and the whole model may rightly differ from the expected values."
        if whole.result.outcome is Outcome.WRONG:
            unjudged = " Or a node that could not be judged alone." if self._has_unjudged else ""
            return (
                f"No node is wrong alone, but the whole model is: a fusion, or accumulated error.{unjudged}"
            )
        if declined:
            return None
        return (
            "No node fails or is declined alone, but the whole model does not run: look at fusions, and at "
            "sizes that are symbolic in the model and fixed in the cases."
        )

    @property
    def _has_unjudged(self) -> bool:
        return any(verdict.result.outcome not in ANSWERED for _, verdict in self.nodes)

    def to_json(self) -> dict[str, Any]:
        def first(outcomes: Collection[Outcome]) -> int | None:
            return next((node.position for node, _ in self.having(outcomes)), None)

        return {
            "backend": self.run.backend,
            "run": self.run.id,
            "state": self.run.state.value,
            "reason": self.run.reason,
            "counts": dict(self.counts),
            "first_failing": first(FAILURES),
            "first_fallback": first(FELL_BACK),
            "first_declined": first(DECLINED),
            "whole": self.whole and self.whole.to_json(),
            "disagreement": self.disagreement,
            "nodes": [{**node_json(node), **verdict.to_json()} for node, verdict in self.nodes],
        }


def node_json(node: CutNode) -> dict[str, Any]:
    return {"position": node.position, "name": node.name, "operator": node.operator}


def _counts_as(verdict: Verdict, outcomes: Collection[Outcome]) -> bool:
    """A dispute may excuse a failure. A refusal or a fallback is a fact, whatever the right answer is."""
    outcome = verdict.result.outcome
    return outcome in outcomes and (outcome not in FAILURES or is_counted(verdict.case, outcome))


def save_cases(pack: Pack, folder: Path, only_failing_in: Sequence[ModelRun] | None) -> int:
    """Returns how many were saved."""
    if only_failing_in is None:
        export_pack(pack, folder)
        return len(pack.infos)
    names = {name for run in only_failing_in for name in run.failing_cases}
    positions = [at for at, info in enumerate(pack.infos) if info.name in names]
    if positions:
        with tempfile.TemporaryDirectory() as draft:
            cases = zip((pack.infos[at] for at in positions), pack.read(positions), strict=True)
            write_pack(Path(draft), cases, pack.built_with)
            export_pack(Pack(Path(draft)), folder)
    return len(positions)
