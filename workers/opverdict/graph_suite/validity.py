"""Whether a random node or model is valid. The oracles take it that their inputs are."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from opverdict.generated.evaluation import arrays_in
from opverdict.generated.numbers import Array, Undefined, dtype_of
from opverdict.generated.oracles import Call
from opverdict.generated.sites import onnx_type


def check_node(call: Call) -> None:
    """What ONNX's checker overlooks or finds only in a whole model. Raises Undefined."""
    bound: dict[str, str] = {}
    if len(call.typed) < call.schema.min_input:
        raise Undefined("an input is missing")
    for at, value in enumerate(call.typed):
        formal = formal_of(call.schema, at)
        if isinstance(value, list) and not any(each.startswith("seq") for each in formal.types):
            raise Undefined("it takes no sequence")
        for x in arrays_in(value):
            if formal.is_homogeneous and bound.setdefault(formal.type_str, dtype_of(x)) != dtype_of(x):
                raise Undefined("its inputs differ in type")
    if not _has_valid_axes(call):
        raise Undefined("its axes repeat or are out of range")
    if (rule := _RULES.get(call.operator)) and not rule(call):
        raise Undefined(f"{call.operator} does not take these shapes")


def formal_of(schema: OpSchema, position: int) -> OpSchema.FormalParameter:
    formals = schema.inputs
    return formals[min(position, len(formals) - 1)]


def check_model(model: bytes, tensors: Mapping[str, Any]) -> None:
    """Runtimes trust inferred types, so these must be those that the oracles found. Raises Undefined."""
    try:
        onnx.checker.check_model(model)
        inferred = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Undefined(str(error)) from error
    for each in inferred.graph.value_info:
        value, kind = tensors[each.name], each.type.tensor_type
        if isinstance(value, np.ndarray) and kind.HasField("shape"):
            sizes = [axis.dim_value if axis.HasField("dim_value") else None for axis in kind.shape.dim]
            fits = len(sizes) == value.ndim and all(
                a in (None, b) for a, b in zip(sizes, value.shape, strict=True)
            )
            if not fits or kind.elem_type != onnx_type(dtype_of(value)):
                raise Undefined(f"ONNX infers another type for {each.name}")


def _later(call: Call, start: int = 1) -> list[Array]:
    return [x for x in call.typed[start:] if x is not None]


def _listed(call: Call, name: str) -> list[int]:
    """An attribute, or the input of that name."""
    names = [each.name for each in call.schema.inputs]
    found = call.input(names.index(name)) if name in names else call.attributes.get(name)
    return [] if found is None else [*np.ravel(found)]


def _has_valid_axes(call: Call) -> bool:
    axes, x = [*_listed(call, "axes"), *_listed(call, "axis")], next(iter(call.typed), None)
    if not axes or not isinstance(x, np.ndarray) or call.schema.domain or "Linear" in call.operator:
        return True
    rank = x.ndim + len(axes) * (call.operator in ("Unsqueeze", "OneHot"))
    lowest, highest = -rank * (call.opset >= 11), rank - (call.operator != "Flatten")
    return all(lowest <= at <= highest for at in axes) and len({at % (rank or 1) for at in axes}) == len(axes)


def _has_lists(call: Call) -> bool:
    return all(each.ndim == 1 for each in _later(call))


def _reshape(call: Call) -> bool:
    shape = _listed(call, "shape")
    is_ambiguous = call.attribute("allowzero") and {0, -1} <= {*shape}
    return _has_lists(call) and min(shape, default=0) >= -1 and not is_ambiguous


def _slice(call: Call) -> bool:
    """Axes that are left out are all the axes, though runtimes take the first few."""
    count = len(_listed(call, "axes")) or call.typed[0].ndim
    return _has_lists(call) and len(_listed(call, "starts")) == count


def _split(call: Call) -> bool:
    lengths, size = _listed(call, "split"), call.typed[0].shape[call.attribute("axis")]
    if not lengths:
        return bool(size and not size % call.output_count)
    return min(lengths) >= 0 and sum(lengths) == size and len(lengths) == call.output_count


def _gather(call: Call) -> bool:
    x, indices = call.typed
    size = x.shape[call.attribute("axis")]
    return bool(((-size * (call.version >= 11) <= indices) & (indices < size)).all())


def _fit_into(shape: Sequence[int], others: Sequence[Array]) -> bool:
    return all(np.broadcast_shapes(tuple(shape), x.shape) == tuple(shape) for x in others)


def _by_channel(call: Call) -> bool:
    x = call.typed[0]
    least_rank = 2 if call.operator == "BatchNormalization" else 3
    return x.ndim >= least_rank and all(each.shape == x.shape[1:2] for each in _later(call))


def _gemm(call: Call) -> bool:
    a, b = call.typed[:2]
    if (a.ndim, b.ndim) != (2, 2):
        return False
    return _fit_into(
        (a.shape[call.attribute("transA")], b.shape[1 - call.attribute("transB")]), _later(call, 2)
    )


def _convolution(call: Call) -> bool:
    x, w, groups = *call.typed[:2], call.attribute("group")
    is_transposed = call.operator == "ConvTranspose"
    channels, maps = (len(w), w.shape[1] * groups) if is_transposed else (w.shape[1] * groups, len(w))
    is_biased_well = all(each.shape == (maps,) for each in _later(call, 2))
    fits = x.ndim == w.ndim and x.shape[1] == channels and not len(w) % groups and is_biased_well
    return bool(fits and _window(call, w.shape[2:], is_transposed))


def _pool(call: Call) -> bool:
    kernel = call.attribute("kernel_shape")
    is_in_kernel = all(
        pad < size for pad, size in zip(call.attribute("pads") or (), kernel * 2, strict=False)
    )
    return is_in_kernel and _window(call, kernel)


def _window(call: Call, kernel: Sequence[int], is_transposed: bool = False) -> bool:
    space, is_automatic = call.typed[0].shape[2:], call.attribute("auto_pad") != "NOTSET"
    if not space or not all(call.typed[0].shape[1:]) or (is_automatic and "pads" in call.attributes):
        return False
    pads = np.reshape(call.attribute("pads") or [0, 0] * len(space), (2, -1)).sum(axis=0)
    spans = (np.array(kernel) - 1) * (call.attribute("dilations") or 1) + 1
    if is_transposed:
        return bool(((np.array(space) - 1) * (call.attribute("strides") or 1) + spans > pads).all())
    return bool((spans <= pads + space).all())


def _quantisation(call: Call) -> bool:
    x, scale, axis = *call.typed[:2], call.attribute("axis", 1)
    if not scale.all() or any(each.shape != scale.shape for each in _later(call, 2)):
        return False
    if x.dtype == np.int32 and any(each.dtype == np.int32 and each.any() for each in _later(call, 2)):
        return False
    if call.schema.domain and ("axis" in call.attributes) != bool(scale.ndim):
        return False
    if block := call.attribute("block_size"):
        return bool(
            scale.shape == tuple(-(-n // block) if at == axis % x.ndim else n for at, n in enumerate(x.shape))
        )
    has_axis = call.version >= 13 or bool(call.schema.domain)
    return not scale.ndim or (has_axis and -x.ndim <= axis < x.ndim and scale.shape == (x.shape[axis],))


def _pad(call: Call) -> bool:
    if np.ndim(call.input(2, 0)):
        return False
    pads = np.reshape(call.input(1, call.attribute("pads")), (2, -1))
    sizes = np.array(call.typed[0].shape)[call.input(3, slice(None))]
    left = sizes + np.minimum(pads, 0).sum(axis=0)
    return bool(
        (left >= 0).all() if call.attribute("mode") == "constant" else (np.maximum(pads, 0) < left).all()
    )


def _blocks(call: Call) -> bool:
    x, size = call.typed[0], call.attribute("blocksize")
    if x.ndim != 4:
        return False
    return not (
        x.shape[1] % size**2 if call.operator == "DepthToSpace" else x.shape[2] % size or x.shape[3] % size
    )


def _normalised_part(call: Call) -> bool:
    x = call.typed[0]
    return bool(x.size) and _fit_into(x.shape, _later(call))


_RULES: dict[str, Callable[[Call], bool]] = {
    **dict.fromkeys(("BatchNormalization", "InstanceNormalization"), _by_channel),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _normalised_part),
    **dict.fromkeys(("Conv", "ConvTranspose"), _convolution),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), _pool),
    **dict.fromkeys(
        ("GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"), lambda call: 2 < call.typed[0].ndim < 6
    ),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), _quantisation),
    **dict.fromkeys(("com.microsoft.QuantizeLinear", "com.microsoft.DequantizeLinear"), _quantisation),
    "Clip": lambda call: not any(each.ndim for each in _later(call)),
    "Dropout": lambda call: (
        not any(x.ndim for x in _later(call)) and all(0 <= x < 1 for x in _listed(call, "ratio"))
    ),
    "PRelu": lambda call: _fit_into(call.typed[0].shape, _later(call)),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), _blocks),
    **dict.fromkeys(("Expand", "Squeeze", "Unsqueeze", "ConstantOfShape"), _has_lists),
    "Tile": lambda call: call.typed[1].shape == (call.typed[0].ndim,) and (call.typed[1] >= 0).all(),
    "Resize": lambda call: all(each > 0 for each in (*_listed(call, "scales"), *_listed(call, "sizes"))),
    **dict.fromkeys(
        ("Max", "Min", "Sum", "Mean"),
        lambda call: call.version >= 8 or len({x.shape for x in call.typed}) == 1,
    ),
    **dict.fromkeys(("Div", "Mod"), lambda call: call.typed[1].dtype.kind not in "iu" or call.typed[1].all()),
    # The spec defines no logarithm of integers, and has since dropped them.
    **dict.fromkeys(("ReduceLogSum", "ReduceLogSumExp"), lambda call: call.typed[0].dtype.kind not in "iu"),
    "Slice": _slice,
    "Reshape": _reshape,
    "Split": _split,
    "Gather": _gather,
    "Gemm": _gemm,
    "Pad": _pad,
    "Range": lambda call: not any(each.ndim for each in call.typed),
}
