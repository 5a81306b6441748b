"""onnxruntime's layer normalisations, most of which first add up what they normalise."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opverdict.generated.accuracy import Allowance, largest
from opverdict.generated.disputes import OVERFLOW, Alternative, Dispute, left_open
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.contrib.weights import is_wanted
from opverdict.generated.families.normalisation import Moments, layer_normalisation
from opverdict.generated.numbers import Array, Undefined, dtype_of, limits
from opverdict.generated.oracles import Answer, Call


def _for_inverse_deviation(terms: int) -> Allowance:
    return Allowance(relative_steps=1 + math.sqrt(terms) / 2)


@modelling("SimplifiedLayerNormalization", 2, "axis epsilon stash_type")
def simplified_layer_normalisation(call: Call) -> Answer:
    answer = layer_normalisation(call)
    y, _, inverse = answer.outputs
    if is_wanted(call, 1):
        answer = replace(answer, allowance=answer.allowance + _for_inverse_deviation(call.typed[1].size))
    return replace(answer, outputs=[y, inverse])


def _normalised_sum(
    call: Call, terms: Sequence[Array], gamma: Array, beta: Array | float, dtype: str, sum_at: int
) -> Answer:
    """The answer, its mean, its inverse deviation and the sum, which is the node's output `sum_at`."""
    total, size = sum(terms[1:], terms[0]), sum(map(np.abs, terms[1:]), np.abs(terms[0]))
    moments = Moments.over(total, [-1], is_centred="Simplified" not in call.operator)
    deviation = np.sqrt(moments.variance + call.attribute("epsilon"))
    # The schemas keep the statistics in float32, so squares that overflow float16 are no excuse.
    answer = moments.normalised(deviation, gamma, beta, computed_in="float32")
    # The sum may be rounded to the dtype. Only of three terms can that lose more than its own last bit.
    lost = size if len(terms) > 2 else np.abs(total)
    steps = max(
        largest(lost * gamma / deviation), largest(size) * (len(terms) > 2 and is_wanted(call, sum_at))
    )
    overflows = (np.isfinite(size) & (lost > limits(dtype)[1])).any(axis=-1, keepdims=True)
    return Answer(
        [*answer.outputs, np.broadcast_to(moments.mean, deviation.shape), 1 / deviation, total],
        answer.allowance + Allowance(absolute_steps=steps),
        left_open(OVERFLOW, overflows) or answer.disputed,
    )


@modelling("SkipLayerNormalization", 5, "epsilon")
@modelling("SkipSimplifiedLayerNormalization", 4, "epsilon")
def skip_layer_normalisation(call: Call) -> Answer:
    is_simplified = "Simplified" in call.operator
    x, skip, gamma = call.inputs[:3]
    beta, bias = (0.0, call.input(3)) if is_simplified else (call.input(3, 0.0), call.input(4))
    answer = _normalised_sum(call, [x, skip] if bias is None else [x, skip, bias], gamma, beta, call.dtype, 3)
    y, _, _, total = answer.outputs
    allowance, disputed = answer.allowance, answer.disputed
    if is_wanted(call, 2):
        allowance += _for_inverse_deviation(x.shape[-1])
    if is_wanted(call, 1) and is_simplified and not disputed:
        reason = "the docs do not say what the mean is where none is subtracted"
        disputed = Dispute(reason, lambda: [Alternative([[y, total.mean(axis=-1, keepdims=True)]])])
    elif is_wanted(call, 1):
        allowance |= Allowance(absolute_steps=largest(total) * (1 + math.sqrt(x.shape[-1]) / 2))
    return Answer(answer.outputs, allowance, disputed)


@modelling("EmbedLayerNormalization", 9, "epsilon mask_index_type")
@modelling("QEmbedLayerNormalization", 18, "epsilon")
def embed_layer_normalisation(call: Call) -> Answer:
    is_quantised, words, segments = call.schema.name.startswith("Q"), call.input(0), call.input(1)

    def weight(position: int, ids: Array | None = None) -> Array:
        """Only the rows that are looked up are widened."""
        table = call.typed[position]
        if ids is not None and ((ids < 0) | (ids >= len(table))).any():
            raise Undefined("an id is outside its table")
        rows: Array = (table if ids is None else table[ids]).astype(np.float64)
        if is_quantised:
            return np.asarray((rows - call.input(position + 11)) * call.input(position + 6))
        return rows

    in_order = np.arange(words.shape[1])
    terms = [weight(2, words), weight(3, in_order if is_quantised else call.input(8, in_order))]
    if segments is not None:
        terms.append(weight(4, segments))
    dtype = "float32" if is_quantised else dtype_of(call.typed[2])
    answer = _normalised_sum(call, terms, weight(5), weight(6), dtype, 2)
    mask = call.input(7, np.zeros_like(words)) != 0
    outputs = [answer.outputs[0], np.cumprod(mask, axis=1).sum(axis=1), answer.outputs[3]]
    return Answer(outputs, answer.allowance, answer.disputed or _embedding_doubts(call, outputs, terms))


def _embedding_doubts(call: Call, outputs: Sequence[Array], terms: Sequence[Array]) -> Dispute | None:
    (y, index, total), mask, reasons = outputs, call.input(7), []
    counts = index if mask is None else np.count_nonzero(mask, axis=1)
    if is_wanted(call, 1) and mask is None:
        reasons.append("the docs give no mask index without a mask")
    elif is_wanted(call, 1) and (counts != index).any():
        reasons.append("the mask's first 0 is not at its number of words, and the docs name both")
    if is_wanted(call, 2) and len(terms) > 2:
        reasons.append("the docs leave the segment's embedding out of embedding_sum, though it is added")
    if not reasons:
        return None
    unsaid = {1: np.array(mask is None)}
    sums = (total, terms[0] + terms[1])
    return Dispute(
        reasons[0], lambda: [Alternative([[y, at, each]], unsaid) for at in (index, counts) for each in sums]
    )
