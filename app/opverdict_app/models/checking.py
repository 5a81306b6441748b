"""Judges a model's inventory by the stored results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from opverdict_app.models.rules.check import (
    BackendRuns,
    BackendVerdict,
    ModelCheck,
    model_warnings,
    newest_opset,
    sort_runs,
)
from opverdict_app.models.rules.inventory import Inventory
from opverdict_app.models.rules.verdict import Measured, NodeAnswer, NodeVerdict, judge
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.results import indexed_runs, results_of
from opverdict_app.runs.rules.run import Run, column_order
from opverdict_app.runs.store import default_columns, narrowed_runs

SUITES = ("generated", "onnx")  # whose cases are run for a model
_NARROWED_RUNS = 120  # the newest, over all backends; older ones are made again when they are needed


def speaking_runs(
    connection: Connection, focus: Focus, environments: Mapping[str, Mapping[str, str]] | None = None
) -> dict[str, BackendRuns]:
    """By backend: its default run of every suite, and its narrowed runs. `environments` are today's."""
    found: defaultdict[str, list[Run]] = defaultdict(list)
    narrowed = [] if focus.is_named else narrowed_runs(connection, SUITES, _NARROWED_RUNS)
    runs = (*default_columns(connection, focus), *narrowed)
    for run in sorted(runs, key=lambda run: (column_order(run)[:2], run.backend)):
        found[run.backend].append(run)
    return {name: sort_runs(own, (environments or {}).get(name)) for name, own in found.items()}


def check_model(connection: Connection, inventory: Inventory, runs: Mapping[str, BackendRuns]) -> ModelCheck:
    return ModelCheck(inventory, [_on_backend(connection, inventory, *each) for each in runs.items()])


def _on_backend(connection: Connection, inventory: Inventory, name: str, runs: BackendRuns) -> BackendVerdict:
    indexed = indexed_runs(connection, runs.current)
    measured: list[dict[tuple[str, str], Measured]] = [{} for _ in inventory.usages]
    used = []
    for each in indexed:
        run, cases = each.run, each.index.cases
        wanted = [
            (found, at)
            for usage, found in zip(inventory.usages, measured, strict=True)
            for at in usage.positions(each.index)
            if each.outcome(at) and (run.suite, cases[at].name) not in found
        ]
        if wanted:
            used.append(run)
            results = results_of(connection, run.id, {at for _, at in wanted})
            for found, at in wanted:
                found[run.suite, cases[at].name] = Measured(run.id, cases[at], results[at])
    newest = newest_opset(indexed)
    nodes = [
        judge(usage, found.values(), newest) for usage, found in zip(inventory.usages, measured, strict=True)
    ]
    lost = _lost_results(connection, nodes, runs)
    nodes = [replace(node, reason=lost.get(at, node.reason)) for at, node in enumerate(nodes)]
    return BackendVerdict(
        name, used, nodes, model_warnings(inventory, newest), next(iter(lost.values()), None)
    )


def _lost_results(connection: Connection, nodes: Sequence[NodeVerdict], runs: BackendRuns) -> dict[int, str]:
    """By untested node that an outdated run has results for: why they do not count."""
    untested = {at: node.usage for at, node in enumerate(nodes) if node.answer is NodeAnswer.UNTESTED}
    lost: dict[int, str] = {}
    for indexed in indexed_runs(connection, runs.outdated if untested else ()):
        for at, usage in untested.items():
            if at not in lost and any(map(indexed.outcome, usage.positions(indexed.index))):
                lost[at] = runs.why_outdated(indexed.run)
    return lost
