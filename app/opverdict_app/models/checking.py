"""Judges a model's inventory by the stored results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlalchemy import Connection

from opverdict.core.result import FAILURES, Outcome, as_delivered
from opverdict.suites.pack_cache import PackCache
from opverdict_app.models.case_data import data_of
from opverdict_app.models.rules.cautions import cautions_on, size_cautions
from opverdict_app.models.rules.check import BackendRuns, BackendVerdict, ModelCheck, sort_runs
from opverdict_app.models.rules.inventory import Inventory, Usage
from opverdict_app.models.rules.verdict import NOT_RUN, Caution, Measured, NodeVerdict, judge
from opverdict_app.models.signature_store import newest_signature_runs, runs_with_cases
from opverdict_app.runs.focus import Focus
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.results import indexed_runs, results_of
from opverdict_app.runs.rules.run import Run, RunState, column_order
from opverdict_app.runs.store import default_columns, narrowed_runs

_NARROWED_SUITES = ("generated", "contrib", "ml", "onnx")
_MAY_FAIL = FAILURES | {Outcome.FALLBACK}  # whose answer may be wrong
_NARROWED_RUNS = 120  # the newest, over all backends


def speaking_runs(
    connection: Connection, focus: Focus, environments: Mapping[str, Mapping[str, str]] | None = None
) -> dict[str, BackendRuns]:
    """By backend: its default run of every suite, and its narrowed runs. `environments` are today's."""
    found: defaultdict[str, list[Run]] = defaultdict(list)
    runs = default_columns(connection, focus)
    if not focus.is_named:
        runs += narrowed_runs(connection, _NARROWED_SUITES, _NARROWED_RUNS) + newest_signature_runs(
            connection
        )
    for run in sorted(runs, key=lambda run: (column_order(run)[:2], run.backend)):
        found[run.backend].append(run)
    today = environments or {}
    return {name: sort_runs(found[name], today.get(name)) for name in [*found, *today]}


def check_model(
    connection: Connection, home: Path, inventory: Inventory, runs: Mapping[str, BackendRuns]
) -> ModelCheck:
    newest = newest_signature_runs(connection)
    return ModelCheck(
        inventory, [_on_backend(connection, home, inventory, *each, newest) for each in runs.items()]
    )


def _on_backend(
    connection: Connection,
    home: Path,
    inventory: Inventory,
    backend: str,
    today: BackendRuns,
    newest: Sequence[Run],
) -> BackendVerdict:
    missing = {each.case for row in inventory.rows for each in row.signatures if each.case}
    measured: dict[str | None, Measured] = {}
    lost: dict[str | None, str] = {}
    used, candidates = [], runs_with_cases(connection, backend, missing)
    candidates = [each for each in candidates if today.reuses or each[0].id in today.fresh]
    today = today.completed_by(
        run for run in [*newest, *(x for x, _ in candidates)] if run.backend == backend
    )
    for run, positions in candidates:
        recorded = {at: name for name, at in positions.items() if at is not None and name in missing}
        if outdated := today.why_outdated(run):
            lost = dict.fromkeys(recorded.values(), outdated) | lost
        elif recorded:
            used.append(run)
            infos = cases_of(connection, run.pack_digest)
            for at, result in results_of(connection, run.id, recorded, with_details=True).items():
                measured[recorded[at]] = Measured(run.id, infos[at], result)
            missing -= set(recorded.values())
    tried = [run for run, positions in candidates if any(positions.get(name, 0) is None for name in missing)]
    warnings = list(dict.fromkeys(lost[name] for name in sorted(missing) if name in lost))[:1]
    if tried and tried[0].state is RunState.BROKEN:
        warnings.append(f"Run {tried[0].id} is broken: {tried[0].reason}")
    cautions, cited = _suite_cautions(connection, home, inventory.rows, today.current)
    nodes = [
        NodeVerdict(
            usage,
            [judge(each, measured.get(each.case), lost.get(each.case, NOT_RUN)) for each in usage.signatures],
            [*size_cautions(usage), *own],
        )
        for usage, own in zip(inventory.rows, cautions, strict=True)
    ]
    awaited = [run for run in tried if run.is_active]
    reused = sum(each.run_id not in today.fresh for each in measured.values())
    return BackendVerdict(backend, nodes, [*used, *cited], warnings, awaited, reused)


def _suite_cautions(
    connection: Connection, home: Path, usages: Sequence[Usage], runs: Sequence[Run]
) -> tuple[list[list[Caution]], list[Run]]:
    """By usage, and the runs that they come from. A runtime computes folded nodes once, from known values."""
    newest: list[dict[tuple[str, str], tuple[int, int]]] = [{} for _ in usages]
    indexed = {each.run.id: each for each in indexed_runs(connection, runs)}
    for usage, found in zip(usages, newest, strict=True):
        for each in indexed.values() if not all(x.is_folded for x in usage.signatures) else ():
            for at in filter(each.outcome, usage.positions(each.index)):
                found.setdefault((each.run.suite, each.index.cases[at].name), (each.run.id, at))
        if not any(indexed[run_id].outcome(at) in _MAY_FAIL for run_id, at in found.values()):
            found.clear()
    wanted: defaultdict[int, set[int]] = defaultdict(set)
    for run_id, at in (place for found in newest for place in found.values()):
        wanted[run_id].add(at)
    cases = {}
    for run_id, positions in wanted.items():
        index, pack = indexed[run_id].index, PackCache(home).folder / indexed[run_id].run.pack_digest
        for at, result in results_of(connection, run_id, positions).items():
            cases[run_id, at] = (
                Measured(run_id, index.cases[at], as_delivered(result)),
                data_of(pack, index, at),
            )
    cautions = [
        cautions_on(usage, [cases[place] for place in found.values() if place in cases])
        for usage, found in zip(usages, newest, strict=True)
    ]
    return cautions, [indexed[run_id].run for run_id in wanted]
