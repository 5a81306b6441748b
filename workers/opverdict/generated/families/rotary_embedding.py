"""RotaryEmbedding."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.accuracy import Allowance, accumulated, largest
from opverdict.generated.drafts import Trial
from opverdict.generated.families.attention import by_head, joined
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Site


def rotated(x: Array, turns: Array, width: int, is_interleaved: bool) -> tuple[Array, Allowance]:
    """Each pair of the first `width` features is a complex number, multiplied by cos + i sin."""
    x, pairs = x.copy(), np.arange(width // 2)
    real, imaginary = (2 * pairs, 2 * pairs + 1) if is_interleaved else (pairs, pairs + len(pairs))
    turned = (x[..., real] + 1j * x[..., imaginary]) * turns
    x[..., real], x[..., imaginary] = turned.real, turned.imag
    return x, accumulated(largest(np.abs(turned)), 2)


@oracle("RotaryEmbedding")
def rotary_embedding(call: Call) -> Answer:
    x = by_head(call.input(0), call.attribute("num_heads"))
    turns = (call.input(1) + 1j * call.input(2))[call.input(3, ...)][:, None]
    width = call.attribute("rotary_embedding_dim") or x.shape[3]
    y, allowance = rotated(x, turns, width, call.attribute("interleaved"))
    return Answer([joined(y) if call.typed[0].ndim == 3 else y], allowance)


@forms("RotaryEmbedding")
def pairings(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        shape=[
            (2, 2, 3, 8),
            (1, 1, 1, 2),
            (2, 3, 1, 6),
            (1, 2, 2, 18),
            (1, 1, 3, 34),
            (1, 1, 2, 66),
            (2, 2, 0, 4),
        ],
        rank=[4, 3],
        interleaved=[None, 1],
        spared=[None, 2, 0],
        positions=[True, False],
    ):
        (batch, heads, length, size), spared = chosen["shape"], chosen["spared"]
        turned = max(2, size - (spared or 0))
        angles = site.random.uniform(
            -3, 3, (7, turned // 2) if chosen["positions"] else (batch, length, turned // 2)
        )
        x, is_flat = site.uniform(chosen["shape"]), chosen["rank"] == 3
        positions = site.uniform((batch, length), 0, 6, "int64") if chosen["positions"] else None
        yield Trial(
            label(**chosen),
            [joined(x) if is_flat else x, site.of(np.cos(angles)), site.of(np.sin(angles)), positions],
            {
                "interleaved": chosen["interleaved"],
                "num_heads": heads if is_flat else None,
                "rotary_embedding_dim": None if spared is None else turned,
            },
        )
