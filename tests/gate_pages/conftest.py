import pytest

from access.house import open_house
from gate_pages.story import Story


@pytest.fixture
def house(database_url, tmp_path):
    with open_house(tmp_path, database_url, on_loopback=True) as house:
        yield house


@pytest.fixture
def story(house):
    return Story(house)
