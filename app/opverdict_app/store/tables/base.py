"""What all tables share."""

from datetime import UTC, datetime

from sqlalchemy import Dialect, Double, MetaData, TypeDecorator

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

MAX_ID = 2**31 - 1  # of an INTEGER column on PostgreSQL


class Moment(TypeDecorator[datetime]):
    """Seconds since 1970, which both databases compare and add to alike."""

    impl = Double
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> float | None:
        return None if value is None else value.timestamp()

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)
