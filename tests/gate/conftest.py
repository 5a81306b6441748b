import pytest

from gate.scripted import Project
from opverdict.backends.definition import Backend
from opverdict_app.base.config import Config, ProjectOptions
from opverdict_app.base.settings import sqlite_url
from support.apps import service_and_api


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("gate")


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def served(request, home, tmp_path_factory):
    if request.param == "sqlite":
        url = sqlite_url(tmp_path_factory.mktemp("database"))
    else:
        postgres = request.getfixturevalue("postgres")
        url = postgres.url(postgres.create_database())
    config = Config(
        backends={name: Backend(name, "onnx-backend", allow_builds=True) for name in ("toy", "absent")},
        projects={"strict": ProjectOptions(fail_on_new=True)},
    )
    with service_and_api(home, url, config) as both:
        yield both


@pytest.fixture
def project(served, request, caplog):
    """With the suite `tiny`, of the cases a, b and c."""
    project = Project(request.node.name, *served)
    project.use_cases(a=1, b=2, c=3)
    yield project
    assert not [record for record in caplog.get_records("call") if record.exc_info]
