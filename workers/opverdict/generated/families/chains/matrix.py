"""What is folded into matrix products."""

from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.families.chains.recipes import BOTH, NUMBERS, product, recipe
from opverdict.generated.families.chains.steps import ACTIVATIONS, batch_norm
from opverdict.generated.pairwise import pairwise

Sizes = tuple[int, ...]

# Square, so that an operand taken the wrong way round gives a wrong answer, not an error.
_BIASES = [(3,), (), (1,), (1, 3), (3, 1), (3, 3), (1, 1, 3), (2, 1, 3)]


@recipe(
    "MatMul-Add",
    product(a=[(3, 4), (1, 4), (4,), (2, 3, 4)], b=[(4, 3)], bias=_BIASES, swapped=[False]),
    pairwise(a=[(3, 4), (2, 3, 4)], b=[(4, 3), (4, 1), (4,), (2, 4, 3)], bias=_BIASES[:2], swapped=[True]),
    dtypes=NUMBERS,
)
def matmul_add(c: Chain, a: Sizes, b: Sizes, bias: Sizes, swapped: bool) -> str:
    return c.either_way("Add", c.op("MatMul", c.input(*a), c.grid(b)), c.nonzero(bias), swapped)


@recipe(
    "MatMul-{operator}",
    product(operator=["Mul", "Div"], on=["a", "b", "product"], shape=[(), (1, 1, 1), (3,), (3, 1)]),
    dtypes=NUMBERS,
)
def matmul_scale(c: Chain, operator: str, on: str, shape: Sizes) -> str:
    def scaled(x: str, place: str) -> str:
        return c.op(operator, x, c.nonzero(shape)) if place == on else x

    c.gain = 2
    # Not negative, since integer division of negative numbers is another case's subject.
    a, b = (scaled(c.feed(c.grid((3, 3), 0, 2)), place) for place in "ab")
    return scaled(c.op("MatMul", a, b), "product")


@recipe("Div-MatMul", product(inverted=["a", "product"]))
def matmul_inverse(c: Chain, inverted: str) -> str:
    a, b = (c.feed(c.grid((3, 3), 0.5, 2)) for _ in range(2))
    return c.op("MatMul", c.op("Div", 2, a), b) if inverted == "a" else c.op("Div", 2, c.op("MatMul", a, b))


_PERMUTATIONS = [[1, 0], [0, 1], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [1, 2, 0, 3], [1, 2, 3, 0]]


@recipe(
    "Transpose-MatMul",
    product(perm=_PERMUTATIONS, on=["a", "b", "ab"], other=[None]),
    product(perm=[[1, 0], [0, 2, 1], [1, 2, 0], None], on=["a", "b"], other=[(3,), (2, 1, 3, 3)]),
    dtypes=NUMBERS,
)
def transposed_matmul(c: Chain, perm: list[int] | None, on: str, other: Sizes | None) -> str:
    cube = [3] * len(perm or range(3))
    a, b = (
        c.op("Transpose", c.input(*cube), perm=perm) if side in on else c.input(*other or cube)
        for side in "ab"
    )
    return c.op("MatMul", a, b)


@recipe(
    "MatMul-BatchNormalization",
    product(a=[(3, 4), (2, 3, 4)], between=[None, "Transpose", "Reshape"], epsilon=[None, 0.5]),
)
def matmul_batch_norm(c: Chain, a: Sizes, between: str | None, epsilon: float | None) -> str:
    y = c.op("MatMul", c.input(*a), c.grid((4, 3), -1, 1))
    if between:
        y = c.op(between, y, shape=[-1, 3] if between == "Reshape" else None)
    return batch_norm(c, y, epsilon)


@recipe("{producer}-{activation}", product(producer=["Gemm", "MatMul"], activation=ACTIVATIONS))
def product_activation(c: Chain, producer: str, activation: str) -> str:
    a, b = c.input(3, 4), c.grid((4, 5), -1, 1)
    y = c.op("Gemm", a, b, c.grid([5]), alpha=0.5, beta=2) if producer == "Gemm" else c.op("MatMul", a, b)
    return ACTIVATIONS[activation](c, y)


@recipe(
    "Transpose-Gemm",
    pairwise(
        on=["a", "b", "y", "aby"],
        perm=[[1, 0], [0, 1], None],
        transA=[0, 1],
        transB=[0, 1],
        bias=[None, (3,)],
    ),
)
def transposed_gemm(c: Chain, on: str, perm: list[int] | None, bias: Sizes | None, **flags: int) -> str:
    def turned(x: str, place: str) -> str:
        return c.op("Transpose", x, perm=perm) if place in on else x

    a, b = (turned(c.input(3, 3), place) for place in "ab")
    return turned(c.op("Gemm", a, b, c.nonzero(bias) if bias else None, alpha=0.5, **flags), "y")


@recipe(
    "Gemm-{operator}",
    pairwise(shape=_BIASES, operator=["Sum", "Add"], beta=[None, 0, 2], bias=BOTH, swapped=BOTH),
)
def gemm_sum(c: Chain, shape: Sizes, operator: str, beta: float | None, bias: bool, swapped: bool) -> str:
    y = c.op("Gemm", c.input(3, 4), c.grid((4, 3)), c.grid([3]) if bias else None, beta=beta)
    return c.either_way(operator, y, c.feed(c.nonzero(shape)), swapped)


@recipe(
    "MatMul-Softmax-MatMul", pairwise(scale=["Div", "Mul"], mask=[None, (3, 3), (1, 1, 1, 3)], axis=[-1, 2])
)
def attention(c: Chain, scale: str, mask: Sizes | None, axis: int) -> str:
    query, key, value = (c.feed(c.grid((1, 2, 3, 4), -1, 1)) for _ in range(3))
    scores = c.op("MatMul", query, c.op("Transpose", key, perm=[0, 1, 3, 2]))
    scores = c.op(scale, scores, 2 if scale == "Div" else 0.5)
    scores = c.op("Add", scores, c.input(*mask)) if mask else scores
    return c.op("MatMul", c.op("Softmax", scores, axis=axis), value)
