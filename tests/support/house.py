"""The web app in this process, with a token of each scope."""

import re
from contextlib import closing, contextmanager

from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from opverdict_app.access.links import invitation
from opverdict_app.access.store import create_token, find_token, revoke_token
from opverdict_app.base.config import Config, ServiceOptions
from opverdict_app.base.schema import open_database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings, sqlite_url
from opverdict_app.server.app import create_app

SCOPES = ("read", "trigger", "worker", "admin")
CHECK = {"project": "ort", "commit": "abc123", "backends": ["cpu"], "suites": ["onnx"]}


class House:
    def __init__(self, service, on_loopback, scopes):
        self.service, self.database = service, service.database
        self.app = create_app(service, listens_on_loopback=on_loopback)
        self.client = TestClient(
            self.app, base_url="http://localhost", follow_redirects=False, raise_server_exceptions=False
        )
        self.tokens = {scope: self.token(scope) for scope in scopes}

    def token(self, scope):
        with self.database.write() as connection:
            return create_token(connection, scope, scope)

    def link(self):
        return invitation(self.database, "http://localhost").split()[-1]

    def revoke(self, secret):
        with self.database.write() as connection:
            revoke_token(connection, find_token(connection, secret).id)

    def bearer(self, scope_or_secret):
        return {"Authorization": f"Bearer {self.tokens.get(scope_or_secret, scope_or_secret)}"}

    def session(self, scope_or_secret):
        """The headers of a browser that has signed in."""
        token = self.tokens.get(scope_or_secret, scope_or_secret)
        answer = self.client.post("/sign-in", data={"token": token})
        self.client.cookies.clear()
        return {"Cookie": answer.headers["set-cookie"].partition(";")[0]}

    def csrf(self, session):
        return re.search(r'name="csrf" value="(\w+)"', self.client.get("/runs", headers=session).text)[1]

    def new_check(self):
        return self.client.post("/api/v1/checks", json=CHECK, headers=self.bearer("trigger")).json()["id"]

    def routes(self):
        """Every method and route that the app has."""
        found = iter_route_contexts(self.app.routes)
        return [(method, route) for route in found for method in sorted(route.methods or ["GET"])]


def address(route, **values):
    def value(match):
        return values.get(match[1], "0" * 64 if match[1] == "digest" else "1")

    return re.sub(r"{(\w+)[^}]*}", value, route.path)


@contextmanager
def open_house(home, database_url=None, *, on_loopback=False, scopes=SCOPES, **options):
    url = database_url or sqlite_url(home)
    with closing(open_database(url)) as database:
        config = Config(
            service=ServiceOptions(**{"max_failed_sign_ins": 10**6, "max_writes": 10**6, **options})
        )
        house = House(Service(Settings(home, url), config, database), on_loopback, scopes)
        with house.client:
            yield house
