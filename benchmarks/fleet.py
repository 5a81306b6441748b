"""Measures the service with real PostgreSQL, Redis and worker processes, all on this host.

Name the parts to run, or none for all:

recovery  After each fault in the middle of a run, with the default lease: the seconds from the fault's end
          until that run, and then a fresh one, have concluded. Work has resumed by then at the latest.
overhead  Trigger to conclusion of `onnx` on `cpu`, on two idle workers that share the cores, beside
          `opverdict run onnx -e cpu` as a whole process, in turns.
ingest    Results per second through the worker routes, offers and claims included. Simulated workers, which
          share the cores, send what a real one gave for `generated`.
crowd     50 simulated workers, which also hand shards back and deliver late or twice.
"""

import math
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psutil
from measuring import OPVERDICT, scratch_environment, timed

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))

from opverdict.backends.host import available_cores
from opverdict.core.result import Result
from opverdict_app.base.database import Database
from opverdict_app.runs.results import results_of
from support.command import Cli
from support.crowd import lost_and_doubled, queue_runs, work_in_a_crowd
from support.drills import Gate
from support.fleet import Fleet, running_fleet
from support.postgres import Postgres
from support.redis import Redis

OUTAGE_SECONDS = 18  # longer than the lease
ROUNDS = 3
INGEST_RUNS, INGEST_CLIENTS = 10, 4
CROWD_RUNS, CROWD = 10, 50
TARGET_SECONDS, TARGET_RATIO, TARGET_RATE = 30, 1.5, 15_000


@contextmanager
def scratch_fleet() -> Iterator[tuple[Fleet, Gate]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = stack.enter_context(closing(Postgres(is_durable=True)))
        redis, gate = stack.enter_context(closing(Redis())), Gate(folder)
        postgres.start()
        redis.start()

        def new_host() -> Cli:
            return Cli(Path(tempfile.mkdtemp(dir=folder)), caches=folder / "caches")

        yield stack.enter_context(running_fleet(new_host, postgres, redis, config=gate.config)), gate


def recovery(fleet: Fleet, gate: Gate) -> bool:
    def signal_worker(number: int) -> Callable[[], None]:
        return lambda: fleet.live_workers()[0].send_signal(number)

    def stop_redis_and_trigger() -> None:
        fleet.redis.stop()
        fleet.trigger("gated", suites=["halves"])

    faults = {  # how each begins, and how it ends if it lasts
        "kill -9 of a worker": (signal_worker(signal.SIGKILL), None),
        "a frozen worker, timed from the freeze": (signal_worker(signal.SIGSTOP), None),
        "Redis restarted empty": (fleet.redis.restart, None),
        "a trigger while Redis is down": (stop_redis_and_trigger, fleet.redis.start),
        "the web process killed": (fleet.kill_web, fleet.start_web),
        "PostgreSQL crashed": (lambda: fleet.postgres.stop(crash=True), fleet.postgres.start),
    }
    slowest = 0.0
    for name, (begin, end) in faults.items():
        while len(fleet.live_workers()) < 2:
            fleet.start_worker("gated")
        check_id = gate.halfway(fleet)
        begin()
        gate.open()
        if end:
            time.sleep(OUTAGE_SECONDS)
            end()
        ended = time.perf_counter()
        fleet.concluded(check_id)
        fleet.concluded(fleet.trigger("gated", suites=["halves"]))
        slowest = max(slowest, seconds := time.perf_counter() - ended)
        print(f"{name}{f', for {OUTAGE_SECONDS} s' if end else ''}: {seconds:.1f} s")
        for worker in fleet.live_workers():
            worker.send_signal(signal.SIGCONT)
    print(f"slowest recovery: {slowest:.1f} s (target {TARGET_SECONDS} s)")
    run_ids = [run_id for (run_id,) in fleet.query("SELECT id FROM runs WHERE backend = 'gated'")]
    return _is_exact(fleet, run_ids) and slowest <= TARGET_SECONDS


def overhead(fleet: Fleet, _gate: Gate) -> bool:
    cores = available_cores()
    for jobs in filter(None, (cores // 2, cores - cores // 2)):
        fleet.start_worker("cpu", jobs=jobs)
    times: dict[str, list[float]] = {"fleet": [], "local": []}
    with scratch_environment() as environment:
        for _ in range(1 + ROUNDS):  # the first builds the packs
            times["local"].append(timed([OPVERDICT, "run", "onnx", "-e", "cpu"], environment)[0])
            started = time.perf_counter()
            [run] = fleet.concluded(fleet.trigger("cpu"))["runs"]
            times["fleet"].append(time.perf_counter() - started)
            if run["state"] != "finished":
                sys.exit(f"the run is {run['state']}: {run['reason']}")
    for name, (_, *seconds) in times.items():
        print(f"{name}: median {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    ratio = statistics.median(times["fleet"][1:]) / statistics.median(times["local"][1:])
    print(f"{ratio:.2f}× the local run on {cores} cores (target {TARGET_RATIO}×)")
    return ratio <= TARGET_RATIO


def ingest(fleet: Fleet, _gate: Gate) -> bool:
    results, web = _real_results(fleet, "generated"), psutil.Process(fleet.web.pid)
    rates, is_exact = [], True
    for name, shards in (("turns of 2 s", math.inf), ("turns of two shards, as slower workers take", 2)):
        run_ids = queue_runs(fleet, "reference", "generated", INGEST_RUNS)
        count = len(run_ids) * len(results)
        started, used, own = time.perf_counter(), sum(web.cpu_times()[:2]), time.process_time()
        work_in_a_crowd(fleet, run_ids, results, INGEST_CLIENTS, shards_in_turn=shards)
        rates.append(count / (time.perf_counter() - started))
        costs = [1e6 * each / count for each in (sum(web.cpu_times()[:2]) - used, time.process_time() - own)]
        print(f"{name}: {rates[-1]:,.0f} results/s, in {len(run_ids)} runs of {len(results):,}")
        print("CPU for a result: {:.0f} µs in the web process, {:.0f} µs in the clients".format(*costs))
        is_exact &= _is_exact(fleet, run_ids)
    print(f"{rates[0]:,.0f} results/s (target {TARGET_RATE:,})")
    return is_exact and rates[0] >= TARGET_RATE


def crowd(fleet: Fleet, _gate: Gate) -> bool:
    results = _real_results(fleet, "onnx")
    run_ids = queue_runs(fleet, "reference", "onnx", CROWD_RUNS)
    work_in_a_crowd(fleet, run_ids, results, CROWD, is_clumsy=True)
    return _is_exact(fleet, run_ids)


def _real_results(fleet: Fleet, suite: str) -> list[Result]:
    """On `cpu`, so that simulated workers send real messages and evidence."""
    if not fleet.get("/runs", backend="cpu", suite=suite)["runs"]:
        fleet.start_worker("cpu", jobs=available_cores())
        fleet.concluded(fleet.trigger("cpu", suites=[suite]), 3600)
        fleet.stop_workers()
    run_id = fleet.get("/runs", backend="cpu", suite=suite)["runs"][0]["id"]
    with closing(Database(fleet.database_url)) as database, database.read() as connection:
        return list(results_of(connection, run_id, with_details=True).values())


def _is_exact(fleet: Fleet, run_ids: list[int]) -> bool:
    lost, doubled = lost_and_doubled(fleet, run_ids)
    print(f"{lost} rows lost and {doubled} doubled, in {len(run_ids)} runs")
    return not lost and not doubled


def main() -> int:
    parts = {part.__name__: part for part in (recovery, overhead, ingest, crowd)}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    is_met = True
    with scratch_fleet() as (fleet, gate):
        for name in sys.argv[1:] or parts:
            print(f"# {name}", flush=True)
            is_met &= parts[name](fleet, gate)
            fleet.stop_workers()
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
