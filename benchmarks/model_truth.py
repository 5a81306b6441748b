"""Finds out whether a whole model really works on a runtime, with none of opverdict's code for models.

The right answer is that of ONNX's reference evaluator. Where the evaluator fails, takes too long or is
contradicted by onnxruntime without optimisation, it is the latter's. A model works if it runs and each
output has the right shape and dtype, and is near enough: no element may be further off than a share of the
output's largest magnitude. That is 0.1%, or 2% with float16 inside, or 10% if the model is quantised,
where one rounding moves a value by a whole step and later layers spread that. Without optimisation,
MatMulNBits computes in floats whatever its accuracy level.

A model with symbolic sizes that fails as it is gets a second try, with the inputs' sizes written into it.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx

DIRECT_RUN = Path(__file__).with_name("direct_run.py")
MOST_SECONDS = 300
REFERENCE_SECONDS = 90
FLOAT32_SHARE, FLOAT16_SHARE, QUANTISED_SHARE = 0.001, 0.02, 0.1
QUANTISERS = {"QuantizeLinear", "DynamicQuantizeLinear", "MatMulNBits"}
SIZES = {"batch": 1, "past": 8, "sequence": 16, "channel": 3, "height": 224, "width": 224}
# A 4-bit decoder gets an English prompt. On random tokens or a random cache, the rounding that its accuracy
# level allows moves its outputs by more than a tenth.
SENTENCE = [504, 3575, 282, 4649, 314, 7042, 28, 284, 260, 3575, 282, 4521, 314, 260, 2240, 282]
PROMPT = {"past_sequence_length": 0, "kv_cache_dim": 64}


@dataclass(frozen=True)
class Truth:
    works: bool
    cause: str
    answer: str  # where the right answer came from


class DidNotRun(Exception):
    pass


def size_of(axis: str, own: dict[str, int]) -> int:
    """An axis named `a + b` is a sum, as is that of the mask over a cache."""
    if axis in own:
        return own[axis]
    sizes = []
    for term in axis.lower().split("+"):
        known = [size for word, size in SIZES.items() if word in term]
        if not known and not term.strip().isdecimal():
            sys.exit(f"no size is known for the axis {axis!r}; add one to SIZES in {Path(__file__).name}")
        sizes.append(known[0] if known else int(term))
    return sum(sizes)


def seeded_inputs(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    weights = {tensor.name for tensor in graph.initializer}
    fed = {each.name: each.type.tensor_type for each in graph.input if each.name not in weights}
    cached = SIZES["past"] if any("past" in name for name in fed) else 0
    own = PROMPT if any(node.op_type == "GroupQueryAttention" for node in graph.node) else {}
    inputs = {}
    for name, kind in fed.items():
        shape = [x.dim_value or size_of(x.dim_param, own) for x in kind.shape.dim]
        if "mask" in name:
            values = np.ones(shape)
            values[..., -2:] = bool(own)  # padding
        elif "position" in name:
            values = np.broadcast_to(cached + np.arange(shape[-1]), shape)
        elif "type_ids" in name:
            values = np.zeros(shape)
        elif "ids" in name and own:
            values = np.reshape(SENTENCE, shape)
        elif "ids" in name:
            values = random.integers(1000, 20000, shape)
        else:
            values = random.uniform(-1, 1, shape)
        inputs[name] = values.astype(onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return inputs


def allowed_share(graph: onnx.GraphProto) -> float:
    if any(node.op_type in QUANTISERS for node in graph.node):
        return QUANTISED_SHARE
    has_float16 = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in graph.initializer)
    return FLOAT16_SHARE if has_float16 else FLOAT32_SHARE


def write_sizes(model: Path, inputs: dict[str, np.ndarray], sized: Path) -> bool:
    """False if the model has no symbolic size to set."""
    loaded = onnx.load(model)
    graph = loaded.graph
    fed = [
        (each.type.tensor_type.shape.dim, inputs[each.name]) for each in graph.input if each.name in inputs
    ]
    if all(axis.dim_value for axes, _ in fed for axis in axes):
        return False
    for axes, array in fed:
        for axis, size in zip(axes, array.shape, strict=True):
            axis.dim_value = size
    graph.ClearField("value_info")  # tract would find its symbols at odds with the sizes
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.save(loaded, sized)
    return True


class Trial:
    """One model with its inputs and the right answer to them."""

    def __init__(self, model: Path, scratch: Path) -> None:
        graph = onnx.load(model, load_external_data=False).graph
        self.model, self.scratch = model, scratch
        self.names = [output.name for output in graph.output]
        self.share = allowed_share(graph)
        self.inputs = seeded_inputs(graph)
        np.savez(scratch / "inputs.npz", **self.inputs)
        self.expected, self.answer = self._right_answer()

    def truth(self, runtime: str, python: str) -> Truth:
        works, cause = self._try(self.model, runtime, python)
        sized = self.scratch / "sized.onnx"
        if not works and write_sizes(self.model, self.inputs, sized):
            works, with_sizes = self._try(sized, runtime, python)
            if with_sizes != cause:
                cause = f"with sizes it {with_sizes}; without them it {cause}"
        return Truth(works, cause, self.answer)

    def _try(self, model: Path, runtime: str, python: str) -> tuple[bool, str]:
        try:
            return self._compare(self._run(model, runtime, python), self.expected)
        except DidNotRun as error:
            return False, str(error)

    def _right_answer(self) -> tuple[list[np.ndarray], str]:
        try:
            unoptimised = self._run(self.model, "unoptimised", sys.executable)
        except DidNotRun as error:
            sys.exit(f"{self.model} has no right answer, since onnxruntime {error}")
        try:
            reference = self._run(self.model, "reference", sys.executable, REFERENCE_SECONDS)
            agrees, cause = self._compare(reference, unoptimised)
        except DidNotRun as error:
            agrees, cause = False, str(error)
        if agrees:
            return reference, "the reference evaluator"
        return unoptimised, f"onnxruntime without optimisation (the reference evaluator {cause})"

    def _run(self, model: Path, runtime: str, python: str, seconds: int = MOST_SECONDS) -> list[np.ndarray]:
        outputs = self.scratch / f"{runtime}.npz"
        command = [python, DIRECT_RUN, runtime, model, self.scratch / "inputs.npz", outputs, *self.names]
        environment = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "RUST_BACKTRACE": "0"}
        try:
            ended = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise DidNotRun(f"takes over {seconds} s") from None
        if ended.returncode < 0:
            raise DidNotRun(f"crashes with signal {-ended.returncode}")
        if ended.returncode:
            raise DidNotRun("does not run: " + ended.stderr.strip().rpartition("\n")[2])
        with np.load(outputs) as arrays:
            return list(arrays.values())

    def _compare(self, outputs: list[np.ndarray], expected: list[np.ndarray]) -> tuple[bool, str]:
        shares = []
        for name, got, right in zip(self.names, outputs, expected, strict=True):
            if (got.dtype, got.shape) != (right.dtype, right.shape):
                return False, f"gives {name} as {got.dtype}{got.shape}, not {right.dtype}{right.shape}"
            largest = float(np.abs(right).max()) or 1
            shares.append(np.abs(got.astype(np.float64) - right).max() / largest)
        worst = np.max(shares)  # unlike Python's, it keeps a NaN
        return bool(worst <= self.share), f"is off by {worst:.2g} of the largest, where {self.share} may be"


def truths(model: Path, pythons: dict[str, str]) -> dict[str, Truth]:
    """For each runtime. They are kept in `truth.json` beside the model, until the model changes."""
    file = model.with_name("truth.json")
    with model.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    kept = json.loads(file.read_text()) if file.exists() else {}
    if kept.get(model.name, {}).get("sha256") != digest:
        kept[model.name] = {"sha256": digest}
    entry = kept[model.name]
    if missing := [runtime for runtime in pythons if runtime not in entry]:
        with tempfile.TemporaryDirectory() as scratch:
            trial = Trial(model, Path(scratch))
            entry |= {runtime: asdict(trial.truth(runtime, pythons[runtime])) for runtime in missing}
        file.write_text(json.dumps(kept, indent=2) + "\n")
    return {runtime: Truth(**entry[runtime]) for runtime in pythons}
