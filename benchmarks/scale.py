"""Times pages over HTTP with 500,000 results and with 5 million, on SQLite and on PostgreSQL. Linux only.

The two sizes are served at once by two `opverdict serve` processes, and asked in turns, so that both meet
the same load. Each request draws its own runs, case or query. The first of each kind is reported apart.

`front` has the cards and the matrix of the latest runs, and `matrix` ten runs of any age. `backend` is of
`onnx` alone, and then of both suites.

`search` is of the latest runs, and `old-search` of ten runs of any age. The latter has no ratio to meet: the
small database has so few runs that the server soon remembers them all, while the large one's are read anew.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx2 as httpx
from filling import BACKENDS, count_results, fill
from measuring import OPVERDICT, scratch_environment, timed

sys.path.append(str(Path(__file__).absolute().parents[1] / "tests"))

from opverdict_app.base.schema import open_database
from opverdict_app.base.settings import sqlite_url
from opverdict_app.runs.packs import cases_of
from opverdict_app.runs.store import list_runs
from opverdict_app.web.rendering import link
from support.postgres import Postgres

SIZES = (500_000, 5_000_000)
TARGET_MS = {"onnx": 150, "generated": 500}
TARGET_RATIO, TARGET_MEGABYTES = 1.5, 300
TARGETED = (
    "front",
    "matrix",
    "diff",
    "case",
    "search",
    "old-search",
)  # the other pages have only the ratio to meet
PAGES = (*TARGETED, "run", "runs", "timeline", "backend")


class Answer(NamedTuple):
    ms: float
    cpu_ms: float  # of the web process, without PostgreSQL's


class Site:
    """A `serve` process, and what there is to ask it for."""

    def __init__(self, url: str, pid: int, client: httpx.Client) -> None:
        self.pid, self.client = pid, client
        with closing(open_database(url)) as database, database.read() as connection:
            self.results = count_results(connection)
            found = list_runs(connection, limit=self.results)
            self.runs = {
                suite: [[run.id for run in found if (run.suite, run.backend) == (suite, b)] for b in BACKENDS]
                for suite in TARGET_MS
            }
            self.cases = {run.suite: cases_of(connection, run.pack_digest) for run in found}

    def address(self, page: str, suite: str, turn: int) -> str:
        """At one turn, both sizes get the same backends, case and query, and runs of any age."""
        draw = random.Random(f"{page} {suite} {turn}")
        ids = [own[int(draw.random() * len(own))] for own in self.runs[suite]]
        (one, other), case = draw.sample(range(len(BACKENDS)), 2), draw.choice(self.cases[suite])
        dtype = draw.choice(["float16", "float32", "int64"])
        queries = [
            f"op:{case.operators[0]} {BACKENDS[one]}:pass",
            f"dtype:{dtype} {BACKENDS[one]}:wrong -{BACKENDS[other]}:wrong",
            f"is:different -op:{case.operators[0]}",
            f"is:flaky {BACKENDS[one]}:pass",
            draw.choice(["kernel", "differ", "implementation", "shape", "opset"]),
        ]
        return {
            "front": link("/", suite=suite),
            "matrix": link("/", run=ids),
            "diff": link("/diff", base=ids[one], head=ids[other]),
            "case": link("/case", run=ids[one], name=case.name),
            "search": link("/", suite=suite, q=queries[turn % len(queries)]),
            "old-search": link("/", run=ids, q=queries[turn % len(queries)]),
            "run": f"/runs/{ids[one]}",
            "runs": link("/runs", page=1 + turn % 2),
            "timeline": "/timeline",
            "backend": link("/backend", name=BACKENDS[one], suite=suite == "onnx" and suite),
        }[page]

    def ask(self, address: str) -> Answer:
        cpu, started = self._cpu_seconds(), time.perf_counter()
        response = self.client.get(address)
        answer = Answer((time.perf_counter() - started) * 1000, (self._cpu_seconds() - cpu) * 1000)
        if response.status_code != 200:
            sys.exit(f"{address} answered {response.status_code}")
        return answer

    def _cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # the clock that clock_getcpuclockid(3) names

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def serving(url: str, environment: dict[str, str]) -> Iterator[Site]:
    command, environment = [OPVERDICT, "serve", "--port", "0"], {**environment, "OPVERDICT_DATABASE_URL": url}
    home = environment["OPVERDICT_HOME"]
    with subprocess.Popen(command, env=environment, cwd=home, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.get("/static/favicon.svg")  # waits until it serves
                yield Site(url, process.pid, client)
        finally:
            process.terminate()


def filled(engine: str, folder: Path, stack: ExitStack, sizes: Sequence[int]) -> list[str]:
    """The URL of a database of each size."""
    if engine == "sqlite":
        urls = [f"sqlite:///{folder}/{size}.sqlite3" for size in sizes]
    else:
        (folder / engine).mkdir(exist_ok=True)
        is_new = not (folder / engine / "data").exists()
        postgres = Postgres(folder=folder / engine)
        postgres.start()
        stack.callback(postgres.stop)
        urls = [postgres.url(postgres.create_database() if is_new else f"test_{n}") for n in (1, 2)]
    for url, size in zip(urls, sizes, strict=True):
        with closing(open_database(url)) as database:
            with database.read() as connection:
                if list_runs(connection, limit=1):
                    continue
            started = time.perf_counter()
            with closing(open_database(sqlite_url(folder / "home"))) as real:
                fill(database, real, size)
            print(f"filled {engine} with about {size:,} results in {time.perf_counter() - started:.0f} s")
    return urls


def p95(values: list[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]


def measure(sites: list[Site], pages: list[str], requests: int) -> list[str]:
    """Prints a line for each page, and returns the targets that were missed."""
    print(" | ".join(f"{site.results:,} results" for site in sites), "| ratio of medians, of p95")
    missed = []
    for suite, target in TARGET_MS.items():
        for page in pages:
            if suite != "onnx" and page in ("runs", "timeline"):
                continue
            turns = [[site.ask(site.address(page, suite, n)) for site in sites] for n in range(1 + requests)]
            parts, medians, tails = [], [], []
            for first, *rest in zip(*turns, strict=True):
                times, cpu = zip(*rest, strict=True)
                medians.append(statistics.median(times))
                tails.append(p95(times))
                parts.append(
                    f"first {first.ms:5.0f}  median {medians[-1]:4.0f}  p95 {tails[-1]:4.0f} ms"
                    f" (CPU {statistics.median(cpu):3.0f}, {p95(cpu):3.0f})"
                )
            ratios = medians[1] / medians[0], tails[1] / tails[0]
            print(f"{suite:9} {page:10} {' | '.join(parts)} | {ratios[0]:.2f}, {ratios[1]:.2f}", flush=True)
            if page in TARGETED and max(tails) > target:
                missed.append(f"{page} of {suite} within {target} ms")
            if page != "old-search" and max(ratios) > TARGET_RATIO:
                missed.append(f"{page} of {suite} within {TARGET_RATIO} times")
    peaks = [site.peak_megabytes() for site in sites]
    print("peak memory:", " | ".join(f"{peak:.0f} MB" for peak in peaks))
    return [*missed, f"{TARGET_MEGABYTES} MB"] if max(peaks) > TARGET_MEGABYTES else missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the runs and databases, until the schema changes")
    parser.add_argument("--database", action="append", choices=("sqlite", "postgresql"))
    parser.add_argument("--page", action="append", choices=PAGES)
    parser.add_argument("--requests", type=int, default=40, help="of each page, suite and size")
    parser.add_argument("--sizes", type=int, nargs=2, default=SIZES, help="in results; for a new folder")
    asked = parser.parse_args()
    missed = []
    with tempfile.TemporaryDirectory() as scratch, scratch_environment() as environment:
        Path(scratch).chmod(0o755)  # PostgreSQL may run as another user
        folder = (asked.folder or Path(scratch)).absolute()
        environment["OPVERDICT_HOME"] = str(folder / "home")
        if not (folder / "home").exists():
            (folder / "home").mkdir(parents=True)
            for suite in TARGET_MS:
                timed([OPVERDICT, "run", suite, "-e", "cpu"], environment)
        for engine in asked.database or ("sqlite", "postgresql"):
            with ExitStack() as stack:
                urls = filled(engine, folder, stack, asked.sizes)
                sites = [stack.enter_context(serving(url, environment)) for url in urls]
                print(engine, end=": ")
                missed += [
                    f"{each} on {engine}" for each in measure(sites, asked.page or PAGES, asked.requests)
                ]
    sys.exit(f"missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
