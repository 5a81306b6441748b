"""The web application in the test's own process, without its jobs."""

from contextlib import closing, contextmanager

from fastapi.testclient import TestClient

from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.config import Config
from opverdict_app.base.schema import open_database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings
from opverdict_app.server.app import create_app


def visitor(home, url, database):
    """A client on loopback, without a token."""
    app = create_app(Service(Settings(home, url), Config(), database), listens_on_loopback=True)
    return TestClient(app, base_url="http://localhost")


@contextmanager
def service_and_api(home, url, config):
    """The client may trigger checks."""
    with closing(open_database(url)) as database:
        with database.write() as connection:
            headers = {"Authorization": f"Bearer {create_token(connection, 'ci', Scope.TRIGGER)}"}
        service = Service(Settings(home, url), config, database)
        app = create_app(service, listens_on_loopback=True)
        with TestClient(app, base_url="http://localhost/api/v1", headers=headers) as api:
            yield service, api
