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
    # An error e in a score moves its weight w by e * w * (1 - w), at most e / 4, between values that are at
    # most twice the largest apart. Errors in several scores are independent, and each then counts for less.
    of_scores = accumulated(scores, q.shape[3]) * (largest(v) / 2)
    return replace(usual, allowance=of_scores + accumulated(y, k.shape[2]) + approximated(largest(y) / 4))
