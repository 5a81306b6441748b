"""What searches, diffs and tables need beside outcomes: messages, flaky marks, errors, a cell's results."""

import json
import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Engine, Text, cast, func, or_, select

from opverdict.core.result import FAILURES, FEW_STEPS, Outcome, Result
from opverdict_app.base.database import is_among
from opverdict_app.explore.rules.search_index import Messages
from opverdict_app.runs.packs import index_of
from opverdict_app.runs.results import (
    results_of,
)
from opverdict_app.runs.rules.outcome_index import CaseGroup, IndexedRun, VersionDtype
from opverdict_app.runs.rules.run import Run, Verdict
from opverdict_app.runs.tables import OUTCOME_CODES, OUTCOMES, results, runs, texts

_CACHED_BYTES = 32_000_000  # per database; the messages of a run that has ended never change
_cache: WeakKeyDictionary[Engine, dict[int, Messages]] = WeakKeyDictionary()
_changing = threading.Lock()


def messages_of(connection: Connection, wanted: Sequence[IndexedRun]) -> list[Messages]:
    """Reads a run's messages once if it has ended, and each time while it is under way."""
    with _changing:
        cache = _cache.setdefault(connection.engine, {})
        known = {indexed.run.id: cache.get(indexed.run.id) for indexed in wanted}
    found = [known[indexed.run.id] or _read(connection, indexed) for indexed in wanted]
    with _changing:
        for indexed, messages in zip(wanted, found, strict=True):
            if not indexed.run.is_active:
                cache.pop(indexed.run.id, None)  # the last to be used are the last to go
                cache[indexed.run.id] = messages
        while sum(messages.size for messages in cache.values()) > _CACHED_BYTES:
            del cache[next(iter(cache))]
    return found


def _read(connection: Connection, indexed: IndexedRun) -> Messages:
    query = (
        select(results.c.message_id, func.aggregate_strings(cast(results.c.position, Text), ","))
        .where(results.c.run_id == indexed.run.id, results.c.message_id.is_not(None))
        .group_by(results.c.message_id)
    )
    places = {text_id: json.loads(f"[{listed}]") for text_id, listed in connection.execute(query).all()}
    distinct = connection.execute(select(texts).where(is_among(connection, texts.c.id, places))).all()
    numbers = np.zeros(len(indexed.codes), np.int32)
    for number, (text_id, _) in enumerate(distinct, 1):
        numbers[places[text_id]] = number
    return Messages(["", *(text.casefold() for _, text in distinct)], numbers)


def flaky_positions(connection: Connection, run_ids: Sequence[int]) -> list[list[int]]:
    """Never cached, since the gate marks results after their run has ended."""
    found: dict[int, list[int]] = {run_id: [] for run_id in run_ids}
    query = select(results.c.run_id, results.c.position).where(results.c.run_id.in_(run_ids), results.c.flaky)
    for run_id, position in connection.execute(query):
        found[run_id].append(position)
    return [found[run_id] for run_id in run_ids]


def large_errors(connection: Connection, run_ids: Sequence[int]) -> list[dict[int, float]]:
    """For each run, by position: the steps of passes and inexact results that are more than a few off."""
    found: dict[int, dict[int, float]] = {run_id: {} for run_id in run_ids}
    query = select(results.c.run_id, results.c.position, results.c.error_steps).where(
        results.c.run_id.in_(run_ids),
        results.c.error_steps > FEW_STEPS,
        results.c.outcome.in_([OUTCOME_CODES[Outcome.PASS], OUTCOME_CODES[Outcome.INEXACT]]),
    )
    for run_id, position, steps in connection.execute(query):
        found[run_id][position] = steps
    return [found[run_id] for run_id in run_ids]


def failures_of(connection: Connection, wanted: Sequence[Run]) -> dict[int, list[Verdict]]:
    """By run, in one query: the outcome and the message, and no more, of each failure."""
    found: dict[int, list[Verdict]] = {run.id: [] for run in wanted}
    if wanted:
        cases = {run.id: index_of(connection, run.pack_digest).cases for run in wanted}
        query = (
            select(results.c.run_id, results.c.position, results.c.outcome, texts.c.text)
            .outerjoin_from(results, texts, texts.c.id == results.c.message_id)
            .where(results.c.run_id.in_(found), results.c.outcome.in_([OUTCOME_CODES[o] for o in FAILURES]))
        )
        for run_id, at, code, message in connection.execute(query):
            found[run_id].append(Verdict(cases[run_id][at], Result(OUTCOMES[code], message or "")))
    return found


def error_sizes(
    connection: Connection, wanted: Sequence[IndexedRun], operator: str
) -> dict[int, dict[int, Result]]:
    """By run and position: the outcome and the error, and no more, of each case that has the operator."""
    found: dict[int, dict[int, Result]] = {indexed.run.id: {} for indexed in wanted}
    places = [
        (results.c.run_id == indexed.run.id) & is_among(connection, results.c.position, positions)
        for indexed in wanted
        if (positions := indexed.index.mentions.get(operator))
    ]
    if places:
        query = select(*results.c["run_id", "position", "outcome", "max_error", "error_share", "error_steps"])
        for run_id, at, code, error, share, steps in connection.execute(query.where(or_(*places))):
            found[run_id][at] = Result(OUTCOMES[code], max_error=error, error_share=share, error_steps=steps)
    return found


def backends_with_runs(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(runs.c.backend).distinct()))


def verdicts_at(
    connection: Connection, runs: Sequence[Run], operator: str, place: VersionDtype
) -> dict[str, list[tuple[Run, Verdict]]]:
    """By backend: the results so far of the single-node cases of one version and dtype, disputed ones too."""
    found: dict[str, list[tuple[Run, Verdict]]] = {run.backend: [] for run in runs}
    for run in runs:
        index = index_of(connection, run.pack_digest)
        group = index.groups.get(operator, {}).get(place) or CaseGroup.of()
        if positions := {at for kind in group for at in kind}:
            results = results_of(connection, run.id, positions)
            found[run.backend] += [(run, Verdict(index.cases[at], result)) for at, result in results.items()]
    return found
