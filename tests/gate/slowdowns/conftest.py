import pytest

from gate.slowdowns.timed_project import TimedProject
from opverdict.backends.definition import Backend
from opverdict_app.base.config import Config
from opverdict_app.base.settings import sqlite_url
from support.apps import service_and_api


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
    with service_and_api(home, url, config) as both:
        yield both


@pytest.fixture
def project(served, request, caplog):
    """With the suite `tiny`, of the cases a and b, which take 10 ms, and c, which takes 10 µs."""
    project = TimedProject(request.node.name, *served)
    project.use_cases(a=1, b=2, c=3)
    yield project
    assert not [record for record in caplog.get_records("call") if record.exc_info]
