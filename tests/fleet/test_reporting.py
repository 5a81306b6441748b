"""Only a refused token makes a worker leave."""

import threading
from types import SimpleNamespace

from opverdict.fleet import serving
from opverdict.fleet.http import ServiceError


def test_a_worker_outlasts_errors_of_the_service_and_of_its_proxy(monkeypatch):
    monkeypatch.setattr(serving, "REPORT_SECONDS", 0)
    statuses, refusals = iter([500, 404, 429, 401]), []

    def report():
        raise ServiceError(next(statuses), "refused")

    worker = SimpleNamespace(stopping=threading.Event(), close_idle=lambda: None, report=report)
    serving._keep_reporting(worker, refusals, None)

    assert ([each.status for each in refusals], worker.stopping.is_set()) == ([401], True)
