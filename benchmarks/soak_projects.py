"""The soak's CI jobs. Each knows the truth about its commits."""

import json
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from soak_faults import note

from support.fleet import Fleet
from support.wheels import toy_wheel, upload

T = TypeVar("T")
RUNTIME = Path(__file__).absolute().parents[1] / "tests/gate/tiny_runtime.py"
CASES = "abcdefghijkl"  # the toy runtime knows a case by the name of its output
PLANTED_CASE, PLANTED_SHARE = "test_a", 1 / 5
PAUSE_SECONDS = 3


def write_suites(folder: Path) -> str:
    """Returns their part of the configuration, with the toy runtime's."""
    numbers = np.random.default_rng(0)
    for suite in ("weights", "configured", "builds"):
        for name in CASES:
            x, w = numbers.integers(-99, -1, (2, 128, 128)).astype(np.float32)
            is_toy = suite == "builds"
            node = (
                helper.make_node("Abs", ["x"], [name])
                if is_toy
                else helper.make_node("Add", ["x", "w"], [name])
            )
            ends = [[helper.make_tensor_value_info(each, TensorProto.FLOAT, x.shape)] for each in ("x", name)]
            graph = helper.make_graph(
                [node], name, *ends, [] if is_toy else [numpy_helper.from_array(w, "w")]
            )
            model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
            (data := folder / suite / f"test_{name}" / "test_data_set_0").mkdir(parents=True)
            onnx.save(model, data.parent / "model.onnx", save_as_external_data=True, location="weights.bin")
            onnx.save_tensor(numpy_helper.from_array(x), data / "input_0.pb")
            onnx.save_tensor(numpy_helper.from_array(-x if is_toy else x + w), data / "output_0.pb")
    base = toy_wheel(folder / "wheels", "0.1", source=RUNTIME)
    return (
        f"[suites.configured]\npath = {json.dumps(str(folder / 'configured'))}\n"
        '[backends.toy]\nadapter = "toy_runtime:Tiny"\nallow_builds = true\n'
        f'packages = ["toy-runtime @ {base.as_uri()}"]\n'
    )


@dataclass
class Attempt:
    """One check."""

    id: int
    began: float
    ended: float | None = None
    document: dict[str, Any] = field(default_factory=dict)

    @property
    def conclusion(self) -> str | None:
        return self.document.get("conclusion")


@dataclass
class Commit:
    name: str
    is_planted: bool  # it breaks a case, which the next one mends
    wheel: Path | None
    attempts: list[Attempt] = field(default_factory=list)


class GaveUp(Exception):
    pass


class Project:
    """Commits to its main branch whenever the last commit has a verdict, and repeats a broken check."""

    def __init__(self, name: str, fleet: Fleet, folder: Path, chance: random.Random) -> None:
        self.name, self._fleet, self._folder, self._chance = name, fleet, folder, chance
        self._suite = name.partition("-")[0]
        self.commits: list[Commit] = []
        self.server_errors: list[str] = []
        self._push()

    def keep_committing(self, ending: threading.Event, giving_up: threading.Event) -> None:
        self._giving_up = giving_up
        try:
            while not ending.is_set():
                self.commits.append(commit := self._next_commit())
                while self._check(commit) == "broken":
                    time.sleep(PAUSE_SECONDS)
                    self._insist(self._push)
                ending.wait(PAUSE_SECONDS)
        except GaveUp:
            pass

    def _next_commit(self) -> Commit:
        number = len(self.commits) + 1
        if self._suite != "builds":
            return Commit(f"c{number}", False, None)
        may_plant = number > 1 and not self.commits[-1].is_planted
        is_planted = may_plant and (number == 2 or self._chance.random() < PLANTED_SHARE)
        code = f"# {self.name}\n" + ("FAULTS['a'] = 'wrong'" if is_planted else "")
        wheel = toy_wheel(self._folder / "wheels" / self.name, f"{number}.0", then=code, source=RUNTIME)
        return Commit(f"c{number}", is_planted, wheel)

    def _check(self, commit: Commit) -> str | None:
        api, began = self._fleet.api, time.monotonic()
        body = {
            "project": self.name,
            "branch": "main",
            "commit": commit.name,
            "parents": [each.name for each in self.commits[-2:-1]],
            "backends": ["toy" if commit.wheel else "cpu"],
            "suites": [self._suite],
        }
        headers = {"Idempotency-Key": f"{commit.name}-{len(commit.attempts)}"}

        def trigger() -> int:
            wheels = [upload(api, commit.wheel)] if commit.wheel else []
            return (
                api.post("/checks", json={**body, "wheels": wheels}, headers=headers)
                .raise_for_status()
                .json()["id"]
            )

        commit.attempts.append(attempt := Attempt(self._insist(trigger), began))
        while not attempt.conclusion:
            time.sleep(1)
            attempt.document = self._insist(lambda: self._fleet.get(f"/checks/{attempt.id}"))
        attempt.ended = time.monotonic()
        if attempt.conclusion != "success":
            why = (
                "planted"
                if commit.is_planted and attempt.conclusion == "failure"
                else attempt.document["reason"]
            )
            note(f"  check {attempt.id} of {self.name} at {commit.name}: {attempt.conclusion} ({why!s:.200})")
        return attempt.conclusion

    def _push(self) -> None:
        """With the real command, which mends a damaged pack."""
        if self._suite != "configured":
            token = self._fleet.api.headers["Authorization"].split()[1]
            job = {
                "OPVERDICT_HOME": self._folder / "ci",
                "OPVERDICT_URL": self._fleet.url,
                "OPVERDICT_TOKEN": token,
            }
            job |= dict.fromkeys(self._fleet.host.env)
            pushed = self._fleet.host(
                "suite", "push", self._folder / self._suite, "--as", self._suite, env=job
            )
            if "(HTTP 500)" in pushed.stderr:
                self.server_errors.append(pushed.stderr[-200:])
            if pushed.returncode:
                raise ConnectionError(pushed.stderr)

    def _insist(self, ask: Callable[[], T]) -> T:
        while not self._giving_up.is_set():
            try:
                return ask()
            except httpx2.HTTPStatusError as error:
                answer = error.response
                if answer.status_code not in (429, 503, 507):
                    self.server_errors.append(f"{answer.status_code} {answer.text:.200}")
            except (httpx2.TransportError, ConnectionError):
                pass
            time.sleep(1)
        raise GaveUp
