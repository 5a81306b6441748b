"""Allowances for long float16 sums, where those of `generated` would let any answer pass.

Those hold for the worst order of adding, in which all terms of one sign come first. Here the terms are
random around zero and no kernel sorts them, so a partial sum is about as large as the largest whole one.
"""

from dataclasses import replace

from opverdict.generated.accuracy import accumulated, approximated, largest
from opverdict.generated.oracles import ORACLES, Answer, Call, Oracle


def cancelling(terms: int) -> Oracle:
    def answer(call: Call) -> Answer:
        usual = ORACLES[call.schema.name](call)
        if call.dtype != "float16":
            return usual
        return replace(usual, allowance=accumulated(usual.outputs[0], terms))

    return answer


def attention(call: Call) -> Answer:
    usual = ORACLES["Attention"](call)
    if call.dtype != "float16":
        return usual
    (q, k, v), (y, *_, scores) = call.inputs, usual.outputs
    # A score's error moves its weight by the same fraction. Those of a row are independent, so they add up
    # to no more than one of them does on the largest value.
    of_scores = accumulated(scores, q.shape[3]) * largest(v)
    return replace(usual, allowance=of_scores + accumulated(y, k.shape[2]) + approximated(largest(y) / 4))
