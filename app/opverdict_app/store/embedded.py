"""What the embedded worker asks in place of reading queues."""

from sqlalchemy import Connection, select

from opverdict_app.rules.records import ACTIVE
from opverdict_app.store.database import clock
from opverdict_app.store.tables.results import runs, shards


def backends_with_work(connection: Connection) -> list[str]:
    free = (shards.c.run_id == runs.c.id, ~shards.c.is_done, shards.c.lease_until < clock(connection))
    query = select(runs.c.backend).where(runs.c.state.in_(ACTIVE), runs.c.owner.is_(None), *free)
    return list(connection.scalars(query.distinct()))
