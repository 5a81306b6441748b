"""A recipe makes one chain for each combination of its factors. Some are then repeated with a twist."""

import contextlib
import dataclasses
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opverdict.generated.drafts import Draft, node
from opverdict.generated.families.chains.builder import Chain
from opverdict.generated.numbers import Array, Undefined, dtype_of
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import composes
from opverdict.generated.sites import onnx_type

Recipe = Callable[..., str | Sequence[str]]  # takes a Chain and its factors, and gives the outputs
Choice = dict[str, Any]

OPSETS = (11, 13, 18, 21)
FLOATS = ("float32", "float16", "float64")
NUMBERS = (*FLOATS, "int32", "int64")
BOTH = (False, True)

# What a rewrite must notice: an intermediate that is an output too, or has a second consumer, weights that
# are no constants, and sizes that are not known.
_TWISTS = ("exposed", "shared", "fed", "dynamic")
_THINNING = 6  # one combination in this many is repeated; the first gets every twist and a second dtype
# Once for each title: an intermediate that a subgraph reads, and a second run, for which memory is planned.
_LATE_TWISTS = ("captured", "twice")


def product(**factors: Iterable[Any]) -> Iterator[Choice]:
    return (dict(zip(factors, row, strict=True)) for row in itertools.product(*factors.values()))


def recipe(
    title: str, *choices: Iterable[Choice], dtypes: Sequence[str] = FLOATS, opsets: Sequence[int] = OPSETS
) -> Callable[[Recipe], Recipe]:
    """`title` may name factors in braces; the others make the label. The first dtype is the usual one."""
    rows = list(itertools.chain(*choices))
    repeats = [*((dtypes[0], twist) for twist in _TWISTS), *((dtype, "") for dtype in dtypes[1:])]

    def register(function: Recipe) -> Recipe:
        @composes("chains")
        def compose(seed: int) -> Iterator[Draft]:
            titles = set()
            for number, choice in enumerate(rows):
                words = label(**{key: value for key, value in choice.items() if f"{{{key}}}" not in title})
                filled = title.format(**choice)
                name = f"chains/{filled}/{{}}/{{}}/{words}"
                lot = zlib.crc32(name.encode()) // len(opsets) % (_THINNING * len(repeats))
                extra = repeats[lot : lot + 1] if number else repeats[: len(_TWISTS) + 1]
                if filled not in titles:
                    titles.add(filled)
                    late = [_LATE_TWISTS[lot % len(_LATE_TWISTS)]] if number else _LATE_TWISTS
                    extra += [(dtypes[0], twist) for twist in late]
                for dtype, twist in [(dtypes[0], ""), *extra]:
                    if draft := _draft(function, choice, name, opsets, dtype, twist, seed):
                        yield draft
                        if not number and (dtype, twist) == (dtypes[0], ""):
                            yield from _overridden(draft)

        return function

    return register


def _draft(
    function: Recipe, choice: Choice, name: str, opsets: Sequence[int], dtype: str, twist: str, seed: int
) -> Draft | None:
    """The name decides the opset. If the chain cannot be written in that one, the next is tried."""
    turn = zlib.crc32((name + dtype + twist).encode()) % len(opsets)
    for opset in (*opsets[turn:], *opsets[:turn]):
        chain = Chain(opset, dtype, seed, name)
        try:
            made = function(chain, **choice)
        except Undefined:
            continue
        outputs = [made] if isinstance(made, str) else list(made)
        plain = Draft(
            name.format(opset, dtype),
            opset,
            chain.nodes,
            chain.given,
            outputs,
            chain.constants,
            gain=chain.gain,
            has_dynamic_shapes=chain.has_dynamic_shapes,
        )
        return _twisted(plain, twist, chain) if twist else plain
    return None


def _twisted(plain: Draft, twist: str, chain: Chain) -> Draft | None:
    draft = dataclasses.replace(plain, name=f"{plain.name}+{twist}")
    if twist == "dynamic":
        return None if plain.has_dynamic_shapes else dataclasses.replace(draft, has_dynamic_shapes=True)
    if twist == "twice":
        return dataclasses.replace(draft, reruns=[draft.values])
    if twist == "fed":
        kept = [name for name in chain.constants if dtype_of(chain.given[name]) != chain.dtype]
        return dataclasses.replace(draft, constants=kept) if kept != chain.constants else None
    inner = [each.output[0] for each in draft.nodes if each.output[0] not in draft.outputs]
    if not inner:
        return None
    chosen = inner[zlib.crc32(draft.name.encode()) % len(inner)]
    if twist == "exposed":
        return dataclasses.replace(draft, outputs=[*draft.outputs, chosen])
    if twist == "captured":
        if dtype_of(chain.tensors[chosen]) == "bfloat16":  # which older versions of If do not take
            return None
        reader = node("If", ["truth"], ["side"], **_reading_branches(chosen, chain.tensors[chosen]))
        draft = dataclasses.replace(draft, values={**draft.values, "truth": np.array(True)})
    else:
        reader = node("Flatten", [chosen], ["side"], axis=0)
    return dataclasses.replace(draft, nodes=[*draft.nodes, reader], outputs=[*draft.outputs, "side"])


def _overridden(plain: Draft) -> Iterator[Draft]:
    """One weight at a time: a rewrite that checks another would hide that it forgot this one."""
    for name in plain.constants:
        default = plain.values[name]
        if dtype_of(default) in FLOATS:
            fed = {name: np.where(default == 0, 0.5, default * 2).astype(default.dtype)}
            draft = dataclasses.replace(
                plain, name=f"{plain.name}+overridden={name}", values={**plain.values, **fed}
            )
            with contextlib.suppress(Undefined):
                yield draft.overriding({name: default})


def _reading_branches(name: str, value: Array) -> dict[str, onnx.GraphProto]:
    element = onnx_type(dtype_of(value))
    return {
        side: helper.make_graph(
            [node("Identity", [name], [side])], side, [], [helper.make_tensor_value_info(side, element, None)]
        )
        for side in ("then_branch", "else_branch")
    }
