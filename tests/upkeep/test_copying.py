"""`opverdict database copy`. tests/released has a whole service that is copied, read and built on."""

import math
import sqlite3
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import inspect, select

from opverdict.core.errors import OpverdictError
from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import Settings, sqlite_url
from opverdict_app.models.tables import comparisons
from opverdict_app.upkeep import copying
from opverdict_app.upkeep.copying import copy_database
from opverdict_app.upkeep.data_folder import claim_folder

ROW = "INSERT INTO comparisons VALUES (?, CAST(? AS TEXT), 'a\tb\\N', 'é😀', 1, '', ?, 0.1)"
PACK = "INSERT INTO packs (id, digest, case_count, built_with, problems) VALUES (1, 'd', ?, '{}', '[]')"


@pytest.fixture
def settings(tmp_path):
    open_database(sqlite_url(tmp_path)).close()
    return Settings(tmp_path, sqlite_url(tmp_path))


def change(settings, statement, *values):
    with closing(sqlite3.connect(settings.home / "opverdict.sqlite3", timeout=0)) as connection, connection:
        connection.execute(statement, values)


def test_what_only_sqlite_takes_is_carried_over_and_no_id_is_given_twice(settings, postgres_url):
    change(settings, ROW, 1, b"nul\0 \xff", r'{"NaN\"": [Infinity, -Infinity, NaN], "s": "\u0000 NaN\ud800"}')
    change(settings, ROW, 2, "plain", "5")
    change(settings, ROW, 9, "deleted", "{}")
    change(settings, "DELETE FROM comparisons WHERE id = 9")

    def write_meanwhile(_progress):
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            change(settings, "DELETE FROM comparisons")

    copied = copy_database(settings, postgres_url, write_meanwhile)

    assert copied.respelt == {"comparisons.model": 1, "comparisons.document": 1}
    with closing(open_database(postgres_url)) as target:
        with target.write() as connection:
            assert {*copied.rows, "alembic_version"} == set(inspect(connection).get_table_names())
            odd, plain = connection.execute(select(comparisons).order_by("id"))
            assert odd[:5] == (1, r"nul\x00 \xff", "a\tb\\N", "é😀", True)
            assert odd.document == {'NaN"': [math.inf, -math.inf, None], "s": "\0 NaN\ud800"}
            assert plain.document == 5
            new = {key: value for key, value in plain._asdict().items() if key != "id"}
            assert connection.execute(comparisons.insert(), new).inserted_primary_key == (10,)
        with pytest.raises(OpverdictError, match="belongs to the data folder"):
            claim_folder(target, settings.home / "other")
    with pytest.raises(OpverdictError, match="holds data, in its table comparisons"):
        copy_database(settings, postgres_url, print)


def test_a_copy_that_cannot_be_whole_leaves_the_target_empty(settings, postgres_url, monkeypatch):
    def refused(words):
        with pytest.raises(OpverdictError, match=words):
            copy_database(settings, postgres_url, print)
        with psycopg.connect(postgres_url) as connection:
            assert not connection.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall()

    with closing(open_database(settings.database_url)):  # idle, as a service mostly is
        refused("in use.*stop `opverdict serve`")
    change(settings, PACK, 2**31)
    refused(r"cannot hold 2147483648 in packs.case_count, in the row \{'id': 1\}")
    change(settings, "UPDATE packs SET case_count = 1")
    change(settings, "INSERT INTO pushed_suites (name, pack_id) VALUES ('orphan', 7)")
    refused("nothing was copied: .*pushed_suites")
    change(settings, "DELETE FROM pushed_suites")
    stored = copying._rows_stored
    monkeypatch.setattr(copying, "_rows_stored", lambda *of: (row[::-1] for row in stored(*of)))
    refused("reads back differently")


def test_a_target_that_was_only_started_is_taken_once_its_service_has_stopped(settings, postgres_url):
    with closing(open_database(postgres_url)) as target:
        claim_folder(target, settings.home / "trial")
        with pytest.raises(OpverdictError, match="running on the target"):
            copy_database(settings, postgres_url, print)
        with target.write() as connection:
            connection.exec_driver_sql("UPDATE data_folder SET served_at = 0")
        copy_database(settings, postgres_url, print)
        claim_folder(target, settings.home)


def test_a_wrong_url_or_source_is_named_without_the_password(settings, postgres):
    absent = postgres.url("absent")
    for url, words in {
        absent.replace("@", ":hunter2@"): '"absent" does not exist',
        f"{absent}?password=hunter2": '"absent" does not exist',
        absent.replace("@", ":a@hunter2@"): "%40",
        absent.replace("@", ":hunter2@").replace("postgresql", "mysql"): "must look like",
        "sqlite:///hunter2": "must look like",
    }.items():
        with pytest.raises(OpverdictError, match=words) as raised:
            copy_database(settings, url, print)
        assert "hunter2" not in str(raised.value)
    for source, words in (
        (absent, "PostgreSQL already"),
        (sqlite_url(settings.home / "no"), "no database at"),
    ):
        with pytest.raises(OpverdictError, match=words):
            copy_database(Settings(settings.home, source), absent, print)
