"""Each operator has a case in which a session that repeats its last output is wrong."""

import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from opverdict.core.compare import compare_outputs
from opverdict.core.values import from_numpy, to_numpy
from opverdict.generated.assembly import assemble
from opverdict.generated.families import load_families, other_values
from opverdict.generated.samplers import COMPOSERS
from opverdict.generated.versions import operator_versions
from opverdict.suites.catalog import recipe_for

# Their outputs follow from their attributes, and from their inputs' shapes or presence.
BLIND_TO_VALUES = {
    *("Constant", "EyeLike", "OptionalHasElement", "SequenceEmpty", "SequenceLength", "Shape", "Size"),
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
}


def outline(value):
    return list(map(outline, value)) if isinstance(value, list) else value and value[:2]


@pytest.mark.slow
def test_every_operator_has_two_data_sets_with_the_same_shapes_and_unlike_answers(pack_cache):
    pack = pack_cache.build(recipe_for("generated"))
    positions = [at for at, info in enumerate(pack.infos) if info.name.endswith("/other_values")]

    for position, case in zip(positions, pack.read(positions), strict=True):
        info, (first, second) = pack.infos[position], case.data_sets
        stale = [first.outputs[name] for name in case.output_names]
        assert outline([*first.inputs.values()]) == outline([*second.inputs.values()]), info.name
        assert compare_outputs(case.output_names, stale, second.outputs, case.tolerance), info.name
        assert not info.disputed
    assert {pack.infos[at].name.split("/")[0] for at in positions} == {*operator_versions()} - BLIND_TO_VALUES


def test_the_pairs_that_have_no_oracle_agree_with_the_reference_evaluator():
    load_families()
    own = [each for found in COMPOSERS.values() for each in found if each.__module__ == other_values.__name__]
    drafts = [draft for composer in own for draft in composer(0) if draft.oracle]
    assert len(drafts) == 8

    for draft in drafts:
        info, case = assemble(draft)
        onnx.checker.check_model(case.model, full_check=True)
        assert info.name.split("/")[2] == info.dtype
        if draft.nodes[0].op_type == "ImageDecoder":  # which the evaluator leaves to Pillow
            continue
        for data in case.data_sets:
            inputs = {name: to_numpy(value) for name, value in data.inputs.items()}
            answers = from_numpy(ReferenceEvaluator(case.model).run(None, inputs))
            assert not compare_outputs(case.output_names, answers, data.outputs, case.tolerance), info.name
