from contextlib import closing

import pytest

from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from support.apps import visitor
from web.history import History


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as database:
        yield database


@pytest.fixture
def history(database):
    return History(database)


@pytest.fixture
def client(database, database_url, tmp_path):
    with visitor(tmp_path, database_url, database) as client:
        yield client


@pytest.fixture
def site(serve, tmp_path):
    """A real server's address, and the history that it shows."""
    with closing(open_database(sqlite_url(tmp_path))) as database:
        yield serve(tmp_path), History(database)
