"""Disagreements with runtimes that were checked against the spec, and in which the expected value stands."""

import fnmatch
import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

# How the names of each suite's cases begin. All others are of `generated`.
_BEGINNINGS = {
    "contrib": ("com.microsoft.", "SimplifiedLayerNormalization/"),
    "ml": ("ai.onnx.ml.",),
    "graphs": ("graphs/",),
}


@dataclass(frozen=True)
class Review:
    family: str
    backends: list[str]  # that get it wrong
    cases: list[str]  # patterns
    example: str  # one case's name
    finding: str
    report: str | None = None  # the URL of a public one

    @property
    def suite(self) -> str:
        found = (suite for suite, words in _BEGINNINGS.items() if self.example.startswith(words))
        return next(found, "generated")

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
