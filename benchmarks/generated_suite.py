"""Builds and runs the generated suites beside `onnx` on the CPU, and prints the ratios.

Each is a whole command, from a new data folder. The official pack is built first, so the time of the
generated one does not include it. Memory is that of the command's own process, without the runtime's.
"""

import re
import sys

from measuring import OPVERDICT, peak_megabytes, scratch_environment, timed

SLOWEST_BUILD = 10  # times the official pack's
LEAST_RATE = 0.5  # of the official suite's cases per second
MOST_MEMORY = 1.25  # times the official suite's


def measure(suite: str, environment: dict[str, str]) -> tuple[float, float, float]:
    coverage = [OPVERDICT, "suite", "coverage", suite]
    build = timed(coverage, environment)[0] - timed(coverage, environment)[0]
    listed = re.search(rf"^{suite} +([\d,]+)", timed([OPVERDICT, "suites"], environment)[1], re.MULTILINE)
    assert listed
    cases, run = int(listed[1].replace(",", "")), [OPVERDICT, "run", suite, "-e", "cpu"]
    memory = peak_megabytes(run, environment)  # first, since it also warms the caches
    seconds = timed(run, environment)[0]
    print(f"{suite}: {cases:,} cases, built in {build:.1f} s, run in {seconds:.1f} s, peak {memory:.0f} MB")
    return build, cases / seconds, memory


def main() -> int:
    with scratch_environment() as environment:
        official, generated = measure("onnx", environment), measure("generated", environment)
        for suite in ("contrib", "ml", "graphs"):
            ratios = (
                ours / theirs for ours, theirs in zip(measure(suite, environment), official, strict=True)
            )
            print("  build time {:.1f}×, cases per second {:.2f}×, peak memory {:.2f}×".format(*ratios))
    build, rate, memory = (ours / theirs for ours, theirs in zip(generated, official, strict=True))
    print(f"build time: {build:.1f}× (target under {SLOWEST_BUILD}×)")
    print(f"cases per second: {rate:.2f}× (target at least {LEAST_RATE}×)")
    print(f"peak memory: {memory:.2f}× (target at most {MOST_MEMORY}×)")
    return int(build >= SLOWEST_BUILD or rate < LEAST_RATE or memory > MOST_MEMORY)


if __name__ == "__main__":
    sys.exit(main())
