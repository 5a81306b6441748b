from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from operation.checked import CheckedHistory
from opverdict_app.config import Config
from opverdict_app.services.service import Service
from opverdict_app.settings import Settings
from opverdict_app.store.schema import open_database
from opverdict_app.web.app import create_app


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as database:
        yield database


@pytest.fixture
def history(database):
    return CheckedHistory(database)


@pytest.fixture
def client(database, database_url, tmp_path):
    app = create_app(Service(Settings(tmp_path, database_url), Config(), database), listens_on_loopback=True)
    with TestClient(app, base_url="http://localhost") as client:
        yield client
