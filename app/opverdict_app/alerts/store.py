"""Storing and listing alerts."""

import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, func, insert, select

from opverdict_app.alerts.rules.schema import Notice
from opverdict_app.alerts.tables import alerts
from opverdict_app.checks.tables import checks


@dataclass(frozen=True)
class Alert:
    id: int
    uuid: str
    notice: Notice
    created_at: datetime


def insert_alert(connection: Connection, notice: Notice) -> int:
    statement = insert(alerts).values(
        uuid=str(uuid.uuid4()),
        check_id=notice.check,
        notice=notice.model_dump(mode="json"),
        created_at=datetime.now(UTC),
    )
    alert_id: int = connection.execute(statement.returning(alerts.c.id)).scalar_one()
    return alert_id


def list_alerts(connection: Connection, *, limit: int, offset: int = 0, **filters: str) -> list[Alert]:
    """The newest first. Filters are `project` and `branch`."""
    query = select(alerts).join(checks).where(*_matching(filters)).order_by(alerts.c.id.desc())
    rows = connection.execute(query.limit(limit).offset(offset))
    return [Alert(row.id, row.uuid, Notice.model_validate(row.notice), row.created_at) for row in rows]


def count_alerts(connection: Connection, **filters: str) -> int:
    query = select(func.count()).select_from(alerts.join(checks)).where(*_matching(filters))
    return connection.execute(query).scalar_one()


def _matching(filters: dict[str, str]) -> list[ColumnElement[bool]]:
    return [checks.c[name] == value for name, value in filters.items() if value]
