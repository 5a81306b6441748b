"""What a worker's other cores do while one of them installs, fetches or measures."""

import queue
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.fleet.client import RestCoordinator
from opverdict.fleet.drains import Drains
from opverdict.fleet.protocol import Offer
from opverdict.fleet.time_slice import TimeSlice
from opverdict.fleet.turns import TimedTurns
from opverdict.fleet.worker import Worker
from opverdict.process.child import Stopped

HERE, ELSEWHERE = "a" * 64, "b" * 64


def offer(run_id, **fields):
    plain = {"pack": HERE, "build": {}, "options": {}, "environment": {}, "backend": "toy"}
    return Offer(run_id=run_id, **plain | fields)


@pytest.mark.parametrize(
    "slow", [{"build": {"packages": ["toy==2"]}}, {"pack": ELSEWHERE}, {"is_timed": True}], ids=str
)
def test_it_takes_one_core_and_leaves_the_rest_to_a_later_check(tmp_path, monkeypatch, slow):
    (tmp_path / "packs" / HERE).mkdir(parents=True)
    offers, begun, stopping = [offer(1, priority="high", **slow), offer(2)], queue.Queue(), threading.Event()

    def work_until_the_end(piece):
        begun.put(piece.offer.run_id)
        return stopping.wait()

    monkeypatch.setattr(TimeSlice, "run", work_until_the_end)
    worker = Worker(SimpleNamespace(offers=lambda *_: offers), Environments(tmp_path), 3, stopping=stopping)
    worker.add(Backend("toy", "onnx-backend"))
    worker.backends["toy"].environment = {"toy": "1"}
    with closing(Drains(worker)) as drains:
        drains.start(["toy"])
        try:
            assert sorted(begun.get(timeout=60) for _ in range(3)) == [1, 2, 2]
        finally:
            stopping.set()


def test_waiting_work_gets_the_host_for_as_long_as_a_timed_shard_had_it():
    turns, timed = TimedTurns(), offer(1, is_timed=True)
    for other in (offer(2), offer(2, is_timed=True, is_probe=True)):
        turns.begin(timed)
        turns.end(other, 99, 1)
        assert turns.allowed([timed], 99) == []
        turns.end(timed, 100, 10)
        assert turns.allowed([timed, other], 109) == [other]
        assert turns.allowed([timed], 109) == [timed]
        assert turns.allowed([timed, other], 110) == [timed, other]


def test_a_stop_ends_a_download_that_the_service_has_not_answered(tmp_path):
    stopping = threading.Event()
    with ThreadPoolExecutor() as threads, socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with closing(RestCoordinator(url, "token", tmp_path, stopping.is_set)) as service:
            fetches = [threads.submit(service.pack, ELSEWHERE) for _ in range(2)]
            with silent.accept()[0]:
                stopping.set()
                assert [type(each.exception(30)) for each in fetches] == [Stopped] * 2
