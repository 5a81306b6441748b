"""DecoderMaskedMultiHeadAttention: one token, over a cache of fixed size that beams may share."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opverdict.generated.disputes import Dispute, whole
from opverdict.generated.drafts import Trial
from opverdict.generated.families.attention import by_head
from opverdict.generated.families.contrib.attending import is_given
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.contrib.multi_head import NO_BIAS, attended, with_biases
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Site

_OPERATOR = "com.microsoft.DecoderMaskedMultiHeadAttention"
_REORDERED = "the docs keep cached keys in strips of 16 bytes, which only the kernels for GPUs do"


@modelling(
    "DecoderMaskedMultiHeadAttention", 11, "mask_filter_value num_heads past_present_share_buffer scale"
)
def decoder_attention(call: Call) -> Answer:
    if call.output_count > 3 or (is_given(call, 5) and not call.attribute("past_present_share_buffer")):
        raise NotImplementedError("the oracle models neither the scores nor a cache that grows")
    strip, size = 16 // call.typed[0].itemsize, _parts(call)[0].shape[3]
    answer = _answer(call, size)
    if size % strip or size == strip:
        return answer
    return replace(answer, disputed=Dispute(_REORDERED, lambda: [whole(*_answer(call, strip).outputs)]))


def _parts(call: Call) -> list[Array]:
    parts = call.inputs[:3] if is_given(call, 1) else np.split(call.input(0), 3, axis=2)
    return [by_head(x, call.attribute("num_heads")) for x in parts]


def _answer(call: Call, strip: int) -> Answer:
    """Cached keys lie in strips of so many features, each strip for all positions."""

    def restriped(keys: Array, *sizes: int) -> Array:
        return keys.reshape(*keys.shape[:2], *sizes, strip).swapaxes(2, 3).reshape(keys.shape)

    (q, k, v), error = with_biases(_parts(call), call.input(10), not is_given(call, 5))
    mask, bias, strips = call.input(3), call.input(4, NO_BIAS), q.shape[3] // strip
    if not is_given(call, 5):
        return attended(call, [q, restriped(k, strips, -1), v], None, mask, bias, error)
    known, keys, values = call.input(7).item(), restriped(call.input(5), strips, -1), call.input(6)
    sources, beams = np.arange(len(q))[:, None], call.input(8, np.array(1)).item()
    if beams > 1:
        if len(bias) > 1:
            raise Undefined("the docs do not say whether the bias has a row for each beam or each sequence")
        sources = sources // beams * beams + call.input(9).reshape(len(q), -1)[:, :known]
    past = [x[sources, :, np.arange(known)].swapaxes(1, 2) for x in (keys, values)]
    answer = attended(call, [q, k, v], past, mask, bias, error)
    keys[:, :, known], values[:, :, known] = k[:, :, 0], v[:, :, 0]
    is_spare = np.broadcast_to((np.arange(keys.shape[2]) > known)[:, None], keys.shape)
    # Which keys are spare depends on the layout, so they are held to stay as they were.
    unspecified = {0: answer.unspecified[0], 2: is_spare}
    return Answer(
        [answer.outputs[0], restriped(keys, -1, strips), values], answer.allowance, unspecified=unspecified
    )


@forms(_OPERATOR)
def decoding(site: Site) -> Iterator[Trial]:
    strip = 8 if site.dtype == "float16" else 4  # heads of this size have only one layout
    for chosen in pairwise(
        form=["self", "cross", "beams", "packed"],
        size=[strip, 6, 32],
        known=[3, 1, 17],
        spare=[2, 0],
        mask=[False, True],
        bias=[None, (4, 2), (1, 2), (4, 1), (1, 1)],
        added=[False, True],
        scale=[None, 0.25],
    ):
        form, size, total = chosen["form"], chosen["size"], chosen["known"] + 1
        rows = total if form == "cross" else total + chosen["spare"]
        given = {at: site.uniform((4, 1, 2 * size), -1, 1) for at in range(3)}
        given |= {
            at: site.uniform((4, 2, rows, size), -1, 1) for at in ((1, 2) if form == "cross" else (5, 6))
        }
        if form == "packed":
            given[0] = np.concatenate([given.pop(at) for at in range(3)], axis=2)
        if form != "cross":
            given[7] = site.of([total - 1], "int32")
        if form == "beams":
            given[8], given[9] = site.of([2], "int32"), site.uniform((2, 2, rows), 0, 1, "int32")
        if chosen["mask"]:
            given[3] = site.uniform((4, total), 0, 1, "int32") | (np.arange(total) == total - 1)
        if chosen["bias"]:
            given[4] = site.uniform((*chosen["bias"], 1, total), -1, 1)[: 1 if form == "beams" else None]
        if chosen["added"]:
            given[10] = site.uniform([6 * size], -0.5, 0.5) * (
                (np.arange(6 * size) < 2 * size) | (form != "cross")
            )
        shares = None if form == "cross" else 1
        attributes = {"num_heads": 2, "scale": chosen["scale"], "past_present_share_buffer": shares}
        yield Trial(label(**chosen), [given.get(at) for at in range(11)], attributes, 3 if shares else 1)
