"""The pack of the official suite."""

import shutil
from collections import Counter

import onnx
import pytest

from opverdict.core.errors import OpverdictError
from opverdict.core.readings import objection
from opverdict.core.values import from_numpy
from opverdict.runner.canary import CANARIES
from opverdict.suites.catalog import recipe_for
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import PackCache
from support.spoilt_answers import excused_faults


@pytest.fixture(scope="module")
def pack(real_home):
    return PackCache(real_home).find(recipe_for("onnx"))


@pytest.fixture(scope="module")
def infos(pack):
    return {info.name: info for info in pack.infos}


@pytest.mark.slow
def test_a_second_build_has_the_same_digests(pack, tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "77")  # so that uninitialised memory would differ
    again = PackCache(tmp_path).build(recipe_for("onnx"))
    assert again.infos == pack.infos
    assert again.digest == pack.digest


def test_random_and_undefined_cases_are_disputed(infos):
    disputed = Counter(info.operators for info in infos.values() if info.disputed)
    assert disputed == {("Bernoulli",): 6, ("Dropout",): 4, ("Cast",): 8, ("CastLike",): 16}
    assert not infos["test_training_dropout_zero_ratio"].disputed


def test_operators_come_from_the_graph_and_its_subgraphs(infos):
    assert infos["test_scan9_sum"].operators == ("Add", "Identity", "Scan")
    assert infos["test_scan9_sum"].subjects == ("Scan",)
    assert {info.name[:8] for info in infos.values() if "Add" in info.subjects} == {"test_add"}
    assert infos["test_adam"][1:4] == (("ai.onnx.preview.training.Adam",), 1, ("float32", "int64"))


def test_an_expanded_case_belongs_to_its_function(infos):
    assert {info.name for info in infos.values() if info.expanded} == {n for n in infos if "_expanded" in n}
    assert infos["test_softmax_axis_0_expanded_ver18"].operators == ("Softmax",)
    assert infos["test_sequence_map_add_2_sequences_expanded"].operators == ("SequenceMap",)


def test_a_damaged_pack_is_refused_rather_than_blamed_on_the_runtime(pack, tmp_path):
    copy = Pack(shutil.copytree(pack.folder, tmp_path / "copy"))
    with open(copy.folder / "cases.bin", "r+b") as file:
        file.seek(400)
        file.write(b"damage")
    with pytest.raises(OpverdictError, match="test_abs does not match its digest"):
        copy.case(0)


@pytest.mark.parametrize("operator", CANARIES)
def test_canaries_are_valid_models(operator):
    model = onnx.load_from_string(CANARIES[operator].model)
    onnx.checker.check_model(model, full_check=True)
    assert [node.op_type for node in model.graph.node] == [operator]


def test_no_official_dispute_is_an_amnesty(pack):
    positions = [at for at, info in enumerate(pack.infos) if info.disputed]

    assert [fault for case in pack.read(positions) for fault in excused_faults(case)] == []


def test_dropout_may_keep_any_element_but_must_scale_it_and_say_so(pack):
    case = pack.case([info.name for info in pack.infos].index("test_training_dropout_mask"))
    x, ratio, _ = (value.numpy() for value in case.data_sets[0].inputs.values())
    kept = x > 0

    def verdict(y, mask):
        return objection(case, 0, from_numpy([y.astype(x.dtype), mask]))

    assert verdict(x * kept / (1 - ratio), kept) is None
    assert verdict(x * kept, kept)
    assert verdict(x * kept / (1 - ratio), ~kept)
