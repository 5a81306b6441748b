import numpy as np
import onnx
import pytest
from hypothesis import given

from opverdict.core import dtypes
from opverdict.core.values import dtypes_in, from_numpy, numpy_dtype, to_numpy
from support.tensors import tensor, tensors


def test_every_element_type_of_onnx_is_known_by_the_dtype_that_onnx_gives_it():
    official = {
        code: onnx.helper.tensor_dtype_to_np_dtype(code) for code in onnx.TensorProto.DataType.values()[1:]
    }
    assert {code: numpy_dtype(dtype.name) for code, dtype in dtypes.BY_ONNX_TYPE.items()} == official


@given(tensors)
def test_a_tensor_survives_numpy(value):
    assert from_numpy(to_numpy(value)) == value


def test_sequences_maps_and_optionals_survive_numpy():
    value = [None, [tensor([1], "int4")], {"cat": tensor(0.5)}, {7: tensor("dog", "string")}]
    assert from_numpy(to_numpy(value)) == value
    assert dtypes_in(value) == {"int4", "float32", "string"}


def test_a_runtime_that_overwrites_its_input_does_not_change_the_case():
    value = tensor([1, 2])._replace(data=bytearray(tensor([1, 2]).data))
    to_numpy(value)[0] = 9
    assert value == tensor([1, 2])


@pytest.mark.parametrize(
    ("spelled", "meant"),
    [
        (np.array([[1, 2], [3, 4]], np.int32).T, tensor([[1, 3], [2, 4]], "int32")),
        (np.array([1, 2], ">i4"), tensor([1, 2], "int32")),
        (np.float32(2), tensor(2)),
        (np.array(["é"]), tensor(["é"], "string")),
        (np.array(["é".encode()], object), tensor(["é"], "string")),
        ((np.float32(2),), [tensor(2)]),
        ({np.int64(1): 0.5}, {1: tensor(0.5)}),
    ],
)
def test_how_a_runtime_spells_a_value_makes_no_difference(spelled, meant):
    assert from_numpy(spelled) == meant


def test_bytes_that_are_not_utf8_stay_distinct():
    assert from_numpy(np.array([b"\xfe"], object)) != from_numpy(np.array([b"\xff"], object))


@pytest.mark.parametrize("value", [object(), np.array([1], object), np.array(["2020"], "datetime64[Y]")])
def test_it_refuses_what_onnx_has_no_type_for(value):
    with pytest.raises(TypeError, match="is not a"):
        from_numpy(value)
