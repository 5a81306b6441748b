"""The workers' page and listing, the metrics, the health check and the log."""

import logging
import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from opverdict.fleet.protocol import WorkerStatus
from opverdict_app.cli.logs import LineFormatter
from opverdict_app.fleet.store import record_status
from opverdict_app.fleet.tables import workers
from opverdict_app.runs.lifecycle import claim_shard

ROOT = Path(__file__).parents[2]
AWKWARD = 'a"<b>\\'


@pytest.fixture
def waiting(history, database):
    """`cpu` is served. `cuda` has a faulty worker, a silent one and one that left. Its run's id."""
    cuda = {"name": "cuda", "slots": 1}
    reports = {
        "one": {"backends": [{"name": "cpu", "slots": 2}, {"name": AWKWARD, "slots": 1}]},
        "two": {
            "backends": [{"name": "cpu", "slots": 4}, {**cuda, "devices": ["0: <GPU>"], "fault": "no canary"}]
        },
        "silent": {"backends": [cuda]},
        "left": {"backends": [cuda], "is_leaving": True},
    }
    history.check(history.finished("cpu"))
    served, unserved = (history.start(backend, for_workers=True) for backend in ("cpu", "cuda"))
    history.check(served, unserved, conclusion=None)
    with database.write() as connection:
        for name, report in reports.items():
            record_status(connection, WorkerStatus(id=name, host=name, version="1", **report))
        connection.execute(
            update(workers).where(workers.c.id == "silent").values(last_seen=workers.c.last_seen - 31)
        )
        claim_shard(connection, served, "one")
    history.age()
    return unserved


def test_the_listing_and_the_page_name_the_run_that_nobody_serves(client, waiting):
    fleet = client.get("/api/v1/workers").json()
    assert [worker["id"] for worker in fleet["workers"]] == ["one", "two"]
    figures = ("workers", "slots", "shards_running", "shards_waiting")
    assert {queue["backend"]: [queue[name] for name in figures] for queue in fleet["queues"]} == {
        AWKWARD: [1, 1, 0, 0],
        "cpu": [2, 6, 1, 5],
        "cuda": [0, 0, 0, 6],
    }
    assert [run["id"] for run in fleet["unserved_runs"]] == [waiting]
    page = client.get("/workers").text
    for text in ("No worker serves cuda.", f'href="/runs/{waiting}"', "0: &lt;GPU&gt;", "no canary"):
        assert text in page
    assert AWKWARD not in page
    linked = set(re.findall(r'href="(/backend\?[^"]*)"', page))
    assert [client.get(each).status_code for each in linked] == [200] * 3


def test_metrics_give_the_same_figures_and_are_all_documented(client, waiting):
    families = list(text_string_to_metric_families(client.get("/metrics").text))
    found = {
        (sample.name.removeprefix("opverdict_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }
    expected = {
        ("workers",): 2,
        ("slots", "cpu"): 6,
        ("slots", AWKWARD): 1,
        ("faulty_workers", "cuda"): 1,
        ("shards_running", "cpu"): 1,
        ("shards_waiting", "cpu"): 5,
        ("unserved_runs", "cpu"): 0,
        ("unserved_runs", "cuda"): 1,
        ("oldest_wait_seconds", "cuda"): pytest.approx(400 * 86_400, rel=0.001),
        ("checks", "success", "finished"): 1,
        ("runs", "cpu", "finished"): 1,
    }
    assert {key: found[key] for key in expected} == expected
    documented = re.findall(r"`(opverdict_\w+)`", (ROOT / "docs/deployment.md").read_text())
    assert {family.name for family in families} == set(documented)


def test_an_empty_service_has_its_pages_and_metrics(client):
    assert "No workers" in client.get("/workers").text
    assert "No checks yet" in client.get("/checks").text
    assert "opverdict_workers 0.0" in client.get("/metrics").text


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_health_follows_the_database(client, postgres):
    postgres.stop()
    try:
        assert [client.get(path).status_code for path in ("/healthz", "/metrics")] == [503, 503]
    finally:
        postgres.start()
    assert client.get("/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize(
    ("message", "logged"),
    [
        ("branch a\n2026 ERROR b", r"branch a\n2026 ERROR b"),
        ("at redis://:secret@host:1/0", "at redis://:***@host:1/0"),
        ("sent Bearer opv_secret", "sent Bearer ***"),
        ("at http://host:1/a@b", "at http://host:1/a@b"),
    ],
)
def test_an_event_is_one_line_without_secrets(message, logged):
    record = logging.makeLogRecord({"msg": message, "levelname": "INFO", "created": 0, "msecs": 0})
    assert LineFormatter().format(record) == f"1970-01-01T00:00:00.000Z INFO    {logged}"
