"""The adapter of `mutations.py`: onnxruntime with one kind of fault, or one harmless change.

Only models of one node are changed, so that each verdict speaks of one operator.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from opverdict.core.values import from_numpy
from opverdict.executor.adapter import Model, Session
from opverdict.runtimes.onnxruntime.adapter import OrtAdapter


class Call(NamedTuple):
    node: onnx.NodeProto
    x: list[Any]  # the node's inputs, constants included
    run: Callable[[list[Any]], list[Any]]  # the sound runtime
    memory: dict[Any, Any]  # of this session
    shared: dict[Any, Any]  # of this process
    threads: int

    def attribute(self, name: str, default: Any = None) -> Any:
        return attribute(self.node, name, default)


class Kind(NamedTuple):
    operators: list[str]
    edit: Callable[[onnx.NodeProto], Any] | None = None
    call: Callable[[Call], list[Any]] | None = None
    precision: str | None = None  # that the backend declares


def attribute(node, name, default=None):
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def put(node, **values):
    """None removes the attribute."""
    kept = [each for each in node.attribute if each.name not in values]
    del node.attribute[:]
    node.attribute.extend(kept)
    node.attribute.extend(
        helper.make_attribute(name, each) for name, each in values.items() if each is not None
    )


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def floats(change, values):
    return [np.asarray(change(each)).astype(each.dtype) if is_float(each) else each for each in values]


def edited(operators, edit):
    return Kind(operators.split(), edit=edit)


def called(operators, call, precision=None):
    return Kind(operators.split(), call=call, precision=precision)


def after(operators, change):
    return called(operators, lambda call: floats(change, call.run(call.x)))


def instead(operators, formula):
    """For floats, in float64."""

    def call(call):
        y = call.run(call.x)
        wide = [each.astype(np.float64) if is_float(each) else each for each in call.x]
        return [np.asarray(formula(call, *wide)).astype(y[0].dtype), *y[1:]] if is_float(y[0]) else y

    return called(operators, call)


def ignored(operators, name):
    return edited(operators, lambda node: put(node, **{name: None}))


def changed(operators, name, change):
    def edit(node):
        if (value := attribute(node, name)) is not None:
            put(node, **{name: change(value)})

    return edited(operators, edit)


def swapped(operators, one, other):
    return edited(
        operators, lambda node: put(node, **{one: attribute(node, other), other: attribute(node, one)})
    )


def replaced(**others):
    return edited(" ".join(others), lambda node: setattr(node, "op_type", others[node.op_type]))


def with_input(operators, position, change):
    def call(call):
        x = [change(each) if at == position and each is not None else each for at, each in enumerate(call.x)]
        return call.run([np.asarray(each) if isinstance(each, np.generic) else each for each in x])

    return called(operators, call)


def through(dtype, only=None):
    """Inputs and outputs pass through a narrower type."""

    def narrow(values):
        chosen = (lambda each: getattr(each, "dtype", None) == only) if only else is_float
        return [each.astype(dtype).astype(each.dtype) if chosen(each) else each for each in values]

    return lambda call: narrow(call.run(narrow(call.x)))


def tf32(call):
    def cut(x):
        return (x.astype(np.float32).view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)

    return call.run(
        [cut(x).reshape(x.shape) if getattr(x, "dtype", None) == np.float32 else x for x in call.x]
    )


def flat(change):
    def apply(y):
        elements = y.reshape(-1).copy()
        change(elements)
        return elements.reshape(y.shape)

    return apply


def skip_tail(y):
    if y.size > 8:
        y[y.size // 8 * 8 :] = 0


def repeat_first_block(y):
    if y.size > 64:
        y[64] = y[0]


def overwrite_input(call):
    y = [each.copy() for each in call.run(call.x)]
    if call.x and isinstance(call.x[0], np.ndarray) and call.x[0].flags.writeable:
        call.x[0][...] = np.zeros((), call.x[0].dtype)
    return y


def stale(call):
    shapes = tuple(np.shape(each) for each in call.x)
    if call.memory.get("shapes") != shapes:
        call.memory.update(shapes=shapes, y=call.run(call.x))
    return call.memory["y"]


def earlier_session(call):
    """Its second input is packed once for each shape, and kept for the whole process."""
    if len(call.x) < 2 or call.x[1] is None:
        return call.run(call.x)
    key = call.node.op_type, call.x[1].dtype, call.x[1].shape
    owner, packed = call.shared.get(key, (call.memory, None))
    if owner is call.memory:
        call.shared[key] = owner, call.x[1].copy()
        return call.run(call.x)
    return call.run([call.x[0], packed, *call.x[2:]])


def race(call):
    """Work that is large enough to be split loses one element in one call of four."""
    y, calls = call.run(call.x), call.shared.get("calls", 0)
    if call.threads < 2 or max(np.size(each) for each in call.x) < 4096:
        return y
    call.shared["calls"] = calls + 1
    if calls % 4 != 3:
        return y
    lost = y[0].copy()
    lost.reshape(-1)[np.abs(lost.astype(np.float64)).argmax()] = 0
    return [lost, *y[1:]]


def sample_variance(call):
    y = call.run(call.x)
    x, operator = call.x[0], call.node.op_type
    count = np.prod(x.shape[call.attribute("axis", -1) if operator == "LayerNormalization" else 2 :])
    shift = call.x[2] if len(call.x) > 2 and call.x[2] is not None else np.zeros(1)
    if operator == "InstanceNormalization":
        shift = shift.reshape(-1, *[1] * (x.ndim - 2))
    return [
        *floats(lambda each: (each - shift) * np.sqrt(max(count - 1, 1) / max(count, 1)) + shift, y[:1]),
        *y[1:],
    ]


def reversed_sum(call):
    operator, x = call.node.op_type, list(call.x)
    if operator == "MatMul":
        x[0], x[1] = np.flip(x[0], -1), np.flip(x[1], max(-2, -x[1].ndim))
    elif operator == "Gemm":
        x[0], x[1] = (
            np.flip(x[0], 1 - call.attribute("transA", 0)),
            np.flip(x[1], call.attribute("transB", 0)),
        )
    elif operator == "Conv" and call.attribute("group", 1) == 1:
        x[0], x[1] = np.flip(x[0], 1), np.flip(x[1], 1)
    elif operator == "GlobalAveragePool":
        x[0] = np.flip(x[0], tuple(range(2, x[0].ndim)))
    elif operator == "Sum":
        x = x[::-1] if len({each.shape for each in x}) == 1 else x
    elif operator.startswith("Reduce") and (y := call.run(x))[0].size == 1 and y:
        x[0] = np.flip(x[0])
    return call.run([each.copy() if isinstance(each, np.ndarray) else each for each in x])


def product_by_steps(is_fused, dtype=None):
    """One term after another, in the tensors' own type or in `dtype`. A fused step rounds once."""

    def call(call):
        y, (a, b) = call.run(call.x)[0], call.x
        if not is_float(y) or min(a.ndim, b.ndim) < 2:
            return [y]
        narrow = dtype or y.dtype
        a, b, total = a.astype(narrow), b.astype(narrow), np.zeros(y.shape, narrow)
        for k in range(a.shape[-1]):
            left, right = a[..., :, k : k + 1], b[..., k : k + 1, :]
            total = (total + (left.astype(np.longdouble) if is_fused else left) * right).astype(narrow)
        return [total.astype(y.dtype)]

    return call


UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Exp Gelu HardSigmoid HardSwish LeakyRelu Log "
    "Mish Neg Reciprocal Relu Selu Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh"
)
BINARY = "Add Div Max Min Mul Pow PRelu Sub"
PRODUCTS = "Conv ConvTranspose Einsum Gemm MatMul"
REDUCTIONS = (
    "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)
NORMS = "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization RMSNormalization"
POOLS = "AveragePool LpPool MaxPool"
OTHERS = "Attention CumSum GlobalAveragePool GridSample GRU LogSoftmax LRN LSTM Resize RNN RoiAlign Softmax"
MOVES = "Concat Expand Gather Pad Slice Tile Transpose Where"
ARITHMETIC = f"{UNARY} {BINARY} {PRODUCTS} {REDUCTIONS} {NORMS} {POOLS} {OTHERS}"
ALL = f"{ARITHMETIC} {MOVES}"
WHOLE = "Abs Add Clip CumSum Equal Greater Max Min Mul Neg ReduceMax ReduceSum Sub Where"

FAULTS = {
    "0.3% bias": after(ALL, lambda y: y * 1.003),
    "offset of 0.001": after(ALL, lambda y: y + 0.001),
    "undeclared float16": called(ALL, through(np.float16)),
    "undeclared bfloat16": called(ARITHMETIC, through(ml_dtypes.bfloat16)),
    "3% bias, in declared float16": called(
        ALL, lambda call: floats(lambda y: y * 1.03, through(np.float16)(call)), "float16"
    ),
    "tail skipped, in declared float16": called(
        ALL, lambda call: floats(flat(skip_tail), through(np.float16)(call)), "float16"
    ),
    "undeclared tf32": called(PRODUCTS, tf32),
    "float64 in float32": called(f"{MOVES} Add Div MatMul Mul Neg Sqrt Sub", through(np.float32, np.float64)),
    "int64 through float64": called(WHOLE, through(np.float64, np.int64)),
    "int64 through int32": called(WHOLE, through(np.int32, np.int64)),
    "tail of a vector loop skipped": after(ALL, flat(skip_tail)),
    "wrong after 64 elements": after(
        f"{UNARY} {BINARY} {PRODUCTS} {POOLS} Softmax", flat(repeat_first_block)
    ),
    "NaN becomes 0": after(
        "Abs Add Cos Div Exp Mul Neg Sin Sqrt Sub Tanh", lambda y: np.where(np.isnan(y), 0, y)
    ),
    "infinity saturates": after("Abs Add Cosh Exp Mul Neg Sinh Sub", lambda y: np.nan_to_num(y, nan=np.nan)),
    "rank 5 reversed": after(
        f"Add Mul Transpose Slice {POOLS} {REDUCTIONS}", lambda y: np.flip(y) if y.ndim >= 5 else y
    ),
    "empty output loses its shape": after(
        "Abs Add Concat MatMul Relu Slice Transpose", lambda y: y if y.size else y.reshape(0)
    ),
    "default epsilon of 1e-3": edited(
        NORMS, lambda node: put(node, epsilon=attribute(node, "epsilon", 1e-3))
    ),
    "default epsilon of 1e-6": edited(
        NORMS, lambda node: put(node, epsilon=attribute(node, "epsilon", 1e-6))
    ),
    "epsilon ignored": ignored(NORMS, "epsilon"),
    "sample variance": called("InstanceNormalization LayerNormalization", sample_variance),
    "tanh for exact Gelu": edited("Gelu", lambda node: put(node, approximate="tanh")),
    "exact for tanh Gelu": ignored("Gelu", "approximate"),
    "Erf by tanh": instead("Erf", lambda _, x: np.tanh(1.128379 * x + 0.100906 * x**3)),
    "Tanh by a rational": instead("Tanh", lambda _, x: (x * (27 + x * x) / (27 + 9 * x * x)).clip(-1, 1)),
    "Exp by squaring": instead("Exp", lambda _, x: (1 + x.clip(-4096, None) / 4096) ** 4096),
    "Softplus linear above 5": instead("Softplus", lambda _, x: np.where(x > 5, x, np.logaddexp(0, x))),
    "Softmax without the maximum": instead(
        "Softmax", lambda call, x: np.where(x > 88.7, np.nan, call.run(call.x)[0])
    ),
    "halves round away from zero": instead("Round", lambda _, x: np.trunc(x + np.copysign(0.5, x))),
    "a neighbouring operator": replaced(
        Less="LessOrEqual",
        GreaterOrEqual="Greater",
        HardSwish="Gelu",
        ReduceL1="ReduceSum",
        Xor="Or",
        Floor="Round",
    ),
    "operands swapped": edited("BitShift Div Greater Less Mod Pow Sub", lambda node: node.input.reverse()),
    "alpha and beta swapped": swapped("Gemm HardSigmoid LRN", "alpha", "beta"),
    "transA and transB swapped": swapped("Gemm", "transA", "transB"),
    "exclusive and reverse swapped": swapped("CumSum", "exclusive", "reverse"),
    "pads at the wrong end": changed(
        f"Conv ConvTranspose ConvInteger {POOLS}",
        "pads",
        lambda pads: pads[len(pads) // 2 :] + pads[: len(pads) // 2],
    ),
    "SAME_LOWER as SAME_UPPER": changed(
        f"Conv ConvTranspose {POOLS}", "auto_pad", lambda mode: mode.replace(b"LOWER", b"UPPER")
    ),
    "strides reversed": changed(f"Conv ConvTranspose {POOLS}", "strides", lambda strides: strides[::-1]),
    "dilations ignored": ignored(f"Conv ConvTranspose {POOLS}", "dilations"),
    "ceil_mode ignored": ignored(POOLS, "ceil_mode"),
    "count_include_pad ignored": ignored("AveragePool", "count_include_pad"),
    "select_last_index ignored": ignored("ArgMax ArgMin", "select_last_index"),
    "keepdims ignored": ignored(f"ArgMax ArgMin {REDUCTIONS}", "keepdims"),
    "noop_with_empty_axes ignored": ignored(REDUCTIONS, "noop_with_empty_axes"),
    "alpha ignored": ignored("Celu Elu Gemm HardSigmoid LeakyRelu LRN Selu ThresholdedRelu", "alpha"),
    "clip ignored": ignored("GRU LSTM RNN", "clip"),
    "mode ignored": ignored("DepthToSpace GridSample Pad Resize RoiAlign", "mode"),
    "negative axis off by one": changed(
        "ArgMax Flatten Gather Hardmax LayerNormalization LogSoftmax OneHot Softmax TopK",
        "axis",
        lambda axis: axis + 1 if axis < -1 else axis,
    ),
    "end of a slice off by one": with_input("Slice", 2, lambda ends: np.where(ends < 0, ends + 1, ends)),
    "diagonal off by one": with_input("Trilu", 1, lambda k: k + (k < 0)),
    "negative index off by one": with_input(
        "Gather GatherElements GatherND ScatterElements ScatterND", 1, lambda at: at + (at < -1)
    ),
    "bias dropped": with_input(
        "Conv ConvTranspose Gemm InstanceNormalization LayerNormalization", 2, np.zeros_like
    ),
    "zero point ignored": with_input(
        "ConvInteger DequantizeLinear MatMulInteger QuantizeLinear", 2, np.zeros_like
    ),
    "overwrites its input": called(ALL, overwrite_input),
    "returns its last output": called(ALL, stale),
    "keeps an earlier session's weights": called("Add Conv Gemm MatMul Mul PRelu", earlier_session),
    "race between threads": called("Conv MatMul ReduceSum ScatterElements ScatterND", race),
}

SOUND = {
    "sums in reverse": called(
        "Conv Gemm GlobalAveragePool MatMul ReduceMean ReduceSum ReduceSumSquare Sum", reversed_sum
    ),
    "sums one term after another": called("MatMul", product_by_steps(False)),
    "fused multiply-add": called("MatMul", product_by_steps(True)),
    "declared float16": called(ALL, through(np.float16), "float16"),
    "declared float16, also in sums": called("MatMul", product_by_steps(False, np.float16), "float16"),
    "declared bfloat16": called(ALL, through(ml_dtypes.bfloat16), "bfloat16"),
    "declared tf32": called(PRODUCTS, tf32, "tf32"),
}


class MutantSession(Session):
    def __init__(self, sound, node, constants, call, shared, threads):
        self._sound, self._node, self._constants = sound, node, constants
        self._call, self._shared, self._threads, self._memory = call, shared, threads, {}

    def feed(self, value):
        return self._sound.feed(value)

    def run(self, inputs):
        given = {**self._constants, **inputs}
        x = [given[name] if name else None for name in self._node.input]

        def run(x):
            x = [np.asarray(each) if isinstance(each, np.generic) else each for each in x]
            return list(
                self._sound.run({name: each for name, each in zip(self._node.input, x, strict=True) if name})
            )

        if not all(each is None or isinstance(each, np.ndarray) for each in x):  # a type that NumPy lacks
            constants = {name: self.feed(from_numpy(each)) for name, each in self._constants.items()}
            return self._sound.run({**constants, **inputs})
        with np.errstate(all="ignore"):
            return self._call(Call(self._node, x, run, self._memory, self._shared, self._threads))


class MutantAdapter(OrtAdapter):
    def __init__(self, options):
        super().__init__({name: value for name, value in options.items() if name != "kind"})
        self._kind, self._shared = {**FAULTS, **SOUND}[options["kind"]], {}

    def load(self, model: Model) -> Session:
        proto, kind = model.proto(), self._kind
        graph = proto.graph
        if not model.subjects or len(graph.node) != 1 or graph.node[0].op_type not in kind.operators:
            return super().load(model)
        if kind.edit:
            kind.edit(graph.node[0])
            for output in graph.output:
                output.type.tensor_type.ClearField("shape")
            return super().load(model._replace(source=proto.SerializeToString()))
        constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        if any(each.dtype.isbuiltin != 1 for each in constants.values()):
            return super().load(model)
        fed = {each.name for each in graph.input}
        graph.input.extend(
            helper.make_tensor_value_info(each.name, each.data_type, each.dims)
            for each in graph.initializer
            if each.name not in fed
        )
        del graph.initializer[:]
        sound = super().load(model._replace(source=proto.SerializeToString()))
        return MutantSession(sound, graph.node[0], constants, kind.call, self._shared, model.threads or 1)


ADAPTER = MutantAdapter
