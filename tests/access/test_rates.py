import time
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from opverdict.fleet.http import ServiceClient, ServiceError
from opverdict_app.access import rates
from opverdict_app.cli import remote
from support.house import CHECK, open_house

BUILD = {"project": "p", "commit": "c", "packages": ["toy==1"]}


def test_failures_are_slowed_and_lock_out_nobody(tmp_path):
    with open_house(tmp_path, max_failed_sign_ins=2) as house:

        def failures(client):
            return [
                client.get("/api/v1/runs", headers=house.bearer("opv_1")),
                client.post("/sign-in", data={"token": "opv_1"}),
            ]

        assert [each.status_code for each in failures(house.client)] == [401, 401]
        for answer in failures(house.client):
            assert (answer.status_code, "unknown or has been revoked" in answer.text) == (429, True)
            assert 1 <= int(answer.headers["retry-after"]) <= 60

        assert house.new_check()
        for headers in (house.bearer("read"), house.session("read"), house.session(house.link())):
            assert house.client.get("/api/v1/runs", headers=headers).status_code == 200
        assert house.client.get("/api/v1/runs").status_code == 401
        elsewhere = [TestClient(house.app, client=(f"192.0.2.{n}", 1)) for n in range(3)]
        assert any(failures(client)[0].status_code == 401 for client in elsewhere)  # two may share a counter


def test_any_number_of_addresses_share_a_fixed_number_of_counters():
    requests = (SimpleNamespace(client=SimpleNamespace(host=f"2001:db8::{n:x}")) for n in range(20_000))

    assert 1000 < len(set(map(rates._place_of, requests))) <= 4096


def test_writes_are_limited_for_each_token_but_never_a_worker_s(tmp_path):
    with open_house(tmp_path, max_writes=2) as house:

        def write(scope):
            return house.client.post("/api/v1/builds", json=BUILD, headers=house.bearer(scope)).status_code

        assert [write("trigger") for _ in range(3)] == [201, 201, 429]
        assert house.client.get("/api/v1/runs", headers=house.bearer("trigger")).status_code == 200
        assert [write("admin") for _ in range(3)] == [201, 201, 429]
        status = {"id": "one", "host": "one", "version": "1", "backends": []}
        for scope in ("worker", "worker", "worker", "admin"):
            answer = house.client.put("/api/v1/worker/status", json=status, headers=house.bearer(scope))
            assert answer.status_code == 204


@pytest.mark.filterwarnings("ignore:You should not use the 'timeout'")
def test_a_command_waits_as_long_as_it_is_told_but_not_for_ever(tmp_path, monkeypatch, capsys):
    pauses, now = [], time.time
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=pauses.append))
    with (
        open_house(tmp_path, max_writes=1, max_queued_checks=2) as house,
        ServiceClient("http://localhost") as client,
    ):
        house.client.headers.update(house.bearer("trigger"))
        monkeypatch.setattr(client, "_client", house.client)

        def trigger():
            return remote.Remote(client).create_check("/checks", None, json=CHECK)["id"]

        with monkeypatch.context() as clock:
            clock.setattr(time, "time", lambda: now() + sum(pauses))
            assert [trigger(), trigger(), len(pauses)] == [1, 2, 1]
            assert f"waiting {pauses[0]} s" in capsys.readouterr().err
            with pytest.raises(ServiceError, match="checks are waiting already"):  # which names no time
                trigger()
        pauses.clear()
        with pytest.raises(ServiceError, match="writes in a minute"):  # on a clock that ignores the pauses
            trigger()
        assert 0 < sum(pauses) <= 600
        monkeypatch.undo()
