from contextlib import closing

import pytest

from opverdict_app.base.schema import open_database
from support.ledger import Ledger


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as database:
        yield database


@pytest.fixture
def ledger(database):
    return Ledger(database)
