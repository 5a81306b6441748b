"""What a CI job sends to the service beside its requests: wheels, suites and finished runs."""

import re
from typing import Annotated, Literal, Self

from packaging.utils import parse_wheel_filename
from pydantic import AfterValidator, ConfigDict, Field, JsonValue, model_validator

from opverdict.core.result import Outcome, Result
from opverdict.fleet.requests import CheckedCommit, Digest, Label, Message
from opverdict.fleet.verification import MAX_CASES
from opverdict.fleet.wire import PackedFiles, SentResult, storable

MAX_BACKENDS, MAX_SUITES = 50, 20  # as in any check


def _wheel_name(name: str) -> str:
    try:
        if re.fullmatch(r"\w[\w.+!-]{0,199}", name, re.ASCII) and parse_wheel_filename(name):
            return name
    except ValueError:
        pass
    raise ValueError("must be a wheel's file name, such as onnxruntime-1.26.0-cp312-cp312-linux_x86_64.whl")


def _suite_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name, re.ASCII):
        raise ValueError("a suite's name has up to 100 letters, digits, dots, dashes and underscores")
    return name


def _evidence(details: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if not isinstance(details.get("log", ""), str):
        raise ValueError("log must be text")
    return details


WheelName = Annotated[str, AfterValidator(_wheel_name)]
Position = Annotated[int, Field(ge=0, lt=MAX_CASES)]


class Wheel(Message):
    name: WheelName


class PushedSuite(Message):
    name: Annotated[str, AfterValidator(_suite_name)]
    pack: Digest
    project: Label | None = Field(
        None, description="Only its checks can name it. Default: the token's, if any."
    )


class _Finite(Message):
    model_config = ConfigDict(allow_inf_nan=False)


class SubmittedResult(_Finite):
    outcome: Outcome
    message: str = ""
    load_ms: float | None = None
    run_ms: float | None = None
    max_error: float | None = None
    error_share: float | None = None
    error_steps: float | None = None
    flaky: bool = False
    details: Annotated[dict[str, JsonValue], AfterValidator(_evidence)] | None = None

    def to_result(self) -> Result:
        return SentResult(**dict(self)).to_result()


class SubmittedRun(_Finite):
    backend: Label
    suite: Label
    suite_names: list[str] = Field([], max_length=4, description="How the expectations write its suite.")
    pack: Digest
    state: Literal["finished", "broken"]
    reason: str | None = None
    environment: dict[str, Annotated[str, Field(max_length=2000)]] = Field({}, max_length=100)
    selection: dict[Literal["names", "patterns", "operators", "dtypes"], list[str]] = {}
    options: Annotated[dict[Label, JsonValue], Field(max_length=100), AfterValidator(storable)] = {}
    seconds: float = Field(0, ge=0, le=10**8)
    positions: list[Position] = Field(min_length=1, fail_fast=True, description="In the pack, ascending.")
    results: list[SubmittedResult] = Field([], fail_fast=True, description="One for each position.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.positions != sorted(set(self.positions)):
            raise ValueError("positions must ascend")
        if len(self.results) != (len(self.positions) if self.state == "finished" else 0):
            raise ValueError("a finished run has one result for each position, and a broken run has none")
        return self


class Submission(CheckedCommit):
    runs: list[SubmittedRun] = Field(min_length=1, fail_fast=True)
    files: PackedFiles = []

    @model_validator(mode="after")
    def _fits_a_check(self) -> Self:
        if len({(run.backend, run.suite) for run in self.runs}) < len(self.runs):
            raise ValueError("two runs have the same backend and suite")
        backends, suites = {run.backend for run in self.runs}, {run.suite for run in self.runs}
        if len(backends) > MAX_BACKENDS or len(suites) > MAX_SUITES:
            raise ValueError(f"a check has at most {MAX_BACKENDS} backends and {MAX_SUITES} suites")
        return self
