from contextlib import ExitStack, closing

import pytest

from alerts.office import open_office
from opverdict_app.base.settings import sqlite_url
from support.receivers import Receiver


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def receiver(stack):
    """Makes one that is listening."""
    return lambda kind=Receiver, **options: stack.enter_context(closing(kind(**options))).start()


@pytest.fixture
def office(stack, tmp_path):
    """Makes a service from the text of its configuration."""
    return lambda text, url=None: stack.enter_context(
        open_office(tmp_path, text, url or sqlite_url(tmp_path))
    )
