import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from opverdict.suites import paths
from opverdict.suites.pack import Pack


class Roots:
    """Writes case folders as ONNX's own tools do."""

    A, B = np.float32([5, 7]), np.float32([1, 2])

    def model(self, inputs=("a", "b"), initializers=()):
        declared = [helper.make_tensor_value_info(name, 1, [None]) for name in (*inputs, "y")]
        node = helper.make_node("Sub", ["a", "b"], ["y"])
        graph = helper.make_graph([node], "sub", declared[:-1], declared[-1:], initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)

    def case(self, folder, model=None, *, error=0, files=None, **data):
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model or self.model(), folder / "model.onnx")
        usual = {"input_0": self.A, "input_1": self.B, "output_0": self.A - self.B + np.float32(error)}
        self.data_set(folder / "test_data_set_0", **{**usual, **data})
        for name, text in (files or {}).items():
            (folder / name).write_bytes(text.encode())
        return folder

    def data_set(self, folder, **data):
        folder.mkdir()
        for name, value in data.items():
            if value is not None:
                message = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                content = message if isinstance(message, bytes) else message.SerializeToString()
                (folder / f"{name}.pb").write_bytes(content)

    def external(self, location, dims=(2,)):
        weights = onnx.TensorProto(name="b", data_type=1, dims=dims, data_location=onnx.TensorProto.EXTERNAL)
        weights.external_data.add(key="location", value=str(location))
        return self.model(["a"], [weights])


@pytest.fixture(scope="session")
def roots():
    return Roots()


@pytest.fixture
def build(tmp_path_factory):
    """The pack of a path, built in this process."""

    def build(path):
        folder = tmp_path_factory.mktemp("pack")
        paths.main(str(folder), str(path))
        return Pack(folder)

    return build
