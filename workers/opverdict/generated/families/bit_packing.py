"""Pack and Unpack. A row is one large integer, whose digits are read in one base and written in another."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opverdict.core import dtypes
from opverdict.generated.drafts import Trial
from opverdict.generated.families.movement import resized
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Site, ints, onnx_type


@oracle("Pack")
def pack(call: Call) -> Answer:
    storage = dtypes.BY_ONNX_TYPE[call.attribute("output_type", onnx_type("uint8"))].name
    return Answer([_packed(call.typed[0], call.attributes, storage)])


@oracle("Unpack")
def unpack(call: Call) -> Answer:
    x, count = call.typed[0], int(call.input(1))
    radix, size, width = _code(call.attributes)

    def codes(words: list[int]) -> list[int]:
        groups = _digits(_number(words, 256**x.itemsize), 2**width, -(-count // size))
        return [digit for group in groups for digit in _digits(group, radix, size)][:count]

    return Answer([_by_row(codes, x, call.attribute("axis"), count, "uint8")])


def _packed(x: Array, attributes: Any, storage: str) -> Array:
    radix, size, width = _code(attributes)
    axis, word_bits = attributes.get("axis", -1), 8 * np.dtype(storage).itemsize
    starts = range(0, x.shape[axis], size)
    length = -(-len(starts) * width // word_bits)

    def words(codes: list[int]) -> list[int]:
        groups = [_number(codes[start : start + size], radix) for start in starts]
        return _digits(_number(groups, 2**width), 2**word_bits, length)

    return _by_row(words, x, axis, length, storage)


def _code(attributes: Any) -> tuple[int, int, int]:
    """The radix, the codes in a group, and the bits of a group."""
    radix, size = attributes.get("radix") or 2 ** attributes["bits"], attributes.get("group_size", 1)
    return radix, size, (radix**size - 1).bit_length()


def _number(digits: Sequence[int], base: int) -> int:
    return sum(digit * base**at for at, digit in enumerate(digits))


def _digits(number: int, base: int, count: int) -> list[int]:
    return [number // base**at % base for at in range(count)]


def _by_row(convert: Callable[[list[int]], list[int]], x: Array, axis: int, length: int, dtype: str) -> Array:
    rows = np.moveaxis(x, axis, -1)
    y = np.zeros((*rows.shape[:-1], length), dtype)
    for at in np.ndindex(rows.shape[:-1]):
        y[at] = convert(rows[at].tolist())
    return np.moveaxis(y, -1, axis)


@forms("Pack", "Unpack")
def codes(site: Site) -> Iterator[Trial]:
    spellings = [{"bits": bits} for bits in (3, 1, 4, 7, 8)]
    spellings += [{"radix": radix, "group_size": size} for radix, size in [(3, 5), (5, 3), (3, 39)]]
    for chosen in pairwise(code=spellings, count=[11, 64, 0], axis=[None, 0]):
        count, axis = chosen["count"], chosen["axis"]
        attributes = chosen["code"] | ({} if axis is None else {"axis": axis})
        shape, name = resized((2, 3), -1 if axis is None else axis, count), label(count=count, **attributes)
        x = site.uniform(shape, 0, _code(attributes)[0] - 1, "uint8")
        if site.operator == "Pack":
            storage = None if site.dtype == "uint8" else onnx_type(site.dtype)
            yield Trial(name, [x], attributes | {"output_type": storage})
        else:
            yield Trial(name, [_packed(x, attributes, site.dtype), ints(count)], attributes, constants=[1])
