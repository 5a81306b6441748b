"""Transposes that are pushed through other nodes, and moves that are merged or removed."""

from typing import Any

from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.families.chains.recipes import BOTH, NUMBERS, product, recipe
from opverdict.generated.families.chains.steps import Step, step

_END = 2**63 - 1
_FORTH, _BACK = [1, 2, 0], [2, 0, 1]


def _turned(c: Chain, *shape: int) -> str:
    return c.op("Transpose", c.feed(c.distinct(shape)), perm=_FORTH)


# Each takes a tensor of 3 x 4 x 2.
_PASSED: dict[str, Step] = {
    "Relu": step("Relu"),
    "Add_row": lambda c, x: c.op("Add", x, c.grid([2])),
    "Sub_column": lambda c, x: c.op("Sub", c.input(4, 1), x),
    "Mul_higher": lambda c, x: c.op("Mul", x, c.grid((2, 1, 1, 2))),
    "Max": lambda c, x: c.op("Max", x, _turned(c, 2, 3, 4), c.grid([2])),
    "PRelu": lambda c, x: c.op("PRelu", x, c.nonzero((4, 1))),
    "Where": lambda c, x: c.op("Where", c.uniform((4, 2), dtype="bool"), x, 1),
    "ReduceSum": step("ReduceSum", axes=[0]),
    "ReduceSum_all": step("ReduceSum"),
    "ReduceSum_idle": step("ReduceSum", noop_with_empty_axes=1),
    "ReduceMax": step("ReduceMax", axes=[-1], keepdims=0),
    "ReduceMin": step("ReduceMin", axes=[2, 0], keepdims=0),
    "ReduceL1_idle": step("ReduceL1", noop_with_empty_axes=1, keepdims=0),
    "ArgMax": step("ArgMax"),
    "ArgMin": step("ArgMin", axis=-2, keepdims=0),
    "Concat": lambda c, x: c.op("Concat", x, _turned(c, 1, 3, 4), axis=-1),
    "Concat_constant": lambda c, x: c.op("Concat", c.grid((1, 4, 2)), x, axis=0),
    "Split": lambda c, x: c.several("Split", 2, [x], {"axis": 1, "split": [1, 3]})[1],
    "Pad": step("Pad", [1, 0, 2, 0, 1, 0], 3),
    "Pad_axes": step("Pad", [1, 0, 2, 1], axes=[-1, 0], mode="edge"),
    "Slice": step("Slice", [1, 0], [3, 2]),
    "Slice_backwards": step("Slice", [-1], [-_END], [-2], [-2]),
    "Gather": step("Gather", [2, 0], axis=1),
    "Gather_scalar": lambda c, x: c.op("Gather", x, c.of(-1, "int64")),
    "Tile": step("Tile", [1, 2, 3]),
    "Unsqueeze": step("Unsqueeze", axes=[-1, 1]),
    "Squeeze": lambda c, x: c.op("Squeeze", c.op("Slice", x, [1], [2], [1])),
    "Reshape": step("Reshape", [12, 2]),
    "Reshape_same_rank": step("Reshape", [2, 3, 4]),
    "Flatten": step("Flatten"),
    "Softmax": step("Softmax"),
    "Softmax_inner": step("Softmax", axis=1),
    "LogSoftmax": step("LogSoftmax", axis=-1),
    "Hardmax": step("Hardmax", axis=1),
    "CumSum": lambda c, x: c.op("CumSum", x, c.of(0, "int64")),
    "Resize": lambda c, x: c.op("Resize", x, sizes=[3, 8, 4]),
    "Shape": step("Shape"),
    "Shape_part": step("Shape", start=-2),
}


@recipe("Transpose-{consumer}", product(consumer=_PASSED, back=BOTH), dtypes=NUMBERS)
def pushed_transpose(c: Chain, consumer: str, back: bool) -> str:
    y = _PASSED[consumer](c, _turned(c, 2, 3, 4))
    return c.op("Transpose", y, perm=_BACK if len(c.shape(y)) == 3 else None) if back else y


# Each takes any tensor of rank 3. Some change nothing, and others look as if they did not.
_MOVES: dict[str, Step] = {
    "Transpose": step("Transpose", perm=_FORTH),
    "Transpose_default": step("Transpose"),
    "Reshape": step("Reshape", [0, -1, 1]),
    "Reshape_copying": step("Reshape", [-1, 0, 2]),
    "Slice": step("Slice", [1], [_END], [-1]),
    "Pad": step("Pad", [0, 0, 1, 0, 0, 1], 1),
    "Concat": lambda c, x: c.op("Concat", x, x, axis=1),
}


@recipe("{first}-{second}-merged", product(first=_MOVES, second=_MOVES), dtypes=NUMBERS)
def merged_moves(c: Chain, first: str, second: str) -> str:
    return _MOVES[second](c, _MOVES[first](c, c.feed(c.distinct((4, 2, 4)))))


_NEARLY_IDLE: dict[str, Step] = {
    "Slice": step("Slice", [0], [_END]),
    "Slice_stepping": step("Slice", [0], [_END], [2], [2]),
    "Slice_short": step("Slice", [0], [-1], [2]),
    "Slice_reversing": step("Slice", [-1], [-_END], [2], [-1]),
    "Expand": step("Expand", [1, 1, 1]),
    "Expand_rank": step("Expand", [1, 1, 1, 1]),
    "Expand_wider": step("Expand", [2, 1]),
    "Expand_empty": step("Expand", [0, 1]),
    "Tile": step("Tile", [1, 1, 1]),
    "Pad_shifting": step("Pad", [0, 0, 1, 0, 0, -1]),
    "Gather_shuffling": step("Gather", [0, 2, 1], axis=2),
    "ReduceSum_single": step("ReduceSum", axes=[1]),
    "ReduceSumSquare_single": step("ReduceSumSquare", axes=[1]),
    "Softmax_single": step("Softmax", axis=1),
    "MaxPool_striding": step("MaxPool", kernel_shape=[1], strides=[2]),
    "Squeeze-Unsqueeze": lambda c, x: c.op("Unsqueeze", c.op("Squeeze", x, axes=[1]), axes=[0]),
    "Unsqueeze-Squeeze": lambda c, x: c.op("Squeeze", c.op("Unsqueeze", x, axes=[0])),
}


@recipe("Neg-{move}-Neg", product(move=_NEARLY_IDLE), dtypes=NUMBERS)
def nearly_idle(c: Chain, move: str) -> str:
    return c.op("Neg", _NEARLY_IDLE[move](c, c.op("Neg", c.feed(c.distinct((2, 1, 3))))))


@recipe(
    "Gather-Gather",
    product(indices=[[0, 1, 2], [2, 0, 1], [0, -2, -1], [0, 1, 1], [0, 2]], axis=[0, -1], scalar=BOTH),
    dtypes=NUMBERS,
)
def gathers(c: Chain, indices: list[int], axis: int, scalar: bool) -> list[str]:
    """Together they may be a Split."""
    x = c.op("Reshape", c.feed(c.distinct([18])), [3, 2, 3])
    return [c.op("Gather", x, c.of(at if scalar else [at], "int64"), axis=axis) for at in indices]


@recipe(
    "Slice-Slice", product(cuts=[[0, 2, 2, 6], [3, 6, 0, 3], [0, 4, 2, 6], [0, -2, -2, 9]], stride=[1, 2])
)
def slices(c: Chain, cuts: list[int], stride: int) -> list[str]:
    x = c.op("Neg", c.feed(c.distinct((2, 6))))
    return [c.op("Slice", x, [cuts[at]], [cuts[at + 1]], [1], [stride]) for at in (0, 2)]


@recipe(
    "Range-Gather", product(bounds=[(1, 4, 1), (0, 5, 2), (-3, 0, 1), (-2, 2, 1), (4, 0, -1), (4, -1, -2)])
)
def gathered_range(c: Chain, bounds: tuple[int, int, int]) -> str:
    """This may be a Slice, which reads negative bounds differently."""
    start, limit, delta = (c.of(bound, "int64") for bound in bounds)
    return c.op("Gather", c.feed(c.distinct((2, 5))), c.op("Range", start, c.feed(limit), delta), axis=1)


@recipe("Slice-Concat", product(order=["0123", "0213", "3210", "0011"], axis=[1, 2]))
def space_to_depth(c: Chain, order: str, axis: int) -> str:
    x = c.feed(c.distinct((1, 2, 4, 4)))
    parts = [c.op("Slice", x, list(divmod(int(at), 2)), [_END] * 2, [2, 3], [2, 2]) for at in order]
    return c.op("Concat", *parts, axis=axis)


@recipe("Split-Concat", product(axis=[0, 1], swapped=BOTH), dtypes=NUMBERS)
def rejoined(c: Chain, axis: int, swapped: bool) -> str:
    settings: dict[str, Any] = {"axis": 1, "split": [2, 2]}
    parts = c.several("Split", 2, [c.feed(c.distinct((2, 4)))], settings)
    return c.op("Concat", *(parts[::-1] if swapped else parts), axis=axis)
