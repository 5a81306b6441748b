import pytest

from opverdict.suites.catalog import recipe_for
from opverdict.suites.pack_cache import PackCache


@pytest.fixture(scope="session")
def pack_cache(new_cli):
    """The one that all tests' commands share."""
    return PackCache(new_cli().home)


@pytest.fixture(scope="session")
def official(pack_cache):
    return pack_cache.build(recipe_for("onnx"))
