"""The oracles are written from the spec alone, so ONNX's own examples are an independent check of them."""

from contextlib import suppress
from fnmatch import fnmatch

import numpy as np
import onnx.parser
import pytest

from opverdict.generated.accuracy import ROUNDED
from opverdict.generated.evaluation import evaluate
from opverdict.generated.families import load_families
from opverdict.generated.numbers import Undefined
from opverdict.generated.oracles import ORACLES
from opverdict.generated.reuse import example_at, examples_of
from opverdict.generated.versions import operator_versions

load_families()

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Official cases that an oracle is right not to reproduce: a pattern of names, and why.
EXCEPTIONS = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "counts what ceil_mode reaches beyond the pads, on which the spec is silent; the oracle disputes it"
    ),
}
# `opverdict suite corroborate` holds these oracles against real runtimes instead.
_RANDOM = "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"
WITHOUT_OFFICIAL_CASE = {
    **dict.fromkeys(_RANDOM.split(), "the operator is random, and no official case has a certain answer"),
    "MaxRoiPool": "ONNX has no case of this operator",
}
# The rest of that domain is held against scikit-learn.
ML_WITH_OFFICIAL_CASE = {
    f"ai.onnx.ml.{name}" for name in ("ArrayFeatureExtractor", "Binarizer", "LabelEncoder", "TreeEnsemble")
}


def graphs_with(operator, official):
    """Cases of several nodes, or with the operator in a subgraph, for one that has no case of its own."""
    for position, info in enumerate(official.infos):
        if operator in info.operators and not info.expanded and not info.disputed:
            yield example_at(official, position)


@pytest.mark.parametrize("operator", sorted(ORACLES.keys() & operator_versions() | ML_WITH_OFFICIAL_CASE))
def test_an_oracle_reproduces_the_official_cases(official, operator):
    examples = list(examples_of(operator, official)) or list(graphs_with(operator, official))
    if operator in WITHOUT_OFFICIAL_CASE:
        assert not examples, "ONNX now has a case to check this oracle by: take it off the list"
        pytest.skip(WITHOUT_OFFICIAL_CASE[operator])
    differences = {}
    for example in examples:
        with suppress(Undefined):
            differences[example.draft.name] = example.difference()
    excepted = {name for name in differences if any(fnmatch(name, pattern) for pattern in EXCEPTIONS)}

    assert differences, "no official case checks this oracle"
    assert {name: text for name, text in differences.items() if text and name not in excepted} == {}


def test_a_coarse_type_within_a_subgraph_sets_the_tolerance():
    branch = "g () => (float y) { square = Mul(x, x) y = Cast<to = 1>(square) }"
    node = onnx.parser.parse_node(f"z = If(truth) <then_branch = {branch}, else_branch = {branch}>")
    found = evaluate([node], {"truth": np.array(True), "x": np.array(0.3, np.float16)}, 21)

    assert found.allowance.tolerance(found.dtypes) == ROUNDED.tolerance(["float16"])
