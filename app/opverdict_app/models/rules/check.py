"""A model's verdicts on each backend, and what changes between two of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opverdict.core.result import ANSWERED, Outcome
from opverdict_app.models.rules.inventory import Inventory
from opverdict_app.models.rules.verdict import CitedResult, NodeAnswer, NodeVerdict
from opverdict_app.runs.rules.outcome_index import IndexedRun
from opverdict_app.runs.rules.run import Run

EVIDENCE_SHOWN = 12  # cases for each node and backend
_LOADED = ANSWERED | {Outcome.WRONG}


class BackendRuns(NamedTuple):
    """The newest first. Runs by hand stop counting once the environment has changed."""

    current: Sequence[Run] = ()
    outdated: Sequence[Run] = ()
    environment: Mapping[str, str] = {}

    def why_outdated(self, run: Run) -> str:
        then, now = run.environment, self.environment
        changes = [
            f"{name} {then.get(name, 'none')} to {now.get(name, 'none')}"
            for name in {**then, **now}
            if then.get(name) != now.get(name)
        ]
        return f"Run {run.id} no longer counts, since the environment changed: {'; '.join(changes)}."


def sort_runs(runs: Sequence[Run], environment: Mapping[str, str] | None = None) -> BackendRuns:
    """Of one backend. Without today's `environment`, that of its newest run stands in."""
    ordered = sorted(runs, key=lambda run: -run.id)
    wanted = environment or next((run.environment for run in ordered if run.environment), {})
    current = [run for run in ordered if run.check_id or run.environment == wanted]
    return BackendRuns(current, [run for run in ordered if run.environment and run not in current], wanted)


def newest_opset(runs: Sequence[IndexedRun]) -> int | None:
    """Of the default domain, among the cases that the backend loaded."""
    newest = 0
    for indexed in runs:
        for at, case in enumerate(indexed.index.cases):
            if (case.opset or 0) > newest and indexed.outcome(at) in _LOADED:
                newest = (case.opset or 0) if any("." not in name for name in case.operators) else newest
    return newest or None


def stamp_warnings(inventory: Inventory, newest: int | None) -> list[str]:
    """Cases carry the lowest IR version that their opset allows, so one tells the other."""
    if newest is None:
        return []
    if (inventory.opset or 0) > newest:
        return [
            f"The model’s opset is {inventory.opset}, and the newest that this backend was seen to load is "
            f"{newest}. It may refuse the whole model."
        ]
    if inventory.ir_opset is None or inventory.ir_opset > newest:
        return [
            f"The model’s IR version is {inventory.ir_version}, which this backend was not seen to load. "
            "It may refuse the whole model."
        ]
    return []


def model_warnings(inventory: Inventory, newest: int | None) -> list[str]:
    invalid = ["It may refuse the whole model, which is not valid ONNX."] if inventory.fault else []
    return [*invalid, *stamp_warnings(inventory, newest)]


def shown_evidence(node: NodeVerdict) -> list[CitedResult]:
    """The first cases, in their order, with room kept for those that decide or did not pass."""
    others = [each for each in node.evidence if each.result.outcome is not Outcome.PASS]
    kept = sorted(others, key=lambda each: not each.is_deciding)[: EVIDENCE_SHOWN * 2 // 3]
    ids = set(map(id, kept))
    ids.update([id(each) for each in node.evidence if id(each) not in ids][: EVIDENCE_SHOWN - len(kept)])
    return [each for each in node.evidence if id(each) in ids]


@dataclass(frozen=True)
class BackendVerdict:
    backend: str
    runs: Sequence[Run]
    nodes: Sequence[NodeVerdict]  # in the inventory's order
    warnings: Sequence[str]
    outdated: str | None = None  # why results that it had for this model no longer count

    @property
    def counts(self) -> list[tuple[NodeAnswer, int]]:
        """Of kinds of node, the worst first."""
        return sorted(Counter(node.answer for node in self.nodes).items(), key=lambda item: item[0].rank)

    @property
    def lacks_results(self) -> bool:
        """For a node that ONNX's own cases may speak for."""
        untested = (node.usage for node in self.nodes if node.answer is NodeAnswer.UNTESTED)
        return any(usage.version and usage.dtype for usage in untested)

    @property
    def answer(self) -> NodeAnswer:
        """The worst of its nodes. A model that may not load at all is not called a pass."""
        worst = self.counts[0][0]
        return NodeAnswer.UNTESTED if self.warnings and worst is NodeAnswer.PASS else worst


class VerdictChange(NamedTuple):
    base: NodeVerdict
    head: NodeVerdict

    @property
    def kind(self) -> str:
        """As in a diff of runs. Nothing is known to be better or worse than `untested`."""
        steps = {NodeAnswer.PASS: 2, NodeAnswer.FALLBACK: 1}
        step = steps.get(self.head.answer, 0) - steps.get(self.base.answer, 0)
        if not step or NodeAnswer.UNTESTED in (self.base.answer, self.head.answer):
            return "changed"
        return "fixed" if step > 0 else "regressed"

    @property
    def cases(self) -> list[tuple[CitedResult, CitedResult]]:
        """Those that both ran, with different outcomes."""
        before = {(each.case.name, each.case.digest): each for each in self.base.evidence}
        pairs = ((before.get((each.case.name, each.case.digest)), each) for each in self.head.evidence)
        return [(old, new) for old, new in pairs if old and old.result.outcome is not new.result.outcome]


@dataclass(frozen=True)
class ModelCheck:
    inventory: Inventory
    backends: Sequence[BackendVerdict]

    @property
    def fails(self) -> bool:
        return any(backend.answer.is_failure for backend in self.backends)

    @property
    def changes(self) -> list[VerdictChange] | None:
        """From the first to the second of just two backends: other verdicts, or other outcomes."""
        if len(self.backends) != 2:
            return None
        pairs = map(VerdictChange, self.backends[0].nodes, self.backends[1].nodes)
        return [pair for pair in pairs if pair.base.answer is not pair.head.answer or pair.cases]

    def to_json(self) -> dict[str, Any]:
        changes = self.changes
        return {
            "opset": self.inventory.opset,
            "ir_version": self.inventory.ir_version,
            "fault": self.inventory.fault,
            "backends": [
                {
                    "backend": backend.backend,
                    "verdict": backend.answer.value,
                    "warnings": list(backend.warnings),
                    "runs": [run.id for run in backend.runs],
                    "nodes": list(map(_node_json, backend.nodes)),
                }
                for backend in self.backends
            ],
            "changes": None if changes is None else list(map(_change_json, changes)),
        }


def _usage_json(node: NodeVerdict) -> dict[str, Any]:
    names = ("operator", "opset", "version", "dtype", "dtypes", "count")
    return {name: getattr(node.usage, name) for name in names}


def _node_json(node: NodeVerdict) -> dict[str, Any]:
    return {
        **_usage_json(node),
        "verdict": node.answer.value,
        "reason": node.reason,
        "cautions": list(node.cautions),
        "evidence": [
            {
                "case": each.case.name,
                "run": each.run_id,
                "outcome": each.result.outcome.value,
                "message": each.result.message,
                "differences": list(each.differences),
                "decides": each.is_deciding,
            }
            for each in shown_evidence(node)
        ],
    }


def _change_json(change: VerdictChange) -> dict[str, Any]:
    return {
        **_usage_json(change.head),
        "kind": change.kind,
        "base": change.base.answer.value,
        "head": change.head.answer.value,
        "cases": [new.case.name for _, new in change.cases],
    }
