"""What support tables and slices read in the place of results."""

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine

from opverdict_app.rules.marks import Group, MarkedRun, Place, marks_of
from opverdict_app.rules.records import Run, Verdict
from opverdict_app.store.overview import planned_positions
from opverdict_app.store.packs import index_of
from opverdict_app.store.results import outcomes_of, results_of

_CACHED_RUNS = 400  # per database, at a byte per case; the outcomes of a run that has ended never change
_cache: WeakKeyDictionary[Engine, dict[int, bytes]] = WeakKeyDictionary()
_changing = threading.Lock()


def marked_runs(connection: Connection, wanted: Sequence[Run]) -> list[MarkedRun]:
    """Reads a run's results once if it has ended, and each time while it is under way."""
    with _changing:
        cache = _cache.setdefault(connection.engine, {})
        known = {run.id: cache.pop(run.id) for run in wanted if run.id in cache}
        cache.update(known)  # the last to be used are the last to go
    planned = planned_positions(connection, [run for run in wanted if run.id not in known])
    marked = []
    for run in wanted:
        index = index_of(connection, run.pack_digest)
        if (marks := known.get(run.id)) is None:
            is_full = run.done == len(index.cases)  # then what did not pass tells the rest
            outcomes = outcomes_of(connection, run.id, with_passes=not is_full)
            marks = marks_of(len(index.cases), planned.get(run.id, ()), outcomes, rest_pass=is_full)
            if not run.is_active:
                _remember(cache, run.id, marks)
        marked.append(MarkedRun(run, index, marks))
    return marked


def _remember(cache: dict[int, bytes], run_id: int, marks: bytes) -> None:
    with _changing:
        cache[run_id] = marks
        if len(cache) > _CACHED_RUNS:
            del cache[next(iter(cache))]


def verdicts_at(
    connection: Connection, runs: Sequence[Run], operator: str, place: Place
) -> dict[str, list[tuple[Run, Verdict]]]:
    """By backend: the results so far of the single-node cases of one version and dtype, disputed ones too."""
    found: dict[str, list[tuple[Run, Verdict]]] = {run.backend: [] for run in runs}
    for run in runs:
        index = index_of(connection, run.pack_digest)
        group = index.groups.get(operator, {}).get(place) or Group.of()
        if positions := {*group.direct, *group.disputed}:
            results = results_of(connection, run.id, positions)
            found[run.backend] += [(run, Verdict(index.cases[at], result)) for at, result in results.items()]
    return found
