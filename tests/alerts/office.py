"""A service whose checks are concluded with given findings, and whose alerts are delivered on demand."""

import itertools
from contextlib import closing, contextmanager

from fastapi.testclient import TestClient
from sqlalchemy import update

from opverdict.fleet.requests import CheckRequest
from opverdict_app.access.rules import Scope
from opverdict_app.access.store import create_token
from opverdict_app.alerts.announcing import announce, announce_checks
from opverdict_app.alerts.delivery import DeliveryJob
from opverdict_app.alerts.tables import deliveries
from opverdict_app.base.config import load_config
from opverdict_app.base.schema import open_database
from opverdict_app.base.service import Service
from opverdict_app.base.settings import Settings
from opverdict_app.checks.rules.findings import Finding, Findings
from opverdict_app.checks.service import trigger
from opverdict_app.checks.store import end_check
from opverdict_app.server.app import create_app
from support.faults import wait_until

HOSTILE = "<!channel> <at>boss</at> @everyone `` [x](http://127.0.0.1/x) <b>$(id) ]]> =?utf-8?q?x?= 'é"


def finding(case="test_abs", backend="cpu", **fields):
    usual = {"suite": "onnx", "run": 2, "base_run": 1, "base": "pass", "head": "wrong", "attempts": 10}
    usual |= {"operators": ["Abs"], "message": "1 of 3 values differ"}
    return Finding(case=case, backend=backend, **usual | fields)


class Office:
    def __init__(self, service, api):
        self.service, self.api, self._numbers = service, api, itertools.count(1)
        self.delivery_job = DeliveryJob(service.config.alerts)

    def trigger(self, **fields):
        usual = {"project": "acme/rt", "commit": f"{next(self._numbers):040x}", "branch": "main"}
        return trigger(self.service, CheckRequest(**usual | {"backends": ["cpu", "reference"]} | fields))

    def conclude(self, check_id=None, **found):
        check_id, findings = check_id or self.trigger(), Findings(**found)
        with self.service.database.write() as connection:
            end_check(connection, check_id, findings.conclude(), findings=findings.model_dump(mode="json"))
            announce(self.service, connection, check_id)
        return check_id

    def deliver(self):
        """One round."""
        announce_checks(self.service)
        self.delivery_job(self.service)
        wait_until(lambda: not any(thread.is_alive() for thread in self.delivery_job._threads.values()))

    def pass_time(self, seconds):
        earlier = {name: deliveries.c[name] - seconds for name in ("queued_at", "due_at", "held_until")}
        with self.service.database.write() as connection:
            connection.execute(update(deliveries).values(earlier))

    def get(self, path):
        return self.api.get(f"/api/v1{path}").raise_for_status().json()


@contextmanager
def open_office(home, configuration, database_url):
    (path := home / "opverdict.toml").write_text(f'[service]\nurl = "http://localhost"\n{configuration}')
    settings = Settings(home, database_url, path)
    with closing(open_database(database_url)) as database:
        service = Service(settings, load_config(settings), database)
        with database.write() as connection:
            headers = {"Authorization": f"Bearer {create_token(connection, 'ci', Scope.TRIGGER)}"}
        with TestClient(create_app(service), base_url="http://localhost", headers=headers) as api:
            yield Office(service, api)
