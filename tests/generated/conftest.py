import pytest

from opverdict.suites.catalog import recipe_for
from opverdict.suites.shelf import Shelf


@pytest.fixture(scope="session")
def shelf(new_cli):
    """The one that all tests' commands share."""
    return Shelf(new_cli().home)


@pytest.fixture(scope="session")
def official(shelf):
    return shelf.build(recipe_for("onnx"))
