"""onnxruntime's RotaryEmbedding."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import Allowance
from opverdict.generated.drafts import Trial
from opverdict.generated.families.attention import by_head, joined
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.rotary_embedding import rotated
from opverdict.generated.numbers import Array, Undefined, widened
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Data, Site, ints

_OPERATOR = "com.microsoft.RotaryEmbedding"


def rotated_at(
    x: Array, positions: Array, cos: Array, sin: Array, is_interleaved: bool
) -> tuple[Array, Allowance]:
    """Of the tables, which may be huge, only the rows at these positions are widened."""
    if ((positions < 0) | (positions >= len(cos))).any() or 2 * cos.shape[1] > x.shape[-1]:
        raise Undefined("the rotary tables do not fit the positions or the heads")
    turns = widened(cos[positions]) + 1j * widened(sin[positions])
    return rotated(x, turns[..., None, :, :], 2 * cos.shape[1], is_interleaved)


def tables(data: Data, rows: int, width: int) -> list[Array]:
    angles = data.random.uniform(-3, 3, (rows, width // 2))
    return [data.of(np.cos(angles)), data.of(np.sin(angles))]


@modelling("RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim scale")
def rotary_embedding(call: Call) -> Answer:
    if call.attribute("scale", 1) != 1:
        raise NotImplementedError("the docs do not say what is scaled")
    x, positions, (cos, sin) = call.input(0), call.input(1), call.typed[2:]
    x = by_head(x, call.attribute("num_heads") or x.shape[-1] // (2 * cos.shape[1]))
    if (call.attribute("rotary_embedding_dim") or x.shape[3]) != 2 * cos.shape[1]:
        raise Undefined("the tables are not as wide as what is rotated")
    if positions.ndim < 2:  # the first token's
        positions = positions.item() + np.arange(x.shape[2])
    y, allowance = rotated_at(x, positions, cos, sin, call.attribute("interleaved"))
    return Answer([joined(y) if call.typed[0].ndim == 3 else y], allowance)


@forms(_OPERATOR)
def rotations(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        size=[8, 2, 6, 14, 16, 18, 32, 34, 48, 66, 80, 128],
        shape=[(2, 2, 3), (1, 1, 1), (3, 2, 1), (1, 3, 5)],
        layout=["flat", "counted", "by-head"],
        interleaved=[None, 1],
        turned=[None, "all", "half", "most"],
        positions=["each", "first", "zero"],
        constants=[(2, 3), (), (1, 2, 3)],
    ):
        (batch, heads, length), size = chosen["shape"], chosen["size"]
        width = max(2, {"half": size // 4 * 2, "most": size - 2}.get(chosen["turned"], size))
        rows = length if chosen["positions"] == "zero" else length + 4
        positions = site.uniform((batch, length), 0, rows - 1, "int64")
        x = site.uniform((batch, heads, length, size))
        yield Trial(
            label(**chosen),
            [
                x if chosen["layout"] == "by-head" else joined(x),
                positions if chosen["positions"] == "each" else ints([rows - length]),
                *tables(site, rows, width),
            ],
            {
                "interleaved": chosen["interleaved"],
                "num_heads": heads if chosen["turned"] or chosen["layout"] == "counted" else None,
                "rotary_embedding_dim": width if chosen["turned"] else None,
            },
            constants=chosen["constants"],
        )
    x, positions = site.uniform((2, 33, 4 * 32)), site.uniform((2, 33), 0, 299, "int64")
    yield Trial("threads", [x, positions, *tables(site, 300, 32)], constants=(2, 3), is_for_threads=True)
    defaults = {"scale": 1.0, "is_packed_batching": 0, "interleaved": 0, "num_heads": 0}
    yield Trial("defaults", [site.uniform((1, 2, 16)), ints([1, 0])[None], *tables(site, 2, 8)], defaults)
    repeated = [site.uniform((1, 5, 16)), ints([0, 1, 2, 0, 1])[None], *tables(site, 5, 8)]
    yield Trial("repeated,dynamic", repeated, has_dynamic_shapes=True)
