"""`ml` and `contrib` have the values and the sizes that only some faults need."""

from dataclasses import replace

import numpy as np
import pytest

from opverdict.generated.families import load_families
from opverdict.generated.samplers import VALUES
from opverdict.generated.sites import Site
from opverdict.generated.versions import ML, versions_of

load_families()
TREES = ["TreeEnsemble", "TreeEnsembleRegressor", "TreeEnsembleClassifier"]


def trials_of(operator):
    schema = versions_of(operator)[-1]
    return schema, [x for each in VALUES[operator] for x in each(Site(schema, "float32", 0, each.__name__))]


@pytest.mark.parametrize("operator", [*TREES, "LinearRegressor", "LinearClassifier", "SVMClassifier"])
def test_a_case_tells_softmax_zero_from_softmax(operator):
    schema, trials = trials_of(f"{ML}.{operator}")
    plain, gaps = {"SOFTMAX_ZERO": "SOFTMAX", 3: 1}, [0]
    for trial in trials:
        if other := plain.get(trial.attributes.get("post_transform")):
            twin = replace(trial, attributes={**trial.attributes, "post_transform": other})
            drafts = [each.draft_for(schema, "") for each in (trial, twin)]
            own, wrong = (each.evaluated() for each in drafts)
            name = drafts[0].outputs[-1]
            gaps.append(0 if own.disputed else np.abs(own.values[name] - wrong.values[name]).max())

    assert max(gaps) > 0.1


@pytest.mark.parametrize("operator", TREES)
def test_trees_have_more_of_everything_than_a_narrow_integer_can_number(operator):
    _, trials = trials_of(f"{ML}.{operator}")

    def most(*names, by=max):
        return max(by(each.attributes[name]) for each in trials for name in names if name in each.attributes)

    assert most("nodes_featureids") > 65_535
    assert most("leaf_targetids", "target_ids", "class_ids") > 256
    assert most("tree_roots", "nodes_treeids", by=lambda ids: len({*ids})) > 256


def test_a_quantised_product_has_the_size_of_a_real_layer():
    _, trials = trials_of("com.microsoft.MatMulNBits")

    assert max(min(each.attributes["K"], each.attributes["N"]) for each in trials) >= 2048
