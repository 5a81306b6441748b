"""Stops a fleet's run halfway, so that a fault meets it in the middle whatever the machine's speed."""

import json

import numpy as np
import psutil
from onnx import TensorProto, helper, numpy_helper

from support.faults import faulty_section, wait_until

CASES = 32
_GRAPHS = ["wrong", "refused", *["right"] * 14, *["gated"] * 16]
_FAULTS = {"wrong": "add_fifty", "refused": "not_implemented", "gated": "wait_at_gate"}


def _write_suite(folder, graphs):
    for number, name in enumerate(graphs):
        x, y = (helper.make_tensor_value_info(each, TensorProto.FLOAT, [1]) for each in "xy")
        graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], name, [x], [y])
        data = folder / f"test_{number:02}" / "test_data_set_0"
        data.mkdir(parents=True)
        (data.parent / "model.onnx").write_bytes(helper.make_model(graph).SerializeToString())
        tensor = numpy_helper.from_array(np.array([number], np.float32)).SerializeToString()
        for file in ("input_0.pb", "output_0.pb"):
            (data / file).write_bytes(tensor)
    return f"[suites.{folder.name}]\npath = {json.dumps(str(folder))}\n"


class Gate:
    """While it is shut, the backend `gated` waits in the suite `single`, and in the rest of `halves`."""

    def __init__(self, folder):
        self._folder = folder
        self.config = (
            faulty_section(_FAULTS, folder, "gated", timeout=600)
            + _write_suite(folder / "halves", _GRAPHS)
            + _write_suite(folder / "single", ["gated"])
        )

    def shut(self):
        for mark in self._folder.glob("waiting-*"):
            mark.unlink()
        (self._folder / "gate").touch()

    def open(self):
        (self._folder / "gate").unlink(missing_ok=True)

    def holds(self, worker):
        children = psutil.Process(worker.pid).children(recursive=True)
        return any((self._folder / f"waiting-{child.pid}").exists() for child in children)

    def halfway(self, fleet):
        """The id of a new check, once half of it is recorded and every worker is in the middle of a shard."""
        self.shut()
        check_id = fleet.trigger("gated", suites=["halves"])
        wait_until(lambda: all(map(self.holds, fleet.live_workers())), pause=0.1)
        wait_until(lambda: recorded(fleet, check_id) == CASES // 2, pause=0.1)
        return check_id


def recorded(fleet, check_id):
    return sum(run["done"] for run in fleet.get(f"/checks/{check_id}")["runs"])
