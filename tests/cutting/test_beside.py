"""Which inputs a model gets when none are named."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from opverdict.cutting.beside import choose_inputs
from opverdict.cutting.manifest import CutRequest
from support.text_models import parse

X = np.float32([1, 12345, 3])
NEG = parse("g (float[n] x) => (float[n] y) { y = Neg(x) }")
GOOD = {"x": X, "y": -X}
ADAPTER = """
import numpy as np
from opverdict.executor.adapter import Adapter, Session, Unsupported

class Negating(Session):
    def run(self, inputs):
        [x] = inputs.values()
        return [np.where(x == 12345, x, -x)]

class Rare(Adapter):
    def describe(self):
        return {"rare": "1"}

    def load(self, model):
        if model.proto().graph.node[0].op_type != "Neg":
            raise Unsupported("only Neg")
        return Negating()

ADAPTER = Rare
"""


def fill(folder, files):
    for name in ("net.onnx", *files):
        file = folder / name
        file.parent.mkdir(exist_ok=True)
        if file.suffix == ".npz":
            np.savez(file, **files[name])
        else:
            onnx.save(NEG, file) if file.suffix == ".onnx" else onnx.save_tensor(files[name], file)


@pytest.mark.parametrize(
    ("files", "asked", "origin", "unused"),
    [
        ({}, {}, "made up", None),
        ({"io.npz": GOOD}, {}, "from io.npz", None),
        ({"io.npz": GOOD}, {"inputs": "mine.npz"}, "from mine.npz", None),
        ({"io.npz": GOOD}, {"is_seeded": True}, "made up", "io.npz (give it with --inputs)"),
        ({"io.npz": GOOD}, {"dims": {"n": 2}}, "made up", "io.npz (give it with --inputs)"),
        ({"io.npz": {"x": np.int8([1])}}, {}, "made up", "io.npz ('x' is int8[1]"),
        ({"io.npz": GOOD, "other.onnx": None}, {}, "made up", "io.npz (is ambiguous"),
        ({"other/io.npz": GOOD, "net/io.npz": GOOD, "other.onnx": None}, {}, "from net", None),
        ({"case/io.npz": GOOD, "case/model.onnx": None}, {}, "made up", None),
        (
            {f"s{at}/input_0.pb": onnx.numpy_helper.from_array(X) for at in (10, 2)},
            {},
            "from s2",
            "s10 (give",
        ),
    ],
)
def test_data_is_used_or_named(tmp_path, monkeypatch, files, asked, origin, unused):
    monkeypatch.chdir(tmp_path)
    fill(Path(), files)
    choice = choose_inputs(NEG, CutRequest("net.onnx", **asked))
    assert choice.origin == origin
    assert choice.unused.startswith(f"Not used: {unused}") if unused else choice.unused is None


@pytest.mark.slow
def test_a_fault_that_only_the_data_beside_the_model_shows(cli):
    fill(cli.cwd, {"io.npz": GOOD})
    (cli.cwd / "rare.py").write_text(ADAPTER)
    cli.configure(f"[backends.rare]\nadapter = {json.dumps(str(cli.cwd / 'rare.py'))}\n")

    compared = cli("compare", "net.onnx", "-e", "rare", "-e", "rare", timeout=300)
    assert (compared.returncode, "Inputs, from io.npz: x float32[3]" in compared.stdout) == (1, True)
    seeded = cli("model", "net.onnx", "--run", "-e", "rare", "--seed", 0, timeout=300)
    assert (seeded.returncode, "Not used: io.npz" in seeded.stdout) == (0, True)
    reduced = cli("reduce", "net.onnx", "-e", "rare", "-o", "out", "--json", "-", timeout=300)
    assert json.loads(reduced.stdout)["remains"] == ["the input x_0 float32[1]"]
