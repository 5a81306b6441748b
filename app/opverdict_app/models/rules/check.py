"""A model's verdicts on each backend, and what changes between two of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opverdict.backends.definition import DIGESTS
from opverdict_app.models.rules.inventory import Inventory, Signature
from opverdict_app.models.rules.verdict import Measured, NodeAnswer, NodeVerdict, SignatureVerdict
from opverdict_app.runs.rules.environments import differing
from opverdict_app.runs.rules.run import MODEL_SUITES, SIGNATURES, Run

EVIDENCE_SHOWN = 12  # cases for each kind of node and backend
_OF_CHECKS = ("calls", "options")  # in the environment of checks and signatures, and not of runs by hand


def _comparable(environment: Mapping[str, str], left_out: Collection[str]) -> dict[str, str]:
    """Without `constants`, which changes a suite's cases and is never applied to signatures."""
    options = [
        each for each in environment.get("options", "").split(", ") if not each.startswith("constants=")
    ]
    whole = {**environment, "options": ", ".join(options), "constants": ""}
    return {name: value for name, value in whole.items() if value and name not in left_out}


class BackendRuns(NamedTuple):
    """A backend as it is today, and its runs of suites that still count, the newest first."""

    current: Sequence[Run] = ()
    environment: Mapping[str, str] = {}
    build: Mapping[str, list[str]] = {}
    fresh: Collection[int] = ()  # the runs of signatures that were made for this very check
    reuses: bool = True  # whether any others count

    def why_outdated(self, run: Run) -> str | None:
        left_out = set() if "calls" in run.environment and "calls" in self.environment else {*_OF_CHECKS}
        left_out.update(name for name in DIGESTS if run.suite != SIGNATURES or name not in self.environment)
        then, now = _comparable(run.environment, left_out), _comparable(self.environment, left_out)
        names = sorted(differing(then, now))
        changes = [f"{name} {then.get(name, 'none')} to {now.get(name, 'none')}" for name in names]
        changes += ["another build"] if run.build != self.build else []
        if not changes:
            return None
        return f"Run {run.id} no longer counts, since the environment changed: {'; '.join(changes)}."

    def completed_by(self, signature_runs: Iterable[Run]) -> "BackendRuns":
        """What the latest run does not record is as in the newest run of signatures that agrees with it."""
        alike = (run for run in signature_runs if run.environment and not self.why_outdated(run))
        newest = max(alike, key=lambda run: run.id, default=None)
        if newest is None:
            return self
        untold = (*DIGESTS, *(() if "calls" in self.environment else _OF_CHECKS))
        told = {name: value for name, value in newest.environment.items() if name in untold}
        return self._replace(environment={**told, **self.environment})


def sort_runs(runs: Sequence[Run], environment: Mapping[str, str] | None = None) -> BackendRuns:
    """Of one backend. Without today's `environment`, that of its newest run stands in."""
    ordered = sorted(runs, key=lambda run: -run.id)
    newest = next((run for run in ordered if run.environment), None)
    today = BackendRuns((), environment or {})
    if newest and not environment:
        today = BackendRuns((), newest.environment, newest.build)
    suites = (run for run in ordered if not run.suite.startswith(MODEL_SUITES))
    return today._replace(current=[run for run in suites if run.check_id or not today.why_outdated(run)])


@dataclass(frozen=True)
class BackendVerdict:
    backend: str
    nodes: Sequence[NodeVerdict]  # in the inventory's order; none if the model is not valid
    runs: Sequence[Run] = ()
    warnings: Sequence[str] = ()  # why it lacks results
    awaited: Sequence[Run] = ()  # under way, with cases that it lacks
    reused: int = 0  # results that are from earlier runs

    @property
    def counts(self) -> list[tuple[NodeAnswer, int]]:
        """Of nodes, the worst first."""
        counts = sum((node.counts for node in self.nodes), Counter[NodeAnswer]())
        return sorted(counts.items(), key=lambda item: item[0].rank)

    @property
    def missing(self) -> list[Signature]:
        return [each.signature for node in self.nodes for each in node.signatures if each.is_missing]

    @property
    def answer(self) -> NodeAnswer:
        return min(
            (node.answer for node in self.nodes), key=lambda each: each.rank, default=NodeAnswer.INVALID
        )


class VerdictChange(NamedTuple):
    base: NodeVerdict
    head: NodeVerdict

    @property
    def pairs(self) -> list[tuple[SignatureVerdict, SignatureVerdict]]:
        """Of the signatures that both ran, with different verdicts. Lacking a result is no change."""
        pairs = zip(self.base.signatures, self.head.signatures, strict=True)
        return [
            (old, new) for old, new in pairs if old.measured and new.measured and old.answer != new.answer
        ]

    @property
    def kind(self) -> str:
        """As in a diff of runs. Nothing is known to be better or worse than `untested`."""
        heights = {NodeAnswer.PASS: 2, NodeAnswer.INEXACT: 2, NodeAnswer.FALLBACK: 1}
        steps = [
            heights.get(new.answer, 0) - heights.get(old.answer, 0)
            for old, new in self.pairs
            if NodeAnswer.UNTESTED not in (old.answer, new.answer)
        ]
        return "regressed" if min(steps, default=0) < 0 else "fixed" if any(steps) else "changed"

    @property
    def names(self) -> list[str]:
        return [name for _, new in self.pairs for name in new.signature.names]


@dataclass(frozen=True)
class ModelCheck:
    inventory: Inventory
    backends: Sequence[BackendVerdict]

    @property
    def is_right(self) -> bool:
        """Every backend is known to compute every node correctly."""
        return all(backend.answer.is_right for backend in self.backends)

    @property
    def changes(self) -> list[VerdictChange] | None:
        """From the first to the second of just two backends."""
        if len(self.backends) != 2 or self.inventory.fault:
            return None
        pairs = map(VerdictChange, self.backends[0].nodes, self.backends[1].nodes)
        return [change for change in pairs if change.pairs]

    def to_json(self) -> dict[str, Any]:
        changes = self.changes
        return {
            "opset": self.inventory.opset,
            "ir_version": self.inventory.ir_version,
            "inputs": dict(self.inventory.inputs),
            "fault": self.inventory.fault,
            "unloaded": self.inventory.graph and self.inventory.graph.obstacle,
            "backends": [
                {
                    "backend": backend.backend,
                    "verdict": backend.answer.value,
                    "missing": len(backend.missing),
                    "reused": backend.reused,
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
    own = [_evidence_json(each.measured, (), decides=True) for each in node.worst_first if each.measured]
    others = [_evidence_json(x.cases[0], x.differences, decides=False) for x in node.cautions if x.cases]
    others = others[: EVIDENCE_SHOWN // 2]
    return {
        **_usage_json(node),
        "verdict": node.answer.value,
        "reason": node.reason,
        "signatures": list(map(_signature_json, node.worst_first)),
        "cautions": [each.text for each in node.cautions],
        "evidence": [*own[: EVIDENCE_SHOWN - len(others)], *others],
    }


def _signature_json(verdict: SignatureVerdict) -> dict[str, Any]:
    signature = verdict.signature
    return {
        "names": list(signature.names),
        "signature": signature.description,
        "folded": signature.is_folded,
        "shrunk_to": signature.shrunk_to,
        "verdict": verdict.answer.value,
        "reason": verdict.reason,
        "case": signature.case,
        "run": verdict.measured and verdict.measured.run_id,
    }


def _evidence_json(measured: Measured, differences: Sequence[str], *, decides: bool) -> dict[str, Any]:
    return {
        "case": measured.case.name,
        "run": measured.run_id,
        "outcome": measured.result.outcome.value,
        "message": measured.result.message,
        "differences": list(differences),
        "decides": decides,
    }


def _change_json(change: VerdictChange) -> dict[str, Any]:
    return {
        **_usage_json(change.head),
        "kind": change.kind,
        "base": change.base.answer.value,
        "head": change.head.answer.value,
        "names": change.names,
        "cases": [new.signature.case for _, new in change.pairs],
    }
