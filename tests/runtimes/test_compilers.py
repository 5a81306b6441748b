"""TVM and IREE, really installed. Releases are pinned, since their bugs are what is expected."""

import pytest

from opverdict.core.errors import BrokenBackend
from opverdict.runtimes.iree.settings import compiler_flags
from support.reproducing import assert_every_cause_repeats

CASES = """
import ml_dtypes, numpy as np, onnx
from opverdict.cases import model_case, node_case

def graph(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)

# Any conversion on the way would change one of these.
inputs = {
    "u": np.uint8([100, 27]), "unused": np.float32([]), "d": np.float64(2.0**-40), "i": np.int64([2**40 + 1]),
    "b": np.array([True, False]), "h": np.array([1.5, -2], ml_dtypes.bfloat16),
}
outputs = [np.uint8([200, 54]), np.float64(1 + 2.0**-40), np.int64([2**41 + 2]), ~inputs["b"], -inputs["h"]]
model_case("exact", graph('''
    g (uint8[2] u, float[0] unused, double d, int64[1] i, bool[2] b, bfloat16[2] h)
    => (uint8[2] U, double D, int64[1] I, bool[2] B, bfloat16[2] H) <double one = {1}>
    { U = Add(u, u) D = Add(d, one) I = Add(i, i) B = Not(b) H = Neg(h) }
'''), inputs, outputs, rtol=0, atol=0)
one = np.float32([1])
model_case("overridden", graph("g (float[1] x, float[1] w = {5}) => (float[1] y) { y = Add(x, w) }"),
    {"x": one, "w": one}, [one + one])
node_case("unknown", "Unknown", [one], [one], domain="example")
"""
# In inference mode, the batch's own statistics would not be used, and the answer would be 1 and 3.
TVM = """
node_case("wrong", "Cast", [one * np.nan], [(one * np.nan).astype(ml_dtypes.float8_e4m3fn)],
    attributes={"to": 17})
model_case("training", graph('''g (float[2,1,1,1] x) => (float[2,1,1,1] y)
    <float[1] one = {1}, float[1] zero = {0}>
    { y, mean, variance = BatchNormalization<training_mode = 1>(x, one, zero, zero, one) }
'''), [np.float32([1, 3]).reshape(2, 1, 1, 1)], [np.float32([-1, 1]).reshape(2, 1, 1, 1)])
"""
OWN = {
    "tvm@0.27.0.post1": TVM,
    "iree@3.14.0": 'node_case("wrong", "Det", [np.float32([[0, 1], [2, 3]])], [np.float32(-2)])',
}


@pytest.mark.slow
@pytest.mark.parametrize("backend", OWN)
def test_values_cross_exactly_refusals_are_known_and_a_failure_repeats_alone(cli, backend):
    (cli.cwd / "cases.py").write_text(CASES + OWN[backend])

    process, report = cli.run_json("cases.py", "-e", backend, "-j", 1, "--no-constants", timeout=600)

    [run] = report["runs"]
    results = {each["case"]: each for each in run["results"]}
    outcomes = {name: each["outcome"] for name, each in results.items()}
    if backend.startswith("tvm"):
        assert outcomes.pop("training") == "pass"
    assert outcomes == {
        "exact": "pass",
        "overridden": "unsupported",
        "unknown": "unsupported",
        "wrong": "wrong",
    }, process.stdout
    assert "Unknown" in results["unknown"]["message"].splitlines()[0]
    assert "constants" not in run["environment"]
    name, version = backend.split("@")
    assert run["environment"][name] == version
    assert_every_cause_repeats(cli, 1, "cases.py", "--no-constants")


def test_a_users_flags_come_last_and_must_be_a_list():
    flags = compiler_flags({"target": "vmvx", "flags": ["--iree-input-demote-f64-to-f32=true"]})

    assert "--iree-hal-target-backends=vmvx" in flags
    assert flags[-1] == "--iree-input-demote-f64-to-f32=true"
    with pytest.raises(BrokenBackend, match="must be a list"):
        compiler_flags({"flags": "--iree-opt-level=O3"})
