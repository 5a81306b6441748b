"""Second data sets for the operators whose samplers give no pair, most of which have no oracle."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.numbers import Array
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.samplers import OTHER_VALUES, case_name, composes
from opverdict.generated.sites import ints
from opverdict.generated.versions import opset_of
from opverdict.suites.schemas import schema_of

_PPM_HEADER = b"P6\n2 1\n255\n"


def _pair(
    operator: str,
    opset: int,
    dtype: str,
    data_sets: Sequence[Sequence[Array]],
    compute: Callable[..., Sequence[Any]] | None = None,
    outputs: int = 1,
    has_dynamic_shapes: bool = False,
    **attributes: Any,
) -> None:
    """`compute` stands for the oracle, and need be right only for these attributes and values."""

    def oracle(call: Call) -> Answer:
        assert compute
        return Answer(compute(*call.typed))

    @composes(operator)
    def other_values(_seed: int) -> Iterator[Draft]:
        if schema := schema_of(operator, opset):  # an older onnx may lack it
            name = case_name(schema, dtype, OTHER_VALUES)
            trials = (
                Trial("", each, attributes, outputs, (), None, has_dynamic_shapes) for each in data_sets
            )
            first, second = (trial.draft(operator, opset_of(schema), name) for trial in trials)
            yield replace(first, reruns=[second.values], oracle=oracle if compute else None)


def _text(*items: Any) -> Array:
    return np.array(items, object)


def _bytes(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def _q8_block(scale: float, start: int) -> Array:
    return _bytes(np.array(scale, "<f2").tobytes() + np.arange(start, start + 32, dtype=np.int8).tobytes())


def _mel_arguments(lowest_hertz: float) -> list[Array]:
    return [
        *(np.array(each, np.int32) for each in (1, 16, 8500)),
        *(np.array(each, np.float32) for each in (lowest_hertz, 4000)),
    ]


def _one_mel_band(_bands: Array, length: Array, rate: Array, lowest: Array, highest: Array) -> list[Array]:
    """A triangle over three points that are equally far apart in mels, as in the spec's own example."""
    low, high = (2595 * np.log10(1 + float(each) / 700) for each in (lowest, highest))
    hertz = 700 * (10 ** ((low + np.arange(3) * (high - low) / 3) / 2595) - 1)
    bins = (length + 1) * hertz // rate
    return [np.interp(np.arange(length // 2 + 1), bins, [0, 1, 0]).astype(np.float32)[:, None]]


_pair("ConstantOfShape", 21, "float32", [[ints([2, 3])], [ints([3, 2])]], has_dynamic_shapes=True)
_pair("Multinomial", 21, "float32", [[np.array([x], np.float32)] for x in ([0, -200], [-200, 0])])
_pair(
    "DequantizePacked",
    29,
    "float32",
    [[_q8_block(0.5, -16)], [_q8_block(-2, 3)]],
    lambda x: [x[:2].view("<f2").astype(np.float32) * x[2:].view(np.int8)],
    format="gguf:q8_0",
    shape=[32],
)
_pair(
    "ImageDecoder",
    20,
    "uint8",
    [[_bytes(_PPM_HEADER + pixels)] for pixels in (b"\xff\x00\x40\x01\x80\xc0", b"\x30\x60\x90\xf0\x02\x70")],
    lambda x: [x[len(_PPM_HEADER) :].reshape(1, 2, 3)],
)
_pair("MelWeightMatrix", 17, "int32", [_mel_arguments(0), _mel_arguments(1100)], _one_mel_band)
_pair(
    "RegexFullMatch",
    20,
    "string",
    [[_text("aab", "ba")], [_text("abc", "ab")]],
    lambda x: [np.array([bool(re.fullmatch("a+b", each)) for each in x])],
    pattern="a+b",
)
_pair(
    "StringConcat",
    20,
    "string",
    [[_text("a", "b"), _text("c", "d")], [_text("e", "f"), _text("g", "h")]],
    lambda x, y: [x + y],
)
_pair(
    "StringNormalizer",
    10,
    "string",
    [[_text("one", "the", "two")], [_text("the", "six", "ten")]],
    lambda x: [x[x != "the"]],
    is_case_sensitive=1,
    stopwords=["the"],
)
_pair(
    "StringSplit",
    20,
    "string",
    [[_text("a.b", "c.d")], [_text("e.f", "g.h")]],
    lambda x: [_text(*(each.split(".") for each in x)), ints([2, 2])],
    outputs=2,
    delimiter=".",
)
_pair(
    "TfIdfVectorizer",
    9,
    "int32",
    [[np.array(x, np.int32)] for x in ([2, 3, 2, 7], [3, 5, 5, 5])],
    lambda x: [np.array([np.sum(x == word) for word in (2, 3, 5)], np.float32)],
    mode="TF",
    min_gram_length=1,
    max_gram_length=1,
    max_skip_count=0,
    ngram_counts=[0],
    ngram_indexes=[0, 1, 2],
    pool_int64s=[2, 3, 5],
)
