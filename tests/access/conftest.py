import pytest

from support.house import open_house


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """Listens beyond loopback, so reading needs a token."""
    with open_house(tmp_path_factory.mktemp("house")) as house:
        yield house
