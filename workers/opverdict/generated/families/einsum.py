"""Einsum and Det."""

import math
import string
from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import accumulated
from opverdict.generated.drafts import Trial
from opverdict.generated.families.matrix_products import factor, summed_products
from opverdict.generated.numbers import Array, Undefined, exact
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site


@oracle("Einsum")
def einsum(call: Call) -> Answer:
    """Every product is formed in one array with an axis for each index, and then summed."""
    operands = [exact(operand) for operand in call.inputs]
    terms, output = _parsed(call.attribute("equation"), operands)
    order = output + "".join(sorted(set("".join(terms)) - set(output)))
    sizes = dict.fromkeys(order, 1)
    for term, operand in zip(terms, operands, strict=True):
        sizes |= {index: size for index, size in zip(term, operand.shape, strict=True) if size != 1}
    grid = dict(zip(order, np.indices([sizes[index] for index in order], sparse=True), strict=True))
    products = np.ones([sizes[index] for index in order], dtype=operands[0].dtype)
    for term, operand in zip(terms, operands, strict=True):
        at = tuple(grid[index] * (size != 1) for index, size in zip(term, operand.shape, strict=True))
        products *= operand[at]
    summed = tuple(range(len(output), len(order)))
    total, magnitude = (np.asarray(np.sum(x, summed), products.dtype) for x in (products, np.abs(products)))
    return summed_products(total, magnitude, products.size // max(1, total.size) + len(terms), call.dtype)


def _parsed(equation: str, operands: list[Array]) -> tuple[list[str], str]:
    """With digits for the dimensions of the ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    widths = {x.ndim - len(term) + 3 for term, x in zip(terms, operands, strict=True) if "..." in term}
    if len(widths) > 1:
        raise Undefined("every ellipsis must stand for the same number of dimensions")
    batch = string.digits[: max(widths, default=0)]
    if not arrow:
        output = "..." + "".join(
            sorted(index for index in left if index.isalpha() and left.count(index) == 1)
        )
    return [term.replace("...", batch) for term in terms], output.replace("...", batch)


_EQUATIONS = (
    *("ij,jk->ik", "ij,jk->ki", "ij,kj->ik", "ji,jk->ik", "ji,kj->ki", "ij,jk->", "ij,jk->j", "ij,jk->ijk"),
    *("ij,jk", "kj,ji", "ji", "ij", "ii", "i,i", "j,i", "ij,j", " ij , jk -> ik "),
    *("ij->ij", "ij->ji", "ijk->kij", "ijkl->ljik", "ij->", "ij->i", "ijk->j", "ijk->ki"),
    *(
        "ii->i",
        "ii->",
        "iii->i",
        "iji->j",
        "iji->ij",
        "iij->ji",
        "jii->j",
        "ijij->ij",
        "ijji->ji",
        "ijki->kji",
    ),
    *("ii,i->i", "ii,jj->ij", "iij,jk->ik", "ij,ij->ij", "ij,ji->ij", "ij,ij->", "ij,kl->ik", "ij,kl->ljki"),
    *("bij,bjk->bik", "ibj,jkb->kbi", "bij,jk->bik", "ijk,jkl->il", "ijk,kjl->li", "bij,bjk->ik"),
    *("blij,blkj->blik", "bilj,bklj->blik", "ij,jk,kl->il", "i,ij,j->", "ij,ij,ij->j", "i,j,k->kji"),
    *("ij,kl,jk->il", "ij,jk,kl,li->", ",ij->ij", "ij,->ji", ",->", "IJ,JK->IK", "iI,Ij->ji"),
    *("...ij,...jk->...ik", "...ij,...jk", "...ij,jk->...ik", "i...j,j...->i...", "...ii->...i", "...ii"),
    *("i...->...i", "...i->...", "...->...", "j...i", "...,...->...", "i...i->..."),
)
_SIZES = {"b": 2, "i": 3, "j": 4, "k": 2, "l": 3, "I": 2, "J": 3, "K": 4, "0": 2, "1": 3}


def _equation(site: Site, equation: str, batch: str = "01", **sizes: int) -> Trial:
    """`batch` names the dimensions of the ellipsis."""
    terms = equation.replace(" ", "").partition("->")[0].replace("...", batch).split(",")
    operands = [factor(site, [(_SIZES | sizes)[index] for index in term]) for term in terms]
    name = label(
        equation.replace("->", "=") or "scalar", batch=None if batch == "01" else len(batch), **sizes
    )
    return Trial(name, operands, {"equation": equation})


@forms("Einsum")
def equations(site: Site) -> Iterator[Trial]:
    for equation in _EQUATIONS:
        yield _equation(site, equation)
    for equation in ("aI", "iJ,Jk,kI", "Ji,iI"):  # the implicit output is in the order of ASCII
        yield _equation(site, equation, a=3)
    for equation in ("...ij,...jk->...ik", "i...->...i"):
        yield _equation(site, equation, batch="")
    for equation in ("ibj,jkb->kbi", "ijk,kjl->li", "iji->ij", "ij,jk,kl->il"):
        for size in (0, 1):
            yield _equation(site, equation, i=size)
            yield _equation(site, equation, j=size)
    for equation in (
        "ibj,jkb->kbi",
        "ijk->kij",
        "ijk,kjl->li",
    ):  # equal sizes hide a mix-up from shape checks
        yield _equation(site, equation, b=3, j=3, k=3)
    yield _equation(site, "ij,kj->ik", j=33)
    for a, b in (((2, 1, 3, 4), (1, 3, 4, 2)), ((1, 3, 4), (2, 4, 2))):
        operands = [factor(site, a), factor(site, b)]
        yield Trial(label("broadcast", a=a, b=b), operands, {"equation": "...ij,...jk->...ik"})


@values("Einsum")
def large_and_special(site: Site) -> Iterator[Trial]:
    if site.is_integer:
        rows = site.of([[value, 0] for value in site.extremes()[site.is_signed :]])
        yield Trial("extremes,sum", [rows], {"equation": "ij->i"})
        yield Trial("extremes,product", [rows, site.of([1, 1])], {"equation": "ij,j->i"})
        return
    x = site.of([[1, math.nan], [math.inf, 2]])
    yield Trial("non-finite,product", [x, site.of([[1, 0], [2, 1]])], {"equation": "ij,jk->ik"})
    yield Trial("non-finite,off-diagonal", [x], {"equation": "ii->i"})


@oracle("Det")
def det(call: Call) -> Answer:
    x = call.input(0)
    if not np.isfinite(x).all():
        raise Undefined("the result depends on the method")
    bound = np.prod(np.linalg.norm(x, axis=-1), axis=-1)  # Hadamard's, on every term of an elimination
    return Answer([np.linalg.det(x)], accumulated(bound, x.shape[-1] ** 2))


def _well_conditioned(site: Site, shape: Shape) -> Array:
    """A heavy diagonal with its rows shuffled, so that elimination has to pivot and count its swaps."""
    heavy = site.random.uniform(-0.5, 0.5, tuple(shape)) / math.sqrt(shape[-1]) + np.eye(shape[-1])
    return site.of(heavy[..., site.random.permutation(shape[-1]), :])


@forms("Det")
def orders(site: Site) -> Iterator[Trial]:
    for shape in (
        (3, 3),
        (1, 1),
        (2, 2),
        (4, 4),
        (5, 5),
        (17, 17),
        (1, 2, 2),
        (2, 3, 3, 3),
        (3, 1, 1),
        (0, 2, 2),
    ):
        yield Trial(label(shape=shape), [_well_conditioned(site, shape)])
    yield Trial("dynamic", [_well_conditioned(site, (2, 3, 3))], has_dynamic_shapes=True)


@values("Det")
def pivots(site: Site) -> Iterator[Trial]:
    yield Trial("zero-pivot", [site.of([[0, 2, 0], [3, 0, 0], [0, 0, 1]])])
    yield Trial("tiny-pivot", [site.of([[2.0**-14, 1, 1], [1, 1, 0], [1, 0, 1]])])
    yield Trial(
        "singular", [site.of([[[0, 1], [0, 2]], [[1, 2], [2, 4]], [[0, 0], [0, 0]], [[2, 1], [1, 3]]])]
    )
