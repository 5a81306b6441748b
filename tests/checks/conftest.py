from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from checks.things import CASES, Repository
from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.base.config import Config, ServiceOptions
from opverdict_app.base.schema import open_database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings, sqlite_url
from opverdict_app.server.app import create_app
from support.command import clean_environment
from support.faults import faulty_section


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    """These tests may themselves run in a CI job, or in a git hook."""
    for name in clean_environment():
        if name.startswith(("GITHUB_", "GITLAB_", "CI", "GIT_", "TF_BUILD", "BUILDKITE", "JENKINS_")):
            monkeypatch.delenv(name)


@pytest.fixture
def repository(cli):
    return Repository(cli.cwd)


@pytest.fixture
def service(database_url, tmp_path):
    """Without jobs, so checks stay queued."""
    config = Config(service=ServiceOptions(max_queued_checks=3, max_upload_mb=1))
    with closing(open_database(database_url)) as database:
        yield Service(Settings(tmp_path, database_url), config, database)


def _token(database):
    with database.write() as connection:
        return create_token(connection, "ci", Scope.TRIGGER)


@pytest.fixture
def api(service):
    headers = {"Authorization": f"Bearer {_token(service.database)}"}
    app = create_app(service, listens_on_loopback=True)
    with TestClient(app, base_url="http://localhost/api/v1", headers=headers) as client:
        yield client


@pytest.fixture(scope="session")
def server(new_cli):
    """`opverdict serve`, executing checks itself. `server.env` holds a CI job's settings."""
    with new_cli() as cli:
        cli.unshare("packs")
        (cli.cwd / "tiny.py").write_text(CASES)
        cli.configure(
            '[suites.tiny]\npath = "tiny.py"\n'
            + faulty_section({"case": "hang"}, cli.folder, "stuck")
            + '[backends.gone]\nadapter = "reference"\npython = "/nowhere/python"\n'
            + '[backends.nightly]\nadapter = "onnx-backend"\nmodule = "mine"\nallow_builds = true\n'
        )
        with closing(open_database(sqlite_url(cli.home))) as database:
            token = _token(database)
        cli.env = {"OPVERDICT_URL": cli.listen(), "OPVERDICT_TOKEN": token}
        yield cli


@pytest.fixture
def job(cli, server):
    """The command on another machine, which shares nothing with the service."""
    cli.unshare("packs")
    cli.env |= server.env
    yield cli
    print(server.logs())  # shown when the test fails
