"""Work that is done once, ahead of time, or not at all."""

from opverdict.generated.numbers import Undefined, kind_of
from opverdict.generated.sites import ints
from opverdict.generated.versions import ML
from opverdict.graph_suite.growth import STEPS, grow_from
from opverdict.graph_suite.misses import PatternGraph
from opverdict.graph_suite.patterns.pieces import (
    ALL_NUMBERS,
    ALL_OPSETS,
    ALL_TYPES,
    beside,
    cast,
    commuted,
    either,
    produced,
    sizes,
    tensor,
)
from opverdict.graph_suite.registry import NUMBERS, pattern

_CASTS = ("float32", "float64", "float16", "int64", "int32", "int16", "int8", "uint8", "uint32", "bool")
_LABELS: dict[str, type] = {"int64": int, "float": float, "string": str}


def _used(g: PatternGraph, y: str) -> str:
    """By a node that cannot be folded."""
    other = g.feed(g.data(g.shape(y), dtype=g.type(y)))
    return commuted(g, "Xor" if g.type(y) == "bool" else g.pick("Add", "Mul"), other, y)


@pattern("Identity-Dropout", ALL_TYPES, ALL_OPSETS, weight=2)
def removed(g: PatternGraph) -> list[str]:
    """Their neighbours take over their names, which outputs and subgraphs may hold on to."""
    y = grow_from(g, tensor(g)) if g.varied(True, True, False) else tensor(g)
    masks: list[str] = []
    for operator in g.varied(["Identity", "Dropout"], ["Identity"], ["Identity"] * 2, ["Dropout"]):
        settings = {"ratio": g.pick(None, 0, 0.5)} if operator == "Dropout" else {}
        y, *mask = g.several(operator, g.usually(1, 2) if settings and g.opset >= 12 else 1, [y], settings)
        masks += mask
    return [*masks, *(g.op("Identity", y) for _ in range(g.varied(0, 0, 2))), y]


@pattern("constants", ALL_NUMBERS, ALL_OPSETS, weight=3)
def folded(g: PatternGraph) -> str:
    """Some runtimes fold with other code than they run with."""
    before, y = {*g.given}, g.constant(g.data(sizes(g)))
    for _ in range(g.number(1, 3)):
        y = grow_from(g, y, g.varied("Neg", None, None, None, None))
    g.constants += [name for name in g.given if name not in (*before, *g.constants)]
    return _used(g, y)


@pattern("Unsqueeze-constant", ALL_TYPES, (11, 12, 11, 13, 17))
def unsqueezed(g: PatternGraph) -> list[str]:
    constant = g.constant(g.data(sizes(g, 0, 3)))
    return [_used(g, grow_from(g, constant, "Unsqueeze")) for _ in range(g.varied(1, 1, 2))]


@pattern("equal-constants", NUMBERS, weight=2)
def equal_constants(g: PatternGraph) -> list[str]:
    """They are shared only if their types, shapes and all their values agree."""
    x, value = g.input(2, 2), g.factors(g.varied([], [1], [2], [2, 2], [2, 1]))
    last = value.copy()
    last.reshape(-1)[-1] += 1
    other = g.usually(value, value.reshape(value.shape[::-1]), value[None, None, None], last, -value)
    dtype, operator = g.usually(g.dtype, *_CASTS[:5]), g.pick("Add", "Mul", "Div")
    return [
        g.op(operator, x, value),
        g.op(operator, x if dtype == g.dtype else cast(g, x, dtype), g.of(other, dtype)),
    ]


@pattern("twins", NUMBERS, weight=4)
def twins(g: PatternGraph) -> list[str]:
    """The same step twice. A near miss of either makes them differ in one thing."""
    x = tensor(g, 2)
    start = len(g.nodes)
    first = g.aside(lambda: grow_from(g, x, g.varied("Softmax", *[None] * 9)))
    renamed: dict[str, str] = {}
    for made in g.nodes[start:]:
        if any(each.HasField("g") for each in made.attribute):
            raise Undefined("its subgraph has names of its own")
        renamed |= zip(
            made.output, g.repeated(made, [renamed.get(name, name) for name in made.input]), strict=True
        )
    return [
        g.op("Identity", each) if g.chance(0.3) else grow_from(g, each) for each in (first, renamed[first])
    ]


@pattern("Cast-Cast", ("float32", *_CASTS), ALL_OPSETS, weight=4)
def casts(g: PatternGraph) -> list[str]:
    """Only a cast that loses nothing may be skipped."""
    x = tensor(g, reach=g.pick(2, 2, 50))
    middle = cast(g, x, g.varied(g.dtype, *_CASTS))
    middle = (
        grow_from(g, middle, g.pick("Transpose", "Reshape", "Abs", "Add"))
        if g.usually(False, True)
        else middle
    )
    ys = [cast(g, middle, g.varied(g.dtype, g.dtype, g.pick(*_CASTS))) for _ in range(g.pick(1, 1, 2))]
    return [cast(g, y, g.pick(*_CASTS)) if g.varied(False, False, True) else y for y in ys]


@pattern("Cast-Shape", ALL_TYPES)
def cast_shape(g: PatternGraph) -> list[str]:
    x = produced(g, tensor(g))
    g.named_sizes |= {*g.shape(x)}
    y = cast(g, x, g.pick("float64", "bool"))
    return [g.op(g.varied("Shape", "Shape", "Size"), y) for _ in range(g.pick(1, 2))]


@pattern("halves", ("float16",), weight=3)
def halves(g: PatternGraph) -> str:
    """A runtime without kernels for them puts casts around each node, and then drops those that meet."""
    y = tensor(g, 2)
    for _ in range(g.number(2, 4)):
        if g.varied(False, False, False, True):
            y = cast(g, y, g.pick("float16", "float16", "float32", "float32", "int32", "bool"))
        else:
            y = grow_from(g, y, g.varied("MatMul", "Add", "Floor", "Transpose", "Where", *[None] * 3))
    return y


@pattern("functions", opsets=(14, 17, 18, 19, 21, 22), weight=2)
def functions(g: PatternGraph) -> str:
    """Operators that the spec defines by a body. Two that are inlined must not share names or attributes."""
    y = tensor(g, 3)
    operator = g.varied(
        "HardSwish", "Mish", "Celu", "CastLike", "Gelu", "LogSoftmax", "Shrink", "Softsign", "ReduceL2"
    )
    for _ in range(2):
        y = grow_from(g, y if kind_of(g.type(y)) == "float" else cast(g, y, g.dtype), operator)
    return y


@pattern("local-functions", NUMBERS, weight=2)
def local_functions(g: PatternGraph) -> list[str]:
    """One function is called twice, with other attributes and shapes, or without some."""
    x, operator = tensor(g, 2), g.pick(*STEPS).operator
    ys = [y := grow_from(g, x, operator), grow_from(g, g.pick(x, y, grow_from(g, y)), operator)]
    g.in_functions = {operator, g.pick(*g.nodes).op_type}
    return ys


@pattern("LabelEncoder-LabelEncoder", ("int64", "float32"), (17, 19, 21))
def label_encoders(g: PatternGraph) -> str:
    """The merged table must also send the first one's default through the second."""
    g.imports[ML] = g.pick(2, 4)
    y = g.source(g.of(g.uniform(sizes(g, 1, 2), -1, 4, "int64")))
    old = "int64" if g.is_integer else "float"
    for left in reversed(range(g.pick(2, 2, 3))):
        new = g.varied("int64", "float", *["string"] * bool(left))
        keys, items = ([_LABELS[kind](each) for each in g.shuffled(range(-1, 5))[:4]] for kind in (old, new))
        default = g.usually(items[0], 7.0 if new == "float" else None)  # else -0.0, which may or may not be 0
        table = {f"keys_{old}s": keys, f"values_{new}s": items, f"default_{new}": default}
        y, old = g.op(f"{ML}.LabelEncoder", y, **table), new
    return y


@pattern("sequences", NUMBERS)
def sequences(g: PatternGraph) -> str:
    """Runtimes that have no sequences resolve them as they load the model."""
    x = tensor(g, 1, 3)
    items = g.op("SequenceConstruct", x, *(either(g, x, g.data(g.shape(x))) for _ in range(g.number(1, 2))))
    for operator in g.shuffled(("SequenceInsert", "SequenceInsert", "SequenceErase"))[: g.number(0, 2)]:
        place = g.pick(None, ints(g.axis(len(g.tensors[items]))))
        items = g.op(operator, items, *[g.input(*g.shape(x))] * (operator == "SequenceInsert"), place)
    if g.chance(0.5):
        return g.op("SequenceAt", items, ints(g.axis(len(g.tensors[items]))))
    return g.op("ConcatFromSequence", items, axis=g.axis(g.rank(x)), new_axis=g.pick(0, 1))


@pattern("in-place", NUMBERS, weight=2)
def in_place(g: PatternGraph) -> list[str]:
    """A node may write over its input only if no view of that is still to be read."""
    x = commuted(g, "Add", x := tensor(g, 2), beside(g, x))
    view = grow_from(g, x, g.pick("Reshape", "Unsqueeze", "Identity", "Flatten", "Slice", "Split", "Concat"))
    writers = "Relu", "Neg", "Clip", "Add", "ScatterND", "CumSum", "Softmax", "Trilu"
    ys = [grow_from(g, each, g.pick(*writers)) for each in g.shuffled([x, view, g.pick(x, view)])]
    flat = [g.op("Reshape", each, [-1]) for each in ys]
    return [g.op("Concat", *flat, axis=0)] if g.chance(0.5) else flat
