"""What the operators that carry weights share."""

from collections.abc import Collection

import numpy as np

from opverdict.generated.disputes import Dispute
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Call

MUST_BE_CONSTANT = Dispute("the docs call the weights constant, and here they are fed", may_refuse=True)


def is_wanted(call: Call, output: int) -> bool:
    return output < call.output_count and output not in call.omitted


def unpacked(packed: Array, bits: int, count: int | None = None) -> Array:
    """The first `count` codes in each row of bytes, the low bits first."""
    rows, length = packed.shape[:-1], packed.shape[-1] * 8 // bits
    if 8 % bits:
        stream = np.unpackbits(packed, axis=-1, count=length * bits, bitorder="little")
        codes = np.packbits(stream.reshape(*rows, length, bits), axis=-1, bitorder="little")
    else:
        codes = np.stack([packed >> shift & 2**bits - 1 for shift in range(0, 8, bits)], axis=-1)
    return codes.reshape(*rows, length)[..., :count]


def constant_choices(**weights: int) -> dict[str, Collection[int]]:
    """By label, from positions. Kernels pack constants as they load, and may expect the others to be so."""
    choices: dict[str, Collection[int]] = {"all": [*weights.values()], "none": []}
    choices |= {name: [at] for name, at in weights.items() if len(weights) > 1}
    if len(weights) > 2:
        choices |= {f"but_{name}": {*weights.values()} - {at} for name, at in weights.items()}
    return choices
