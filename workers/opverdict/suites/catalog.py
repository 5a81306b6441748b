"""From a suite's name to the recipe for its pack."""

from __future__ import annotations

from importlib import metadata

from opverdict.core.errors import OpverdictError
from opverdict.suites.shelf import Recipe

BUILT_IN = {
    "onnx": "ONNX's official node and simple cases",
    "onnx-models": "ONNX's official light models",
}
GENERATOR_PACKAGES = ("onnx", "numpy", "ml_dtypes")  # the bytes of official cases depend on all three


def recipe_for(suite: str) -> Recipe:
    if suite not in BUILT_IN:
        raise OpverdictError(f"there is no suite {suite!r}; choose from {', '.join(BUILT_IN)}")
    return Recipe("opverdict.suites.official", (suite,), tuple(map(metadata.version, GENERATOR_PACKAGES)))
