"""What a search needs beside outcomes: messages and flaky marks."""

import json
import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from sqlalchemy import Connection, Engine, Text, cast, func, select

from opverdict_app.rules.marks import MarkedRun
from opverdict_app.rules.search_index import Messages
from opverdict_app.store.database import is_among
from opverdict_app.store.tables.results import results, runs, texts

_CACHED_BYTES = 32_000_000  # per database; the messages of a run that has ended never change
_cache: WeakKeyDictionary[Engine, dict[int, Messages]] = WeakKeyDictionary()
_changing = threading.Lock()


def messages_of(connection: Connection, wanted: Sequence[MarkedRun]) -> list[Messages]:
    """Reads a run's messages once if it has ended, and each time while it is under way."""
    with _changing:
        cache = _cache.setdefault(connection.engine, {})
        known = {marked.run.id: cache.get(marked.run.id) for marked in wanted}
    found = [known[marked.run.id] or _read(connection, marked) for marked in wanted]
    with _changing:
        for marked, messages in zip(wanted, found, strict=True):
            if not marked.run.is_active:
                cache.pop(marked.run.id, None)  # the last to be used are the last to go
                cache[marked.run.id] = messages
        while sum(messages.size for messages in cache.values()) > _CACHED_BYTES:
            del cache[next(iter(cache))]
    return found


def _read(connection: Connection, marked: MarkedRun) -> Messages:
    query = (
        select(results.c.message_id, func.aggregate_strings(cast(results.c.position, Text), ","))
        .where(results.c.run_id == marked.run.id, results.c.message_id.is_not(None))
        .group_by(results.c.message_id)
    )
    places = {text_id: json.loads(f"[{listed}]") for text_id, listed in connection.execute(query).all()}
    distinct = connection.execute(select(texts).where(is_among(connection, texts.c.id, places))).all()
    numbers = np.zeros(len(marked.marks), np.int32)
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


def backends_with_runs(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(runs.c.backend).distinct()))
