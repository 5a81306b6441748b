"""Stored comparisons."""

from datetime import UTC, datetime

from pydantic import BaseModel
from sqlalchemy import Connection, delete, func, insert, select

from opverdict_app.base.database import MAX_ID
from opverdict_app.models.rules.comparison import Comparison
from opverdict_app.models.tables import comparisons


class StoredComparison(Comparison):
    id: int
    created_at: datetime


class ComparisonSummary(BaseModel):
    id: int
    model: str
    base: str
    head: str
    approved: bool
    reason: str
    created_at: datetime


def store_comparison(connection: Connection, comparison: Comparison) -> StoredComparison:
    now = datetime.now(UTC)
    row = insert(comparisons).values(
        model=comparison.model,
        base=comparison.base.backend,
        head=comparison.head.backend,
        approved=comparison.approved,
        reason=comparison.reason,
        document=comparison.model_dump(mode="json"),
        created_at=now,
    )
    number = connection.execute(row.returning(comparisons.c.id)).scalar_one()
    return StoredComparison(**vars(comparison), id=number, created_at=now)


def get_comparison(connection: Connection, number: int) -> StoredComparison | None:
    if not 0 < number <= MAX_ID:
        return None
    row = connection.execute(select(comparisons).filter_by(id=number)).first()
    return StoredComparison(**row.document, id=row.id, created_at=row.created_at) if row else None


def count_comparisons(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(comparisons)).scalar_one()


def list_comparisons(connection: Connection, limit: int, offset: int = 0) -> list[ComparisonSummary]:
    """The newest first."""
    query = select(*comparisons.c[tuple(ComparisonSummary.model_fields)]).order_by(comparisons.c.id.desc())
    return [
        ComparisonSummary(**row) for row in connection.execute(query.limit(limit).offset(offset)).mappings()
    ]


def old_comparisons(connection: Connection, cutoff: datetime) -> list[int]:
    query = select(comparisons.c.id).where(comparisons.c.created_at < cutoff)
    return list(connection.scalars(query.order_by(comparisons.c.id)))


def delete_comparison(connection: Connection, number: int) -> None:
    connection.execute(delete(comparisons).filter_by(id=number))
