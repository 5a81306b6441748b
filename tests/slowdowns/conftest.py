from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from opverdict.backends.definition import Backend
from opverdict_app.config import Config
from opverdict_app.rules.access import Scope
from opverdict_app.services.service import Service
from opverdict_app.settings import Settings, sqlite_url
from opverdict_app.store.schema import open_database
from opverdict_app.store.tokens import create_token
from opverdict_app.web.app import create_app
from slowdowns.paced import PacedProject


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("slowdowns")


@pytest.fixture(scope="module")
def served(request, home, tmp_path_factory):
    if getattr(request, "param", "sqlite") == "sqlite":
        url = sqlite_url(tmp_path_factory.mktemp("database"))
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.create_database())
    config = Config(backends={"toy": Backend("toy", "onnx-backend", allow_builds=True)})
    with closing(open_database(url)) as database:
        with database.write() as connection:
            headers = {"Authorization": f"Bearer {create_token(connection, 'ci', Scope.TRIGGER)}"}
        service = Service(Settings(home, url), config, database)
        app = create_app(service, listens_on_loopback=True)
        with TestClient(app, base_url="http://localhost/api/v1", headers=headers) as api:
            yield service, api


@pytest.fixture
def project(served, request, caplog):
    """With the suite `tiny`, of the cases a and b, which take 10 ms, and c, which takes 10 µs."""
    project = PacedProject(request.node.name, *served)
    project.use_cases(a=1, b=2, c=3)
    yield project
    assert not [record for record in caplog.get_records("call") if record.exc_info]
