"""Shows how far `opverdict bench` can be trusted on this host. Exits with 1 if a target is missed.

quiet     10 comparisons of `cpu` with itself on the subset, every fifth case of `timing` up to 20
loaded    10 more, beside two processes that use a core and its caches in fits and starts
injected  the whole suite, with half of its operators slowed by 30%, then the other half
smallest  the same on the subset, with smaller slowdowns
whole     the time for one comparison of the whole suite
releases  two onnxruntime releases, twice
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from measuring import OPVERDICT, scratch_environment, timed

from opverdict.suites.catalog import Catalog

COMPARISONS = 10
SUBSET = 20
LEAST_FOUND = 0.9
SMALLER_SHARES = (0.2, 0.15, 0.12, 0.1)
MOST_SECONDS = 300
VERDICTS = ("slower", "faster", "same", "inconclusive")
RIVAL = """
import random, time, numpy
block = numpy.ones(8_000_000)
while True:
    until = time.monotonic() + random.uniform(0.05, 2)
    while time.monotonic() < until:
        block *= 1.0
    time.sleep(random.uniform(0, 0.5))
"""


class Bench:
    def __init__(self, environment: dict[str, str], releases: Sequence[str]) -> None:
        self.environment, self.releases = environment, releases
        self.home = Path(environment["OPVERDICT_HOME"])
        self.infos = Catalog(self.home, {}).provide("timing", print).infos
        self.subset = self.infos[::5][:SUBSET]

    def compare(self, label: str, base: str, head: str, infos: Sequence = (), config: str = "") -> dict:
        file = self.home / f"{label.replace(' ', '-')}.json"
        names = [word for info in infos for word in ("-n", info.name)]
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as toml:
            print(config, file=toml, flush=True)
            command = [OPVERDICT, "bench", "-e", base, "-e", head, "--json", str(file), *names]
            seconds, _ = timed(command, {**self.environment, "OPVERDICT_CONFIG": toml.name})
        report = json.loads(file.read_text())
        counts = ", ".join(f"{len(report[name])} {name}" for name in (*VERDICTS, "not_timed"))
        print(f"  {label}: {counts}; {seconds:.0f} s, load {os.getloadavg()[0]:.1f}", flush=True)
        return {**report, "seconds": seconds}

    def with_itself(self, label: str) -> bool:
        reports = [self.compare(f"{label} {n + 1}", "cpu", "cpu", self.subset) for n in range(COMPARISONS)]
        totals = {name: sum(len(report[name]) for report in reports) for name in VERDICTS}
        print(f"{label}: {totals} in {sum(report['seconds'] for report in reports):.0f} s")
        return not totals["slower"]

    def finds(self, share: float, infos: Sequence) -> bool:
        """Every case is slowed in one comparison, and must be left alone in the other."""
        operators = sorted({operator for info in infos for operator in info.subjects})
        adapter = json.dumps(str(Path(__file__).with_name("slowing_adapter.py").absolute()))
        found = injected = wrongly = 0
        for half in (0, 1):
            slowed = operators[half::2]
            options = f"{{ slowed = {json.dumps(slowed)}, share = {share} }}"
            config = f"[backends.slowed]\nadapter = {adapter}\noptions = {options}"
            report = self.compare(f"{share:.0%} half {half + 1}", "cpu", "slowed", infos, config)
            hit = {info.name for info in infos if set(info.subjects) & set(slowed)}
            hit -= {entry["case"] for entry in report["not_timed"]}
            slower = {entry["case"] for entry in report["slower"]}
            found, injected, wrongly = (
                found + len(hit & slower),
                injected + len(hit),
                wrongly + len(slower - hit),
            )
        print(f"slowed by {share:.0%}: {found} of {injected} found, {wrongly} on other operators")
        return found >= LEAST_FOUND * injected and not wrongly


@contextmanager
def competing_load() -> Iterator[None]:
    rivals = [subprocess.Popen([sys.executable, "-c", RIVAL]) for _ in range(2)]
    try:
        yield
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()


def quiet(bench: Bench) -> bool:
    return bench.with_itself("quiet")


def loaded(bench: Bench) -> bool:
    with competing_load():
        return bench.with_itself("loaded")


def injected(bench: Bench) -> bool:
    return bench.finds(0.3, bench.infos)


def smallest(bench: Bench) -> bool:
    reliable = "none of these"
    for share in SMALLER_SHARES:
        if not bench.finds(share, bench.subset):
            break
        reliable = f"{share:.0%}"
    print(f"smallest slowdown found in {LEAST_FOUND:.0%} of cases: {reliable}")
    return True  # a figure without a target


def whole(bench: Bench) -> bool:
    report = bench.compare("whole", "cpu", "cpu")
    return report["seconds"] < MOST_SECONDS and not report["slower"]


def releases(bench: Bench) -> bool:
    """A finding is repeated if the second run gives the case the same verdict."""
    sides = [f"cpu@{release}" for release in bench.releases]
    runs = [bench.compare(f"releases {number}", *sides) for number in (1, 2)]
    first, second = (
        {entry["case"]: (name, entry["ratio"]) for name in VERDICTS for entry in run[name]} for run in runs
    )
    changes = ("slower", "faster")
    cases = [case for case in first if case in second and {first[case][0], second[case][0]} & set(changes)]
    for case in sorted(cases, key=lambda case: -first[case][1]):
        print(f"  {case}: " + ", then ".join("{} {:.3g}".format(*run[case]) for run in (first, second)))
    findings = [case for case in cases if first[case][0] in changes]
    repeated = sum(first[case][0] == second[case][0] for case in findings)
    print(f"{sides[1]} against {sides[0]}: {repeated} of {len(findings)} findings repeated")
    return repeated >= LEAST_FOUND * len(findings)


PARTS = {part.__name__: part for part in (quiet, loaded, injected, smallest, whole, releases)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--releases", nargs=2, default=["1.24.4", "1.32.0"], metavar=("BASE", "HEAD"))
    parser.add_argument("--keep", type=Path, help="a data folder in which the pack and the reports stay")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    with scratch_environment() as environment:
        if arguments.keep:
            environment["OPVERDICT_HOME"] = str(arguments.keep.absolute())
        bench = Bench(environment, arguments.releases)
        missed = [name for name in arguments.parts or PARTS if not PARTS[name](bench)]
    print(f"missed: {', '.join(missed)}" if missed else "every target is met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
