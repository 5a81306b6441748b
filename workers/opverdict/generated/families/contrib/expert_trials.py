"""Trials of the mixtures of experts."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Shape, Site

_MOE, _QMOE = "com.microsoft.MoE", "com.microsoft.QMoE"
_SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1}
_CLAMPED = _SWIGLU | {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.75}
_ACTIVATIONS: dict[str, Mapping[str, Any]] = {
    "swiglu": _SWIGLU,
    "clamped": _CLAMPED,
    "default": {},
    **{kind: {"activation_type": kind} for kind in ("silu", "identity", "gelu", "relu2")},
    "halves": _CLAMPED | {"swiglu_fusion": 2},
    "swiglu_fc3": _CLAMPED | {"swiglu_fusion": 0},
    "silu_fc3": {"activation_type": "silu"},
    "clamped_after": _CLAMPED | {"swiglu_limit_after_activation": 1},
    "geglu": _SWIGLU | {"activation_type": "geglu"},
    "geglu_halves": {"activation_type": "geglu", "swiglu_fusion": 2},
}
_CONSTANTS = {  # by a part of the inputs' names
    "all": ("fc",),
    "none": (),
    "weights": ("experts_weights",),
    "but_weights": ("scale", "bias", "zero"),
    "but_zeros": ("experts", "scale"),
    "fc1": ("fc1",),
    "fc2": ("fc2",),
}


@dataclass(frozen=True)
class Storage:
    """Of QMoE's weights."""

    bits: tuple[int, int] = (4, 4)  # of FC1 and FC3, and of FC2
    block: int | None = None
    zeros: bool = False
    level: int | None = None
    is_raw: bool = True  # said to be so, as only newer releases allow
    is_fp8: bool = False

    @property
    def attributes(self) -> dict[str, Any]:
        if self.is_fp8:
            return {"quant_type": "fp8", "block_size": self.block}
        first, second = self.bits
        return {
            "expert_weight_bits": first,
            "fc2_expert_weight_bits": None if second == first else second,
            "block_size": self.block,
            "accuracy_level": self.level,
            "weights_prepacked": 0 if self.is_raw else None,
        }

    def weights(self, site: Site, shape: Shape, number: int) -> dict[str, Array]:
        experts, n, k = shape
        bits, size = self.bits[number == 2], 2 / math.sqrt(k)
        if self.is_fp8:
            tiles = [math.ceil(each / self.block) for each in (n, k)] if self.block else []
            scales = site.uniform((experts, *tiles), size / 4, size, None if tiles else "float32")
            codes = site.uniform(shape, -2, 2, "float8_e4m3fn")
            return {"experts_weights": codes, "scales" if tiles else "global_scale": scales}
        rows = (experts, n, k // self.block) if self.block else (experts, n)
        made = {
            "experts_weights": site.uniform((experts, n, k * bits // 8), 0, 255, "uint8"),
            "scales": site.uniform(rows, size / 2**bits, 3 * size / 2**bits),
        }
        if self.zeros:
            made["zero_points"] = site.uniform((*rows[:-1], math.ceil(rows[-1] * bits / 8)), 0, 255, "uint8")
        return made


def _mixture(
    site: Site,
    *words: str,
    storage: Storage = Storage(),
    activation: str = "swiglu",
    tokens: Shape = (3,),
    sizes: tuple[int, int] = (32, 16),
    top: tuple[int, int] = (2, 4),
    normalize: int | None = 1,
    bias: bool = False,
    constant: str = "all",
    **others: Array,
) -> Trial:
    """`sizes` are the hidden and the inner one, and `top` says how many experts are taken, of how many."""
    (hidden, inner), (k, experts), attributes = sizes, top, dict(_ACTIVATIONS[activation])
    shapes = {1: (inner * (2 if attributes.get("swiglu_fusion") else 1), hidden), 2: (hidden, inner)}
    shapes |= {3: (inner, hidden)} if activation.endswith("fc3") else {}
    logits = np.argsort(site.random.rand(math.prod(tokens), experts)) / 2 - 1  # nothing ties
    given = {"input": site.uniform((*tokens, hidden), -1, 2), "router_probs": site.of(logits), **others}
    is_quantised = site.operator == "QMoE"
    for number, (n, terms) in shapes.items():
        if is_quantised:
            parts = storage.weights(site, (experts, n, terms), number)
        else:
            parts = {"experts_weights": site.uniform((experts, n, terms), -2 / terms**0.5, 2 / terms**0.5)}
        parts |= {"experts_bias": site.uniform((experts, n), -1, 1)} if bias else {}
        given |= {f"fc{number}_{name}": value for name, value in parts.items()}
    attributes |= {"k": None if k == 1 else k, "normalize_routing_weights": normalize}
    name = label(*words, activation, tokens=tokens, sizes=sizes, top=top, normalize=normalize, bias=bias)
    if is_quantised:
        attributes |= storage.attributes
        bits, block, zeros, level, is_raw, is_fp8 = vars(storage).values()
        name = label(name, bits="fp8" if is_fp8 else bits, block=block, zeros=zeros, level=level, raw=is_raw)
    names = [each.name for each in site.schema.inputs]
    constants = [at for at, each in enumerate(names) if any(part in each for part in _CONSTANTS[constant])]
    return Trial(label(name, constant=constant), list(map(given.get, names)), attributes, constants=constants)


@forms(_MOE, _QMOE)
def routes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        top=[(2, 4), (1, 3), (3, 3), (4, 9), (1, 1)],
        tokens=[(3,), (1,), (2, 5), (17,)],
        normalize=[1, None],
        activation=["swiglu", "clamped"],
        bias=[True, False],
        constant=["all", "none"],
    ):
        yield _mixture(site, **chosen)
    for activation in _ACTIVATIONS:
        yield _mixture(site, activation=activation, tokens=(5,), bias=True)
    for tokens in ((0,), (2, 0)):
        yield _mixture(site, tokens=tokens)
    steps = [dict(enumerate(_mixture(site, tokens=[count]).inputs[:2])) for count in (1, 1, 20)]
    yield replace(_mixture(site, "decoding", tokens=(9,)), has_dynamic_shapes=True, reruns=steps)
    yield replace(_mixture(site, tokens=(70,), top=(2, 8), bias=True), is_for_threads=True)


@forms(_MOE)
def widths(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        sizes=[(16, 16), (7, 3), (8, 16), (17, 33), (16, 8)],
        activation=["clamped", "silu"],
        constant=["fc1", "fc2", "weights"],
    ):
        yield _mixture(site, bias=True, **chosen)


@forms(_QMOE)
def storages(site: Site) -> Iterator[Trial]:
    for bits in (4, 8, 2):
        for chosen in pairwise(
            constant=["all", "none", "weights", "but_weights", "but_zeros"],
            layout=[(None, (32, 16)), (32, (64, 32)), (16, (48, 16)), (None, (12, 20)), (64, (64, 64))],
            zeros=[False, True],
            level=[None, None, 4] if bits == 4 else [None],
            is_raw=[True, True, False],
            tokens=[(1,), (5,)],
            bias=[True, False],
        ):
            block, sizes = chosen.pop("layout")
            storage = Storage((bits, bits), block, *map(chosen.pop, ("zeros", "level", "is_raw")))
            yield _mixture(site, storage=storage, sizes=sizes, top=(2, 3), activation="clamped", **chosen)
    mixed = [Storage((2, 4), 32), Storage((8, 4)), Storage((4, 2), 16, zeros=True)]
    mixed += [Storage((3, 3), 32), Storage((3, 4), 32)] if site.dtype != "float32" else []
    for storage in (*mixed, Storage(is_fp8=True), Storage(block=128, is_fp8=True)):
        yield _mixture(site, storage=storage, sizes=(160, 16) if storage.is_fp8 else (64, 32), top=(1, 2))
    for normalize in (1, None):
        shares = site.uniform((3, 4), 0.25, 2)
        yield _mixture(site, "router_weights", normalize=normalize, router_weights=shares)


@values(_MOE, _QMOE)
def scores(site: Site) -> Iterator[Trial]:
    kinds = {
        "large": [[200, 199, 150, 0], [-200, -201, -199, -300], [0, 1000, -1000, 999]],
        "masked": [[1, -np.inf, 0, -np.inf], [-np.inf, 2, 1, 0], [-1, -2, -3, -np.inf]],
        "tied": [[1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 2, 3]],
        "one_pair": [[0, 1, 2, 3]] * 3,
    }
    for name, logits in kinds.items():
        yield _mixture(site, f"{name}_scores", router_probs=site.of(logits))
    yield _mixture(site, "large", activation="clamped", input=site.uniform((3, 32), -20, 20))
    x = site.uniform((3, 32), -1, 2)
    x[1, 5] = np.nan
    yield _mixture(site, "nan", input=x)
