"""Shows how often `opverdict model` agrees with whether a whole model really works.

For each model in FOLDER and each backend it prints the truth, then the exit status of the plain check and
of `--run`. They agree if the status is 0 for a model that works and 1 for one that does not. It exits with 1
if a mode agrees on fewer than 29 pairs in 30, or gives 0 to a pair that fails.

`real_models.py` makes the models, and `model_truth.py` says what it means to work. The truth is kept in
FOLDER/truth.json; remove that file after upgrading a runtime.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from measuring import OPVERDICT, scratch_environment
from model_truth import Truth, truths

from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.environments import Environments

BACKENDS = ("cpu", "opencv", "tract")
MODES = {"plain": [], "run": ["--run"]}
LEAST_AGREEING = 29 / 30
LAST_LINES = 12
LONGEST_LINE = 300


@dataclass(frozen=True)
class Check:
    pair: str
    mode: str
    truth: Truth
    status: int
    seconds: float
    report: str

    @property
    def agrees(self) -> bool:
        crashed = "Traceback (most recent call last)" in self.report  # which also exits with 1
        return self.status == (0 if self.truth.works else 1) and not crashed


def check(model: Path, backend: str, mode: str, truth: Truth, environment: dict[str, str]) -> Check:
    started = time.perf_counter()
    ended = subprocess.run(
        [OPVERDICT, "model", model.absolute(), *MODES[mode], "-e", backend],
        env=environment,
        cwd=environment["OPVERDICT_HOME"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    seconds = time.perf_counter() - started
    return Check(f"{model.stem} on {backend}", mode, truth, ended.returncode, seconds, ended.stdout)


def print_row(model: Path, backend: str, truth: Truth, checks: list[Check]) -> None:
    cells = [f"{model.stem:26}", f"{backend:6}", "works" if truth.works else "fails"]
    for each in checks:
        cells.append(f"{each.mode} {each.status} {'ok' if each.agrees else 'NO'} {each.seconds:4.0f} s")
    lines = ["  ".join([*cells, truth.cause])]
    for each in checks:
        if not each.agrees:
            lines += [f"    {each.mode}| {line}" for line in each.report.splitlines()[-LAST_LINES:]]
    print("\n".join(line[:LONGEST_LINE] for line in lines), flush=True)


def sum_up(mode: str, checks: list[Check]) -> bool:
    agreeing = sum(each.agrees for each in checks)
    passed = [each.pair for each in checks if not each.truth.works and each.status == 0]
    seconds = sum(each.seconds for each in checks)
    print(f"{mode}: agrees on {agreeing} of {len(checks)} pairs, in {seconds:.0f} s")
    print(f"  pairs that fail and got exit status 0: {', '.join(passed) or 'none'}")
    return agreeing / len(checks) >= LEAST_AGREEING and not passed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("names", nargs="*", metavar="MODEL", help="without .onnx; default: all")
    parser.add_argument("-e", "--backend", action="append", choices=BACKENDS, help="default: all")
    parser.add_argument("--only", choices=["truth", *MODES], help="only the truth, or only one mode")
    parser.add_argument("--keep", type=Path, help="a data folder in which environments and results stay")
    arguments = parser.parse_args()
    found = {model.stem: model for model in sorted(arguments.folder.glob("*.onnx"))}
    if not found:
        parser.error(f"there is no model in {arguments.folder}")
    if unknown := set(arguments.names) - set(found):
        parser.error(f"there is no model {', '.join(unknown)}; choose from {', '.join(found)}")
    arguments.models = [found[name] for name in arguments.names or found]
    return arguments


def main() -> int:
    arguments = parse_arguments()
    modes = [mode for mode in MODES if arguments.only in (None, mode)]
    checks: list[Check] = []
    with scratch_environment() as environment:
        home = (arguments.keep or Path(environment["OPVERDICT_HOME"])).absolute()
        home.mkdir(parents=True, exist_ok=True)
        environment["OPVERDICT_HOME"] = str(home)
        pythons = {name: Environments(home).provide(BUILT_IN[name]) for name in arguments.backend or BACKENDS}
        for model in arguments.models:
            for backend, truth in truths(model, pythons).items():
                row = [check(model, backend, mode, truth, environment) for mode in modes]
                print_row(model, backend, truth, row)
                checks += row
    missed = [mode for mode in modes if not sum_up(mode, [each for each in checks if each.mode == mode])]
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
