"""A check, as `opverdict replay` reads it from the service's answers."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field

from opverdict.core.result import Outcome
from opverdict.fleet.portable import PortableBackend
from opverdict.fleet.requests import Build, Digest
from opverdict.fleet.uploads import Position
from opverdict.fleet.verification import MAX_CASES
from opverdict_app.runs.rules.grades import Standard


class CheckBackends(BaseModel):
    is_submitted: bool = Field(description="Its runs were made elsewhere, on backends that are not known.")
    backends: dict[str, PortableBackend] = Field(description="As they are defined now; only with a token.")


class ListedCase(BaseModel):
    """An item of any list of findings. A slowdown is the kind that has a ratio."""

    case: str
    backend: str
    suite: str
    head: Outcome | None = None
    standard: Outcome = Outcome.PASS
    is_strict: bool = False
    base_error: float | None = None
    rate: float | None = None
    passes_needed: int = Field(0, ge=0, le=1000)
    ran_after: list[tuple[Position, Annotated[int, Field(le=MAX_CASES)]]] = []
    ratio: float | None = None
    base_run: int | None = None
    base_build: Build = Build()

    def recurs_as(self, outcome: Outcome, error: float | None = None) -> bool:
        return not Standard(self.standard, self.is_strict, self.base_error).admits(outcome, error)


class FetchedRun(BaseModel):
    backend: str
    suite: str
    pack_digest: Digest
    environment: dict[str, str]
    options: dict[str, Any]


class FetchedCheck(CheckBackends):
    id: int
    project: str
    commit: str
    pull_request: int | None
    conclusion: str | None
    build: Build
    fail_on_new: bool
    runs: list[FetchedRun]
    findings: dict[str, list[ListedCase]]


def lists_of_cases(document: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The fields of a check that list faulty cases, and are not empty."""
    return {
        name: items
        for name, items in document.items()
        if name != "less_accurate"
        and isinstance(items, list)
        and items
        and all(isinstance(i, dict) and "case" in i for i in items)
    }
