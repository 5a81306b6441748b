"""The backends and suites that the service knows of through its database."""

from sqlalchemy import Connection, select

from opverdict_app.store.tables.fleet import pushed_suites, workers
from opverdict_app.store.tables.results import packs


def reported_backends(connection: Connection) -> dict[str, bool]:
    """Each backend that a worker has served, and whether the latest to report allows builds."""
    statuses = connection.scalars(select(workers.c.status).order_by(workers.c.last_seen))
    return {backend["name"]: backend["allow_builds"] for status in statuses for backend in status["backends"]}


def pushed_digests(connection: Connection) -> dict[str, str]:
    """The pack of each pushed suite."""
    query = select(pushed_suites.c.name, packs.c.digest).join_from(pushed_suites, packs)
    return {row.name: row.digest for row in connection.execute(query)}
