"""Gathers what the cards of backends show. A finished run's results are read once, and not for each page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine

from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.definition import Backend
from opverdict_app.explore.lookups import diff_of
from opverdict_app.explore.rules.standings import Change, Standing, best_first
from opverdict_app.explore.store import failures_of
from opverdict_app.runs.results import totals_of
from opverdict_app.runs.rules.causes import group_by_cause
from opverdict_app.runs.rules.run import Run, RunState
from opverdict_app.runs.rules.scores import cell_of
from opverdict_app.runs.store import get_run, predecessors

_MOST_KNOWN = 10_000  # runs, per database
_MOST_CHANGES = 10_000  # cases; a diff's cost grows with those that differ, as all do when a suite is edited


@dataclass
class _Known:
    """Not stored, since both follow today's rules, as the pages to which they lead do."""

    causes: dict[int, int] = field(default_factory=dict)
    changes: dict[tuple[int, int], Change] = field(default_factory=dict)


_cache: WeakKeyDictionary[Engine, _Known] = WeakKeyDictionary()


def description_of(name: str, configured: Mapping[str, Backend]) -> str:
    """Empty for a backend that only a worker defines."""
    known = {**BUILT_IN, **configured}
    backend = known.get(name) or known.get(name.partition("@")[0])
    return backend.description if backend else ""


def standings_of(
    connection: Connection, runs: Sequence[Run], configured: Mapping[str, Backend], *, is_brief: bool = False
) -> list[Standing]:
    """The best first. A brief call leaves the diffs beyond `_MOST_CHANGES` to later calls."""
    known = _cache.get(connection.engine)
    if known is None or len(known.causes) > _MOST_KNOWN:
        known = _cache[connection.engine] = _Known()
    finished = [run for run in runs if run.state is RunState.FINISHED]
    for at, failures in failures_of(connection, [r for r in finished if r.id not in known.causes]).items():
        known.causes[at] = len(group_by_cause(failures))
    before, read = predecessors(connection, [run for run in finished if run.is_whole]), 0
    for head in finished:
        pair = before.get(head.id, 0), head.id
        if is_brief and read >= _MOST_CHANGES:
            break
        if pair[0] and pair not in known.changes and (base := get_run(connection, pair[0])):
            known.changes[pair] = change = Change.of(base, diff_of(connection, base, head))
            read += sum(change.kinds.values())
    return [
        replace(
            each,
            description=description_of(each.run.backend, configured),
            causes=known.causes[each.run.id] if each.total else None,
            since=before.get(each.run.id),
            change=known.changes.get((before.get(each.run.id, 0), each.run.id)),
        )
        for each in _scored(connection, runs)
    ]


def ranked(connection: Connection, runs: Sequence[Run]) -> list[Run]:
    """In the order of their cards. It reads no results."""
    return [each.run for each in _scored(connection, runs)]


def _scored(connection: Connection, runs: Sequence[Run]) -> list[Standing]:
    finished = [run for run in runs if run.state is RunState.FINISHED]
    totals = {at: cell_of(tally, tally) for at, tally in totals_of(connection, finished).items()}
    return sorted((Standing(run, totals.get(run.id)) for run in runs), key=best_first)
