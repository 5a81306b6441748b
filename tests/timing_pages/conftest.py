import pytest

from timing_pages.clocked import Clocked
from web.conftest import client, database  # noqa: F401


@pytest.fixture
def clocked(database):  # noqa: F811
    return Clocked(database)
