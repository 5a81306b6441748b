"""The real gate on random histories, against a model that simply knows what each commit has broken.

In an orderly history every commit is checked at once. In the others, checks are also cancelled, broken,
left out and delayed, and the gate has only the builds to go by.
"""

import itertools
import random
from collections import Counter
from typing import NamedTuple

import pytest

from gate.scripted import names, racing
from opverdict.core.result import Outcome, Result
from opverdict_app.checks.service import plan_checks

CASES = "abc"
LISTS = ("regressions", "inherited", "accepted")
WAYS = ["wrong", "wrong", "crash", "unsupported", "race"]


class Break(NamedTuple):
    number: int
    way: str


class History:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.rounding = random.Random(seed)  # which comes and goes, and must change no conclusion
        self.is_orderly = seed % 2 == 0
        self.numbers = itertools.count(1)
        self.parents, self.breaks, self.tips = {"c0": []}, {"c0": {}}, {"main": "c0"}
        self.forks = {}  # by side branch and pull request: the last commit that it has of main
        self.delayed, self.told = [], []
        self.accepted = {}  # by break: the commits whose descendants it is certain to cover
        self.announced = Counter()
        self.check("c0", "main")

    def behaviour(self, commit):
        outcomes = {
            case: (racing(0.35) if way == "race" else Result(Outcome(way)))._replace(
                message=f"break {number}"
            )
            for case, (number, way) in self.breaks[commit].items()
        }
        sound = {case: self.rounding.choice(["pass", "pass", "inexact"]) for case in CASES}
        return {**sound, **outcomes, "d": lambda _: self.random.choice(["pass", "pass", "wrong"])}

    def ancestors(self, commit):
        return {commit}.union(*map(self.ancestors, self.parents[commit]))

    def commit(self, parents, breaks):
        name = f"c{next(self.numbers)}"
        self.parents[name], self.breaks[name] = parents, breaks
        return name

    def changed(self, tip):
        """A commit that breaks a case, reverts a break, or does neither."""
        breaks, case = dict(self.breaks[tip]), self.random.choice(CASES)
        is_frozen = not self.is_orderly and any(each[0] == case for each in self.accepted)
        if self.random.random() < 0.6 and not is_frozen:
            if case in breaks:
                del breaks[case]
            else:
                breaks[case] = Break(next(self.numbers), self.random.choice(WAYS))
        return self.commit([tip], breaks)

    def merged(self, ours, theirs, base):
        """None on a conflict."""
        breaks = {}
        for case in CASES:
            own, other, old = (self.breaks[each].get(case) for each in (ours, theirs, base))
            if old not in (own, other) and own != other:
                return None
            if found := (other if own == old else own):
                breaks[case] = found
        return breaks

    def step(self):
        line = self.random.choice(list(self.tips))
        action = self.random.choice(["push"] * 4 + ["fork", "fork", "land", "land", "update", "options"])
        main, tip = self.tips["main"], self.tips[line]
        if action == "fork":
            number = next(self.numbers)
            line = self.random.choice([number, number, f"side{number}", f"release/{number}"])
            self.tips[line], self.forks[line] = main, main
            self.push(line, self.changed(main))
        elif action == "options":
            self.told.append("the options change")
            self.project.host |= {"options": f"level={next(self.numbers)}", "calls": "many"}
        elif action == "push" or is_protected(line):
            self.push(line, self.changed(tip))
        elif (breaks := self.merged(main, tip, self.forks[line])) is None:
            del self.tips[line]
        elif action == "update":
            if self.forks[line] != main:
                self.forks[line] = main
                self.push(line, self.commit([tip, main], breaks))
        else:
            self.land(line, breaks)
        if self.delayed and self.random.random() < 0.4:
            self.check(*self.delayed.pop(self.random.randrange(len(self.delayed))))

    def land(self, line, breaks):
        main, tip = self.tips["main"], self.tips.pop(line)
        if isinstance(line, int) and self.random.random() < 0.5:
            landed = self.commit([main], breaks)  # squashed
        else:
            landed = tip if self.forks[line] == main else self.commit([main, tip], breaks)
        for key in self.accepted.keys() & breaks.items():
            if isinstance(line, int) and line in self.accepted[key] and self.is_orderly:
                self.accepted[key].add(landed)
        self.push("main", landed)

    def push(self, line, commit):
        self.tips[line], base = commit, None
        if isinstance(line, int):  # CI tests a trial merge
            base = self.tips["main"]
            if (breaks := self.merged(base, commit, self.forks[line])) is None:
                del self.tips[line]
                return
            commit = self.commit([base, commit], breaks)
        elif not is_protected(line):
            base = self.forks[line]
        fate = (
            "now"
            if self.is_orderly
            else self.random.choice(["now"] * 3 + ["late", "never", "cancel", "broken"])
        )
        self.told.append((line, commit, self.parents[commit], self.breaks[commit], fate))
        if fate == "now":
            self.check(commit, line, base)
            return
        if fate == "broken":
            assert self.project.read(self.send(commit, line, base, "no install"))["conclusion"] == "broken"
        self.project.register(commit, " ".join(self.parents[commit]), self.behaviour(commit))
        if fate == "late":
            self.delayed.append((commit, line, base))
        elif fate == "cancel":
            check_id = self.send(commit, line, base, self.behaviour(commit))
            plan_checks(self.project.service)
            self.project.work()  # its run is finished, but never judged
            self.project.api.post(f"/checks/{check_id}/cancel").raise_for_status()

    def send(self, commit, line, base, behaviour):
        place = {"branch": line}
        if isinstance(line, int):
            place = {"branch": f"topic{line}", "pull_request": line, "merge_base": base, "target": "main"}
        history = {each: self.parents[each] for each in self.ancestors(commit)}
        return self.project.push(commit, " ".join(self.parents[commit]), behaviour, history=history, **place)

    def check(self, commit, line, base=None):
        check = self.project.read(self.send(commit, line, base, self.behaviour(commit)))
        breaks, red = self.breaks[commit], {each["case"] for each in check["regressions"]}
        self.told.append(("checked", line, commit, {kind: names(check[kind]) for kind in (*LISTS, "flaky")}))
        story = "\n".join(map(str, self.told))
        inherited = self.breaks[base] if base else {}
        new = {case: each for case, each in breaks.items() if inherited.get(case) != each}
        # A case that is broken as in the base may be another break, but nothing can tell.
        certain = {
            case for case, each in new.items() if case not in inherited and (case, each) not in self.accepted
        }
        possible = {
            case
            for case, each in new.items()
            if not self.accepted.get((case, each), set()) & {line, *self.ancestors(commit)}
        }
        if not (self.is_orderly or isinstance(line, int) or is_protected(line)):
            certain, possible = set(), set(breaks)  # nothing says where such a branch left main
        assert certain <= red <= possible, story
        assert check["conclusion"] == ("failure" if red else "success"), story
        assert {each["case"] for kind in LISTS for each in check[kind]} == set(breaks), story
        for each in check["regressions"]:
            key = line, each["case"], breaks[each["case"]]
            self.announced[key] += each["is_new"]
            is_plain = self.is_orderly and each["case"] not in self.breaks[self.parents[commit][0]]
            assert self.announced[key] in ((1,) if is_plain else (0, 1)), story
        if check["regressions"] and self.random.random() < 0.3:
            self.accept(self.random.choice(check["regressions"]), commit, line)

    def accept(self, finding, commit, line):
        key = finding["case"], self.breaks[commit][finding["case"]]
        others = {each.get(key[0]) for each in self.breaks.values()} - {None, key[1]}
        is_open = finding["tracked_as"] in {each["id"] for each in self.project.listed(pull_requests=True)}
        if is_open and (self.is_orderly or not (others or self.delayed)):
            self.project.accept(finding)
            self.accepted.setdefault(key, set()).update({commit, line} if isinstance(line, int) else {commit})
            self.told.append(("accepted", line, key))


def is_protected(line):
    return line == "main" or str(line).startswith("release/")


@pytest.mark.parametrize("served", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 40))]
)
def test_a_check_is_red_exactly_while_something_unaccepted_is_open(project, seed):
    project.use_cases(a=1, b=2, c=3, d=4)
    history = History(project, seed)

    for _ in range(24):
        history.step()
