from web.conftest import client, database, history  # noqa: F401
