"""Times `opverdict run onnx -e cpu` beside the stock runner, in turns, and prints the ratio.

Both are whole processes. opverdict's pack is built beforehand, and it also runs the 23 simple cases.
The stock runner prints no tracebacks, which would only slow it further.
"""

import statistics
import sys
from pathlib import Path

from measuring import OPVERDICT, peak_megabytes, scratch_environment, timed

ROUNDS = 3
TARGET = 8

OURS = [OPVERDICT, "run", "onnx", "-e", "cpu"]
STOCK = [
    *(
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=no",
        "-c",
        "/dev/null",
        "--rootdir=.",
        "-pno:cacheprovider",
    ),
    str(Path(__file__).with_name("stock_suite.py").absolute()),
]


def main() -> int:
    times: dict[str, list[float]] = {"opverdict": [], "stock": [], "--help": []}
    with scratch_environment() as environment:
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        for command in (OURS, STOCK):
            print(timed(command, environment)[1].strip().splitlines()[-1].strip())
        for _ in range(ROUNDS):
            for name, command in zip(times, (OURS, STOCK, [OPVERDICT, "--help"]), strict=True):
                times[name].append(timed(command, environment)[0])
        print(f"peak memory of the parent: {peak_megabytes(OURS, environment):.0f} MB")
    for name, seconds in times.items():
        print(f"{name}: median {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})")
    ratio = statistics.median(times["stock"]) / statistics.median(times["opverdict"])
    print(f"{ratio:.1f}× faster than stock (target {TARGET}×)")
    return int(ratio < TARGET)


if __name__ == "__main__":
    sys.exit(main())
