"""A check, as `opverdict replay` reads it from the service's answers."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from opverdict.core.result import Outcome, rank
from opverdict.fleet.portable import PortableBackend
from opverdict.fleet.requests import Build, Digest


class CheckBackends(BaseModel):
    is_submitted: bool = Field(description="Its runs were made elsewhere, on backends that are not known.")
    backends: dict[str, PortableBackend] = Field(description="As they are defined now; only with a token.")


class ListedCase(BaseModel):
    """An item of any list of findings. A slowdown is the kind that has a ratio."""

    case: str
    backend: str
    suite: str
    base: Outcome | None = None
    head: Outcome | None = None
    ratio: float | None = None
    base_run: int | None = None
    base_build: Build = Build()

    def recurs_as(self, outcome: Outcome) -> bool:
        """It is mended once it does as well as on the base, and better than in the check."""
        wanted = max(rank(self.base or Outcome.ERROR), rank(self.head or Outcome.ERROR) + 1)
        return rank(outcome) < min(wanted, rank(Outcome.PASS))


class CheckedRun(BaseModel):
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
    runs: list[CheckedRun]
    findings: dict[str, list[ListedCase]]


def lists_of_cases(document: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The fields of a check that list cases, and are not empty."""
    return {
        name: items
        for name, items in document.items()
        if isinstance(items, list) and items and all(isinstance(i, dict) and "case" in i for i in items)
    }
