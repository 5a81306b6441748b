import pytest

from gate.pages.story import Story
from support.house import open_house


@pytest.fixture
def house(database_url, tmp_path):
    with open_house(tmp_path, database_url, public=True) as house:
        yield house


@pytest.fixture
def story(house):
    return Story(house)
