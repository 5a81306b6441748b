"""Values beyond a few megabytes stay in their files, and must mean what small ones do."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from opverdict.core.buffers import LARGE, is_mapped
from opverdict.core.errors import OpverdictError
from opverdict.core.values import from_numpy
from opverdict.suites import protos
from opverdict.suites.user_files import content_of

COUNT = 2 * LARGE + 3
TENSOR = onnx.TypeProto()


def numbers(dtype, count=COUNT):
    return (np.arange(count) % 7).astype(dtype)


def read(folder, message, declared=TENSOR):
    (folder / "value.pb").write_bytes(message.SerializeToString())
    return protos.parse_value(content_of(folder / "value.pb"), declared)


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.bfloat16, ml_dtypes.int4])
def test_raw_data_is_read_and_written_as_onnx_does(tmp_path, dtype):
    message = numpy_helper.from_array(array := numbers(dtype), "x")
    name, value = read(tmp_path, message)
    assert (name, value) == ("x", from_numpy(array))
    assert b"".join(protos.serialised(value, TENSOR, name)) == message.SerializeToString()


@pytest.mark.parametrize(("field", "dtype"), [("float_data", "float32"), ("int64_data", "int64")])
def test_a_typed_field_is_left_in_place_only_if_it_holds_plain_bytes(tmp_path, field, dtype):
    array = -numbers(dtype, LARGE // 3)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    _, value = read(tmp_path, onnx.TensorProto(data_type=kind, dims=array.shape, **{field: array.tolist()}))
    assert (value, is_mapped(value.data)) == (from_numpy(array), field == "float_data")


def test_each_tensor_of_a_sequence_is_found_at_its_own_place(tmp_path):
    arrays = [numbers(np.uint8), np.uint8([1, 2]), numbers(np.uint8)[3:]]
    declared = helper.make_sequence_type_proto(helper.make_tensor_type_proto(onnx.TensorProto.UINT8, None))
    assert read(tmp_path, numpy_helper.from_list(arrays), declared)[1] == from_numpy(arrays)


def test_a_large_file_is_checked_as_a_small_one_is(tmp_path):
    message = numpy_helper.from_array(numbers(np.uint8))
    message.dims[0] += 1
    with pytest.raises(ValueError, match="but the data holds"):
        read(tmp_path, message)
    message.data_location = onnx.TensorProto.EXTERNAL
    message.external_data.add(key="location", value="other.bin")
    with pytest.raises(ValueError, match="cannot have external data"):
        read(tmp_path, message)


@pytest.mark.parametrize("kept", [None, LARGE, 0])
def test_damage_to_a_large_case_is_found(tmp_path, roots, build, kept):
    x = numbers(np.float32, LARGE // 2)
    pack = build(roots.case(tmp_path / "large", input_0=x, input_1=x, output_0=x - x))
    assert pack.case(0).data_sets[0].inputs["b"] == from_numpy(x)
    content = (pack.folder / "cases.bin").read_bytes()
    (pack.folder / "cases.bin").write_bytes(content[:-1] + b"\1" if kept is None else content[:kept])
    with pytest.raises(OpverdictError, match="does not match its digest"):
        pack.case(0)
