"""The patterns that optimisers match, and the steps of free growth."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opverdict import graph_suite
from opverdict.generated.families import load_families
from opverdict.graph_suite.misses import PatternGraph

Build = Callable[[PatternGraph], str | Sequence[str]]  # gives the pattern's outputs

# An option that is repeated is drawn more often.
OPSETS = (11, 12, 13, 13, 14, 15, 17, 17, 18, 18, 19, 21, 21)
FLOAT32 = ("float32",)
FLOATS = (*FLOAT32 * 6, "float16", "float64")
NUMBERS = (*FLOATS, "int32", "int64")


@dataclass(frozen=True)
class Pattern:
    title: str
    build: Build
    dtypes: Sequence[str]
    opsets: Sequence[int]
    weight: int  # its share of the graphs


PATTERNS: dict[str, Pattern] = {}


def pattern(
    title: str, dtypes: Sequence[str] = FLOATS, opsets: Sequence[int] = OPSETS, weight: int = 1
) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        if PATTERNS.setdefault(title, Pattern(title, build, dtypes, opsets, weight)).build is not build:
            raise ValueError(f"two patterns are named {title}")
        return build

    return register


@functools.cache
def load() -> None:
    load_families()
    for package in (f"{graph_suite.__name__}.{each}" for each in ("steps", "patterns")):
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{module.name}")
