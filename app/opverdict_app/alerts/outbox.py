"""Deliveries. One is written with the change that it tells of, and is done only once it has been taken."""

import dataclasses
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Update, case, exists, func, insert, select, update

from opverdict_app.alerts.tables import deliveries
from opverdict_app.base.database import MAX_ID, clock

State = Literal["pending", "delivered", "failed", "replaced"]
_c = deliveries.c
_IS_FAILING = _c.state.in_(("pending", "failed")) & _c.error.is_not(None)


@dataclass(frozen=True)
class Delivery:
    id: int
    uuid: str
    check_id: int
    alert_id: int | None
    label: str
    state: State
    attempts: int
    error: str | None


@dataclass(frozen=True)
class Waiting:
    id: int
    destination: str
    attempts: int
    is_due: bool


@dataclass(frozen=True)
class DeliveryAttempt:
    """A delivery, claimed for one attempt."""

    id: int
    uuid: str
    check_id: int
    label: str
    attempts: int
    payload: dict[str, Any]
    age: float  # seconds


_DELIVERIES = select(*(_c[field.name] for field in dataclasses.fields(Delivery)))


def enqueue(
    connection: Connection,
    check_id: int,
    destination: str,
    label: str,
    payload: Mapping[str, Any],
    *,
    alert_id: int | None = None,
    topic: str | None = None,
) -> None:
    """On a topic, the newest check has the last word, whichever ends first."""
    if topic:
        if connection.scalar(select(exists().where(_c.topic == topic, _c.check_id > check_id))):
            return
        stale = update(deliveries).where(_c.topic == topic, _c.state.in_(("pending", "failed")))
        connection.execute(stale.values(state="replaced"))
    row = {"check_id": check_id, "alert_id": alert_id, "destination": destination, "label": label}
    row |= {"uuid": str(uuid.uuid4()), "topic": topic, "state": "pending", "attempts": 0}
    now = clock(connection)
    connection.execute(insert(deliveries).values(**row, payload=dict(payload), queued_at=now, due_at=now))


def waiting(connection: Connection) -> list[Waiting]:
    """The oldest first, but for destinations that some process is sending to, or that asked for a pause."""
    now = clock(connection)
    busy = select(_c.destination).where(_c.held_until > now).correlate(None)
    query = select(_c.id, _c.destination, _c.attempts, _c.due_at <= now).order_by(_c.id)
    rows = connection.execute(query.where(_c.state == "pending", _c.destination.not_in(busy)))
    return [Waiting(*row) for row in rows]


def claim(connection: Connection, seen: Waiting, lease: float) -> DeliveryAttempt | None:
    """None if it has been attempted or replaced since it was seen."""
    now = clock(connection)
    statement = _attempt(seen).where(_c.state == "pending")
    statement = statement.values(attempts=seen.attempts + 1, held_until=now + lease)
    fields = (_c.id, _c.uuid, _c.check_id, _c.label, _c.attempts, _c.payload, now - _c.queued_at)
    row = connection.execute(statement.returning(*fields)).first()
    return DeliveryAttempt(*row) if row else None


def renew(connection: Connection, attempt: DeliveryAttempt, lease: float) -> None:
    until = clock(connection) + lease
    connection.execute(_attempt(attempt).where(_c.held_until < until).values(held_until=until))


def settle(
    connection: Connection,
    attempt: DeliveryAttempt,
    state: State,
    error: str | None,
    pause: float = 0,
    hold: float = 0,
) -> None:
    """`pause` delays this delivery, and `hold` all that go to its destination."""
    connection.execute(_attempt(attempt).values(held_until=clock(connection) + hold if hold else None))
    statement = _attempt(attempt).where(_c.state == "pending")
    connection.execute(statement.values(state=state, error=error, due_at=clock(connection) + pause))


def retry(connection: Connection, delivery_id: int) -> bool:
    """False unless it is failing."""
    now = clock(connection)
    statement = update(deliveries).where(_c.id == delivery_id, _IS_FAILING)
    held = case((_c.due_at > now, None), else_=_c.held_until)  # a pause ends, but not an attempt's lease
    statement = statement.values(state="pending", queued_at=now, due_at=now, held_until=held)
    return connection.execute(statement).rowcount == 1


def get_delivery(connection: Connection, delivery_id: int) -> Delivery | None:
    if not 0 < delivery_id <= MAX_ID:
        return None
    row = connection.execute(_DELIVERIES.where(_c.id == delivery_id)).first()
    return Delivery(*row) if row else None


def deliveries_of(connection: Connection, alert_ids: Collection[int]) -> dict[int, list[Delivery]]:
    found: dict[int, list[Delivery]] = {alert_id: [] for alert_id in alert_ids}
    for row in connection.execute(_DELIVERIES.where(_c.alert_id.in_(alert_ids)).order_by(_c.id)):
        found[row.alert_id].append(Delivery(*row))
    return found


def failing(connection: Connection, *, limit: int, offset: int = 0) -> list[Delivery]:
    """Given up, or still being tried. The newest first."""
    query = _DELIVERIES.where(_IS_FAILING).order_by(_c.id.desc()).limit(limit).offset(offset)
    return [Delivery(*row) for row in connection.execute(query)]


def count_failing(connection: Connection) -> dict[str, int]:
    """By state."""
    rows = connection.execute(select(_c.state, func.count()).where(_IS_FAILING).group_by(_c.state))
    return {"pending": 0, "failed": 0} | {row[0]: row[1] for row in rows}


def _attempt(delivery: Waiting | DeliveryAttempt) -> Update:
    return update(deliveries).where(_c.id == delivery.id, _c.attempts == delivery.attempts)
