"""Follows links from the matrix, and writes each page that the copy should have."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fastapi import HTTPException
from fastapi.testclient import TestClient
from sqlalchemy import Connection

from opverdict.core.errors import OpverdictError
from opverdict.core.result import FAILURES
from opverdict_app.config import Config
from opverdict_app.rules.records import Run
from opverdict_app.services.service import Service
from opverdict_app.store.packs import cases_of
from opverdict_app.store.results import outcomes_of
from opverdict_app.web.app import create_app
from opverdict_app.web.lookups import choose_columns
from opverdict_app.web.parameters import MAX_COLUMNS
from opverdict_app.web.publishing.addresses import Addresses
from opverdict_app.web.publishing.folders import replacing
from opverdict_app.web.publishing.rewriting import rewrite


class Published(NamedTuple):
    pages: int
    cases: int  # failures with a page
    failures: int


def publish(service: Service, folder: Path, suite: str, ids: Sequence[int], most_cases: int) -> Published:
    with service.database.read() as connection:
        runs = _choose_runs(connection, suite, ids)
        failures = _failures(connection, runs)
    addresses = Addresses([run.id for run in runs], failures[:most_cases])
    footer = f"A static copy, made by opverdict on {datetime.now(UTC):%Y-%m-%d}. Long lists are cut short."
    # Whoever can run the command can read the database, whatever the service asks of its callers.
    own = dataclasses.replace(service, config=dataclasses.replace(service.config, service=Config().service))
    app = create_app(own, listens_on_loopback=True)
    app.state.published_runs = frozenset(run.id for run in runs)
    client = TestClient(app, base_url="http://localhost", headers={"Accept-Encoding": "identity"})
    with replacing(folder) as draft, client:
        while addresses.queue:
            wanted = addresses.queue.popleft()
            response = client.get(wanted.address)
            if response.status_code != 200:
                raise OpverdictError(f"the page {wanted.address} answered {response.status_code}")
            content = response.content
            if wanted.file.endswith(".html"):
                content = rewrite(response.text, partial(addresses.locate, origin=wanted), footer).encode()
            (draft / wanted.file).write_bytes(content)
    pages = sum(file.endswith(".html") for file in addresses.files.values())
    return Published(pages, addresses.kinds["case"], len(failures))


def _choose_runs(connection: Connection, suite: str, ids: Sequence[int]) -> list[Run]:
    try:
        runs = choose_columns(connection, suite, ids).runs
    except HTTPException as error:
        raise OpverdictError(error.detail) from error
    if not runs:
        raise OpverdictError("there is no whole run to show; make one, or name runs with --run")
    if len(runs) > MAX_COLUMNS:
        raise OpverdictError(f"a report shows up to {MAX_COLUMNS} runs; name them with --run")
    return runs


def _failures(connection: Connection, runs: Sequence[Run]) -> list[tuple[int, str]]:
    """Each red cell has its first before any has its second."""
    ranked = []
    for run in runs:
        cases = cases_of(connection, run.pack_digest)
        seen: Counter[object] = Counter()
        for at, outcome in sorted(outcomes_of(connection, run.id).items()):
            if outcome in FAILURES and not (case := cases[at]).disputed:
                seen[case.subjects, case.expanded] += 1
                ranked.append(
                    (case.expanded, seen[case.subjects, case.expanded], len(seen), run.id, case.name)
                )
    return [(run_id, name) for *_, run_id, name in sorted(ranked)]
