"""A case with external weights, and ways to damage stored files."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from opverdict.core.case import Case, CaseInfo, DataSet, ModelFile, Tolerance
from opverdict.fleet.wheels import digest_of, store_wheel
from opverdict.process.stamps import stamp_of
from opverdict.suites.pack import write_pack
from opverdict.suites.pack_cache import PackCache


def weighted_suite(folder):
    """One case, `add`, which onnxruntime gets wrong if its `weights.bin` is zeroed."""
    data = folder / "add" / "test_data_set_0"
    data.mkdir(parents=True)
    values = np.arange(8, dtype=np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[8] x) => (float[8] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(numpy_helper.from_array(values, "w"))
    onnx.save(
        model,
        data.parent / "model.onnx",
        save_as_external_data=True,
        location="weights.bin",
        size_threshold=0,
    )
    onnx.save_tensor(numpy_helper.from_array(values, "x"), data / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(2 * values, "y"), data / "output_0.pb")
    return folder


def weighted_pack(home):
    """In the pack cache of `home`, without a builder's process."""
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        model = ModelFile(weighted_suite(Path(scratch)) / "add" / "model.onnx", ("weights.bin",))
        case = Case(model, ("y",), (DataSet({}, {}),), Tolerance())
        write_pack(Path(scratch, "draft"), [(CaseInfo("add", ("Add",), 17, ()), case)], {})
        return PackCache(home).adopt(Path(scratch, "draft"))


def kept_wheel(home, wheel):
    return store_wheel(home, Path(shutil.copy(wheel, home)), digest_of(wheel), wheel.name)


def overwrite(file, content):
    """In place, and with its mtime put back."""
    before = file.stat()
    with file.open("r+b") as opened:
        opened.write(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def zero(file):
    overwrite(file, bytes(file.stat().st_size))


def as_if_rotten(file, folder, record):
    """Its damage then shows in no stamp, as when a disk has done it."""
    moment, stamps = json.loads(record.read_text())
    record.write_text(json.dumps([moment, {**stamps, file.relative_to(folder).as_posix(): stamp_of(file)}]))
