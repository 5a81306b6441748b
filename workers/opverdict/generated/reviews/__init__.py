"""Disagreements with runtimes that were checked against the spec, and in which the expected value stands."""

import fnmatch
import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Review:
    family: str
    backends: list[str]  # that get it wrong
    cases: list[str]  # patterns
    example: str  # one case's name
    finding: str

    def covers(self, backend: str, case: str) -> bool:
        return backend in self.backends and bool(self._pattern.match(case))

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(fnmatch.translate, self.cases)))


def load_reviews() -> list[Review]:
    return [
        Review(path.stem, **entry)
        for path in sorted(Path(__file__).parent.glob("*.toml"))
        for entry in tomllib.loads(path.read_text(encoding="utf-8")).get("review", ())
    ]
