"""Which wheels, packs and models a limited token may use: those that its projects have sent or tested.

A digest proves nothing, since logs and pages show it. To any other file, the answer is as if it were absent.
"""

from datetime import UTC, datetime

from sqlalchemy import delete, exists, or_, select

from opverdict_app.base.database import Database, insert_missing
from opverdict_app.base.projects import limited_to, own_projects
from opverdict_app.checks.store import pushed_digests
from opverdict_app.checks.tables import checks, known_builds, pushed_suites, uploads
from opverdict_app.runs.tables import packs, runs


def record_upload(database: Database, digest: str, owner: str | None) -> None:
    """Call once the content has been received and verified."""
    if owner is not None:
        with database.write() as connection:
            key = {"digest": digest, "project": owner}
            connection.execute(delete(uploads).filter_by(**key))
            insert_missing(connection, uploads, [{**key, "created_at": datetime.now(UTC)}])


def withheld_suites(database: Database) -> set[str]:
    """Those that have no project. One may bear a built-in name, and would be planned in that one's place."""
    if own_projects() is None:
        return set()
    with limited_to(None), database.glance() as connection:
        return set(pushed_digests(connection))


def is_own(database: Database, digest: str) -> bool:
    if own_projects() is None:
        return True
    ways = (
        exists().where(uploads.c.digest == digest),
        *(
            exists().where(each.c.pack_id == packs.c.id, packs.c.digest == digest)
            for each in (pushed_suites, runs)
        ),
        *(
            exists().where(each.c.build["wheels"].as_string().contains(f'"{digest}"', autoescape=True))
            for each in (known_builds, checks)
        ),
    )
    with database.glance() as connection:
        return bool(connection.scalar(select(or_(*ways))))
