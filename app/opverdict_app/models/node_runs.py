"""Runs a model node by node and as a whole, and tells where it first goes wrong."""

import enum
import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from opverdict.core.case import ModelFile
from opverdict.core.result import ANSWERED, FAILURES, Outcome, as_delivered, redefinition
from opverdict.core.text import printable
from opverdict.cutting.manifest import WHOLE, CutManifest, CutNode, CutRequest
from opverdict.process.scratch import scratch
from opverdict.suites.export import export_pack
from opverdict.suites.pack import Pack, write_pack
from opverdict.suites.pack_cache import OnProgress, PackCache
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.reports import Report
from opverdict_app.runs.rules.run import MODEL_SUITES, Run, Verdict

FELL_BACK = frozenset({Outcome.FALLBACK})
DECLINED = frozenset({Outcome.UNSUPPORTED})
_FAULTS = {
    Outcome.WRONG: "is wrong",
    Outcome.UNSUPPORTED: "is declined",
    Outcome.ERROR: "raises an error",
    Outcome.CRASH: "crashes",
    Outcome.TIMEOUT: "does not finish in time",
}


class Standing(enum.StrEnum):
    RIGHT = "right"
    FAULTY = "faulty"  # wrong, declined or crashing
    UNVOUCHED = "unvouched"


def cut_model(home: Path, request: CutRequest, on_progress: OnProgress | None) -> tuple[RunPlan, CutManifest]:
    pack = PackCache(home).build(request.recipe(), on_progress=on_progress)
    model = pack.peek(len(pack.infos) - 1).model
    # A pack names a model's folder by the digest of its files.
    digest = model.path.parent.name if isinstance(model, ModelFile) else hashlib.sha256(model).hexdigest()
    suite = f"{MODEL_SUITES}{printable(Path(request.model).name)}#{digest[:8]}"
    return RunPlan(suite, pack, range(len(pack.infos)), {}), CutManifest.read(pack.folder)


@dataclass(frozen=True)
class ModelRun:
    """On one backend."""

    run: Run
    record: CutManifest
    verdicts: dict[str, Verdict]  # by case

    @classmethod
    def of(cls, report: Report, record: CutManifest) -> "ModelRun":
        verdicts = {case.name: Verdict(case, as_delivered(result)) for case, result in report.verdicts}
        return cls(report.run, record, verdicts)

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
            "disputed" if node.is_open and _differs(verdict) else verdict.result.outcome.value
            for node, verdict in self.nodes
        )

    @property
    def failing_cases(self) -> set[str]:
        wanted = FAILURES | FELL_BACK
        return {name for name, verdict in self.verdicts.items() if verdict.result.outcome in wanted}

    def having(self, outcomes: Collection[Outcome]) -> list[tuple[CutNode, Verdict]]:
        return [(node, verdict) for node, verdict in self.nodes if verdict.result.outcome in outcomes]

    @property
    def standing(self) -> Standing:
        return self._judgement[0]

    @property
    def reason(self) -> str | None:
        """Why it is not right."""
        return self._judgement[1]

    @cached_property
    def _judgement(self) -> tuple[Standing, str | None]:
        """A node that only fails to run alone is no fault: the runtime folds or fuses it in the whole."""
        whole, record = self.whole, self.record
        wrong = [node for node, _ in self.having({Outcome.WRONG}) if not node.is_foldable]
        fault = (
            (Standing.FAULTY, f"node {wrong[0].position} ({wrong[0].operator}) is wrong") if wrong else None
        )
        if whole is None or whole.result.outcome is Outcome.SKIPPED:
            return fault or (Standing.UNVOUCHED, "the whole model was not run")
        outcome, stage = whole.result.outcome, whole.result.evidence.stage
        lost = next(
            (f"nothing can compute node {node.position}" for node in record.nodes if node.uncut), None
        )
        if outcome is Outcome.ERROR and stage == "run" and (doubt := record.bad_input or lost):
            return fault or (
                Standing.UNVOUCHED,
                f"it raises an error, but the inputs may be invalid: {doubt}",
            )
        if outcome not in ANSWERED and not (outcome is Outcome.WRONG and record.is_capped):
            return Standing.FAULTY, f"the whole model {_FAULTS[outcome]}"
        if fault:
            return fault
        if outcome is Outcome.WRONG:
            return Standing.UNVOUCHED, "it is far off, but rounding at the model's steps may do as much"
        for node, verdict in self.nodes:
            if change := redefinition(verdict.result):
                return Standing.UNVOUCHED, f"at node {node.position} ({node.operator}) {change}"
        if change := redefinition(whole.result):  # of a node that gave no answer alone
            return Standing.UNVOUCHED, f"at one of its nodes {change}"
        if record.is_open and _differs(whole):
            return (
                Standing.UNVOUCHED,
                f"it differs from the expected values, and either may be right: {whole.case.disputed}",
            )
        return (Standing.UNVOUCHED if record.unvouched else Standing.RIGHT), record.unvouched

    @property
    def disagreement(self) -> str | None:
        """Why the whole model may fare otherwise than its nodes, if it does."""
        if (whole := self.whole) is None or (self.record.is_open and _differs(whole)):
            return None
        outcome, stopped = whole.result.outcome, self.having(FAILURES | DECLINED)
        if outcome in ANSWERED and self.standing is Standing.FAULTY:
            return (
                "The whole model is right although a node fails alone. The fault does not reach the outputs "
                "here, but it may with other inputs."
            )
        if outcome in ANSWERED:
            folded = (
                "The whole model runs although a node does not work alone: the runtime folds or fuses it."
            )
            return folded if stopped else None
        if self.having(FAILURES) or outcome is Outcome.SKIPPED:
            return None
        if outcome is Outcome.WRONG:
            unjudged = " Or a node that could not be judged alone." if stopped else ""
            return (
                f"No node is wrong alone, but the whole model is: a fusion, or accumulated error.{unjudged}"
            )
        if stopped or any(node.uncut for node in self.record.nodes):
            return None
        return "No node fails or is declined alone, but the whole model does not run: look at fusions."

    def to_json(self) -> dict[str, Any]:
        def first(outcomes: Collection[Outcome]) -> int | None:
            return next((node.position for node, _ in self.having(outcomes)), None)

        return {
            "backend": self.run.backend,
            "run": self.run.id,
            "state": self.run.state.value,
            "reason": self.run.reason,
            "verdict": self.standing.value,
            "verdict_reason": self.reason,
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


def _differs(verdict: Verdict) -> bool:
    """A fallback does not say by its outcome whether its answer was the expected one."""
    result = verdict.result
    return result.outcome is Outcome.ACCEPTABLE or (
        result.outcome is Outcome.FALLBACK and bool(result.evidence.answer)
    )


def save_cases(pack: Pack, folder: Path, only_failing_in: Sequence[ModelRun] | None) -> int:
    """Returns how many were saved."""
    if only_failing_in is None:
        export_pack(pack, folder)
        return len(pack.infos)
    names = {name for run in only_failing_in for name in run.failing_cases}
    positions = [at for at, info in enumerate(pack.infos) if info.name in names]
    if positions:
        with scratch() as draft:
            cases = zip((pack.infos[at] for at in positions), pack.read(positions), strict=True)
            write_pack(draft, cases, pack.built_with)
            export_pack(Pack(draft), folder)
    return len(positions)
