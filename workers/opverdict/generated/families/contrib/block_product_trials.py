"""Trials of the products with a weight that is quantised in blocks."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.contrib.block_products import INT8_LEVEL
from opverdict.generated.families.contrib.weights import MUST_BE_CONSTANT, constant_choices
from opverdict.generated.families.matrix_products import factor
from opverdict.generated.numbers import Array
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

_N_BITS = "com.microsoft.MatMulNBits"
_CONSTANTS = constant_choices(b=1, scales=2, zeros=3, bias=5)
_KERNELS = list(itertools.product((4, 8, 2), (None, INT8_LEVEL)))  # bits and accuracy levels


def _bytes(site: Site, shape: Shape) -> Array:
    return site.uniform(shape, 0, 255, "uint8")


def _product(
    site: Site,
    *words: str,
    bits: int = 4,
    block: int = 32,
    m: Shape = (3,),
    k: int = 96,
    n: int = 9,
    level: int | None = None,
    zeros: str | None = None,
    g_idx: str | None = None,
    bias: bool = False,
    flat: bool = False,
    constant: str = "all",
) -> Trial:
    """The padding of the last block holds codes too, which must count for nothing."""
    blocks = math.ceil(k / block)
    shape = (n, blocks, block * bits // 8)
    b = _bytes(site, shape) | _bytes(site, shape)  # mostly high, so that long sums stay large
    signs = site.random.choice([1, 1, -1], (n, 1))
    scales = site.of(site.random.uniform(1, 4, (n, blocks)) * signs / 2**bits)
    points = groups = None
    if zeros == "packed":
        points = _bytes(site, (n, math.ceil(blocks * bits / 8)))
    elif zeros == "float":
        points = site.uniform((n, blocks), 0, 2**bits - 1)
    if g_idx:
        order = np.arange(k) if g_idx == "sorted" else site.random.permutation(k)
        groups = (order // block).astype(np.int32)
    if flat:
        scales, points = scales.ravel(), None if points is None else points.ravel()
    inputs = [factor(site, (*m, k)), b, scales, points, groups, site.uniform([n]) if bias else None]
    name = label(*words, bits=bits, block=block, m=m, k=k, n=n, level=level, zeros=zeros, g_idx=g_idx)
    attributes = {"K": k, "N": n, "bits": bits, "block_size": block, "accuracy_level": level}
    constants = [*_CONSTANTS[constant], *[4] * (constant != "none")]
    return Trial(
        label(name, bias=bias, flat=flat, constant=constant), inputs, attributes, constants=constants
    )


def _with(trial: Trial, **inputs: Any) -> Trial:
    names = ("a", "b", "scales", "zeros", "g_idx", "bias")
    return replace(trial, inputs=[inputs.get(*each) for each in zip(names, trial.inputs, strict=True)])


@forms(_N_BITS)
def tiles(site: Site) -> Iterator[Trial]:
    """Each width of code and accuracy level has its own kernels, for one row and for several."""
    for bits, level in _KERNELS:
        for chosen in pairwise(
            block=[32, 16, 64, 128, 256],
            blocks=[2, 1, 5, 2.5, 1.1, 0.45],
            m=[(2,), (1,), (7,), (1, 17)],
            n=[8, 1, 3, 17, 36],
            zeros=[None, "packed"],
            bias=[False, True],
        ):
            k = int(chosen.pop("blocks") * chosen["block"])
            yield _product(site, bits=bits, level=level, k=k, **chosen)


@forms(_N_BITS)
def constants(site: Site) -> Iterator[Trial]:
    for turn, ((bits, level), constant) in enumerate(itertools.product(_KERNELS, _CONSTANTS)):
        m = (1,) if turn % 3 else (5,)
        yield _product(site, bits=bits, level=level, m=m, zeros="packed", bias=True, constant=constant)
        if constant in ("none", "b", "scales"):
            yield _product(site, bits=bits, level=level, constant=constant)


@forms(_N_BITS)
def float_zero_points_and_groups(site: Site) -> Iterator[Trial]:
    for bits, level in _KERNELS:
        for k, block, constant in (
            (96, 32, "all"),
            (37, 16, "all"),
            (128, 128, "none"),
            (200, 64, "but_zeros"),
        ):
            yield _product(site, bits=bits, level=level, k=k, block=block, zeros="float", constant=constant)
    for chosen in pairwise(
        k=[96, 80, 37],
        g_idx=["shuffled", "sorted"],
        zeros=[None, "packed", "float"],
        block=[32, 16],
        level=[None, INT8_LEVEL],
        bias=[False, True],
        constant=["all", "none"],
    ):
        yield _product(site, **chosen)
    for bits in (8, 2):
        yield _product(site, bits=bits, g_idx="shuffled", zeros="packed")


@forms(_N_BITS)
def layouts(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(level=[0, 1, 2, 3], bits=[4, 8, 2], m=[(1,), (4,)], zeros=[None, "packed"]):
        yield _product(site, **chosen)
    for level in (None, INT8_LEVEL):
        for m in ((), (3, 1), (2, 3), (2, 1, 3), (0,), (2, 0)):
            yield _product(site, m=m, level=level, bias=True)
        for zeros in (None, "packed", "float"):
            yield _product(site, level=level, zeros=zeros, flat=True)
        for m in ((1,), (6,), (33,)):
            yield _product(site, level=level, m=m)
        prompt = _product(site, "decoding", level=level, m=(1, 19), zeros="packed")
        steps = [{0: factor(site, (*m, 96))} for m in ((1, 1), (1, 1), (2, 40))]
        yield replace(prompt, has_dynamic_shapes=True, reruns=steps)
        yield _product(site, level=level, block=512, k=600)
        yield _product(site, level=level, m=(1,), k=1056, n=67, zeros="packed")
        yield replace(_product(site, level=level, m=(130,), k=64, n=136, bias=True), is_for_threads=True)
    plain = _product(site, "default_bits")
    yield replace(plain, attributes={**plain.attributes, "bits": None})
    yield replace(_product(site, "dynamic", m=(2, 3)), has_dynamic_shapes=True)
    yield replace(_product(site, "folded", zeros="packed", bias=True), constants=range(6))


@forms(_N_BITS)
def omitted_projections(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(shape=[(0, 3, 16), (9, 0, 16), (0, 0, 0)], bias=[True, False], fed=[False, True]):
        words, constant = label("omitted", b=chosen["shape"]), "none" if chosen["fed"] else "all"
        trial = _product(site, words, bias=chosen["bias"], constant=constant)
        yield _with(trial, b=_bytes(site, chosen["shape"]), scales=site.uniform(chosen["shape"][:2]))


@values(_N_BITS)
def awkward_factors(site: Site) -> Iterator[Trial]:
    for bits, level in _KERNELS:
        # Sums of pairs of such products pass 16 bits.
        trial = _product(site, "extreme_codes", bits=bits, level=level, block=128, k=128, zeros="packed")
        a, b, scales, zeros, *_ = trial.inputs
        scales[:] = 2.0**-bits  # equal terms would round the same way; these do not round
        signs = site.of(np.ones(a.shape) * [[1], [-1], [1]])
        yield _with(trial, a=signs, b=np.full_like(b, 255), zeros=np.zeros_like(zeros))
        trial = _product(site, "zero_blocks", bits=bits, level=level)  # whose scale is zero
        a, _, scales, *_ = trial.inputs
        a[0], a[1, 32:64], scales[::2, 0] = 0, 0, 0
        yield trial
    for level in (None, INT8_LEVEL):
        for name, size in (("large", 1000), ("small", 0.001)):
            trial = _product(site, name, level=level)
            a, _, scales, *_ = trial.inputs
            yield _with(trial, a=site.of(a * size), scales=site.of(scales / math.sqrt(size)))
        for name, value in (("nan", math.nan), ("infinity", math.inf), ("outlier", 300)):
            trial = _product(site, name, level=level)
            trial.inputs[0][1, 40] = value
            yield trial


@values(_N_BITS)
def real_sizes(site: Site) -> Iterator[Trial]:
    """Kernels cut the layers of a real decoder into panels, along K and along N."""
    sizes = [(1, 4096, 40, 32), (5, 11008, 17, 128), (9, 64, 4104, 32)]
    if site.dtype == "float32":
        sizes.append((2, 2048, 2056, 64))
    for level, (m, k, n, block) in itertools.product((None, INT8_LEVEL), sizes):
        for bits in (4, 8) if n < 100 else (4,):
            zeros = "packed" if m % 2 else None
            yield _product(site, "large", bits=bits, level=level, m=(m,), k=k, n=n, block=block, zeros=zeros)


@forms("com.microsoft.MatMulBnb4")
def code_books(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        block_size=[16, 32, 64, 128, 256],
        kn=[(32, 8), (15, 7), (70, 17), (3, 1)],
        m=[(3,), (1,), (2, 5), (0,)],
        quant_type=[0, 1],
        transB=[None, 1, 0],
        training_mode=[None, 1],
    ):
        name, (k, n), m = label(**chosen), chosen.pop("kn"), chosen.pop("m")
        a = factor(site, (*m, n if chosen["transB"] == 0 else k))
        peaks = site.uniform([math.ceil(k * n / chosen["block_size"])], 0.5, 2)
        inputs, attributes = [a, _bytes(site, [math.ceil(k * n / 2)]), peaks], {"K": k, "N": n, **chosen}
        yield Trial(name, inputs, attributes, constants=(1, 2))
        if k == 32:
            yield Trial(f"{name},fed", inputs, attributes, disputed=MUST_BE_CONSTANT)
