from contextlib import closing

import pytest

from operation.checked import CheckedHistory
from opverdict_app.base.schema import open_database
from support.apps import visitor


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as database:
        yield database


@pytest.fixture
def history(database):
    return CheckedHistory(database)


@pytest.fixture
def client(database, database_url, tmp_path):
    with visitor(tmp_path, database_url, database) as client:
        yield client
