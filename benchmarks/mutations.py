"""Puts faults into onnxruntime, and counts how many of them the built-in suites call `wrong`.

A mutant is one kind of fault in one operator; `mutants.py` lists them. It is caught by a case that the plain
runtime gets right. Sound variants must get no such `wrong`. Arguments choose kinds by a part of their names.
"""

import json
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

from measuring import OPVERDICT, scratch_environment, timed
from mutants import FAULTS, SOUND, Kind

TARGET = 0.98
SUITES = ("onnx", "generated")
RIGHT = ("pass", "inexact", "acceptable")
FATES = ("wrong", "error", "crash", "inexact")  # of a mutant: the first that one of its cases has


class Trial:
    def __init__(self, environment: dict[str, str], operators: list[str]) -> None:
        self._environment, self._home = environment, Path(environment["OPVERDICT_HOME"])
        self._plain = {suite: self._results("cpu", suite, operators) for suite in SUITES}

    def changes(self, name: str, kind: Kind, suite: str, operators: list[str]) -> list[dict]:
        """The results that differ where the plain runtime is right."""
        settings = {"adapter": str(Path(__file__).with_name("mutants.py").absolute()), "options.kind": name}
        settings |= {"precision": kind.precision} if kind.precision else {}
        lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
        (self._home / "opverdict.toml").write_text("\n".join(["[backends.mutant]", *lines]))
        plain = {case: result["outcome"] for case, result in self._plain[suite].items()}
        tested = {result["operators"][0] for result in self._plain[suite].values()}
        results = self._results("mutant", suite, [each for each in operators if each in tested])
        return [each for case, each in results.items() if each["outcome"] != plain[case] in RIGHT]

    def _results(self, backend: str, suite: str, operators: list[str]) -> dict[str, dict]:
        if not operators:
            return {}
        report = self._home / "report.json"
        chosen = [part for operator in operators for part in ("--op", operator)]
        timed([OPVERDICT, "run", suite, "-e", backend, *chosen, "--json", str(report)], self._environment)
        [run] = json.loads(report.read_text())["runs"]
        return {each["case"]: each for each in run["results"] if len(each["operators"]) == 1}


def fates_of(trial: Trial, name: str, kind: Kind) -> dict[str, str]:
    outcomes = defaultdict(set)
    for suite in SUITES:
        alive = [operator for operator in kind.operators if "wrong" not in outcomes[operator]]
        for result in trial.changes(name, kind, suite, alive):
            outcomes[result["operators"][0]].add(result["outcome"])
    return {
        operator: next((each for each in FATES if each in outcomes[operator]), "unseen")
        for operator in kind.operators
    }


def main(wanted: list[str]) -> int:
    faults, sound = (
        {name: kind for name, kind in kinds.items() if not wanted or any(part in name for part in wanted)}
        for kinds in (FAULTS, SOUND)
    )
    operators = sorted({each for kind in (*faults.values(), *sound.values()) for each in kind.operators})
    fates: Counter[str] = Counter()
    false_alarms = 0
    with scratch_environment() as environment:
        if packs := os.environ.get("MUTATIONS_PACKS"):  # a data folder's packs, to save building them
            Path(environment["OPVERDICT_HOME"], "packs").symlink_to(packs)
        trial = Trial(environment, operators)
        for name, kind in faults.items():
            found = fates_of(trial, name, kind)
            fates.update(found.values())
            missed = [f"{operator} ({fate})" for operator, fate in found.items() if fate != "wrong"]
            print(f"{name}: {len(found) - len(missed)} of {len(found)}", *missed, sep="; ", flush=True)
        for name, kind in sound.items():
            changed = [each for suite in SUITES for each in trial.changes(name, kind, suite, kind.operators)]
            wrong = [each for each in changed if each["outcome"] == "wrong"]
            false_alarms += len(wrong)
            print(f"{name}: {dict(Counter(each['outcome'] for each in changed)) or 'no change'}", flush=True)
            for each in wrong:
                print(f"  {each['case']}: {each['message']!r}")
    share = fates["wrong"] / (fates.total() or 1)
    print(f"{fates.total()} mutants of {len(faults)} kinds in {len(operators)} operators: {dict(fates)}")
    print(f"{share:.1%} are wrong somewhere (target {TARGET:.0%})")
    print(f"sound variants are wrong {false_alarms} times")
    return int(bool(faults and share < TARGET) or false_alarms > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
