"""NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opverdict.generated.accuracy import ROUNDED, accumulated, largest
from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.drafts import Trial
from opverdict.generated.families.softmax import log_softmax
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints

_OPERATORS = ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")


@oracle("NegativeLogLikelihoodLoss")
def likelihood_loss(call: Call) -> Answer:
    return _loss(call, call.input(0))


@oracle("SoftmaxCrossEntropyLoss")
def cross_entropy_loss(call: Call) -> Answer:
    logs = log_softmax(call.input(0), 1)
    loss = _loss(call, logs.outputs[0])
    gain = max(1, largest(call.input(2, 1)))
    if call.attribute("reduction") == "sum":
        gain *= max(1, call.input(1).size) ** 0.5
    disputed = logs.disputed and _followed(call, logs.disputed)
    return Answer([*loss.outputs, *logs.outputs], loss.allowance + logs.allowance * gain, disputed)


def _followed(call: Call, of_logs: Dispute) -> Dispute:
    def alternatives() -> Iterator[Alternative]:
        for each in of_logs.alternatives():
            yield Alternative([[*_loss(call, logs).outputs, logs] for (logs,) in each.choices])

    return replace(of_logs, alternatives=alternatives)


def _loss(call: Call, logs: Array) -> Answer:
    target, classes = call.input(1).astype(np.int64), logs.shape[1]
    counts = target != call.attribute("ignore_index")
    target = np.where(counts, target, 0)
    if ((target < 0) | (target >= classes)).any():
        raise Undefined("a target is no class")
    weights = np.where(counts, call.input(2, np.ones(classes))[target], 0)
    losses = np.where(counts, -np.take_along_axis(logs, target[:, None], 1)[:, 0] * weights, 0)
    if call.attribute("reduction") == "none":
        return Answer([losses], ROUNDED)
    # The function body and the official cases leave ignored samples out of the mean, with weights or without.
    divisor = weights.sum() if call.attribute("reduction") == "mean" else 1
    if not divisor:
        raise Undefined("the mean of nothing")
    allowance = accumulated(np.abs(losses).sum() / divisor, losses.size)
    return Answer([losses.sum() / divisor], allowance)


@forms(*_OPERATORS)
def reductions(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        shape=[(3, 5), (2, 3, 4), (2, 4, 1, 3), (1, 17), (2, 2, 2, 1, 2)],
        reduction=[None, "none", "sum"],
        ignore_index=[None, 1, -100, 20],
        weighted=[False, True],
        index=["int64", "int32"],
        outputs=range(1, len(site.schema.outputs) + 1),
    ):
        batch, classes, *rest = chosen["shape"]
        target = site.uniform((batch, *rest), 0, classes - 1, chosen["index"])
        if chosen["ignore_index"] is not None:
            target.flat[0], target.flat[1::3] = 0, chosen["ignore_index"]
        weights = site.uniform([classes], 0.5, 2) if chosen["weighted"] else None
        attributes = {name: chosen[name] for name in ("reduction", "ignore_index")}
        inputs = [site.uniform(chosen["shape"], -12, 0), target, weights]
        yield Trial(label(**chosen), inputs, attributes, chosen["outputs"])
    yield Trial("one_class", [site.uniform((3, 1), -4, -1), ints([0, 0, 0])], {"reduction": "none"})
    for reduction in ("none", "sum"):
        ignoring = {"reduction": reduction, "ignore_index": 2}
        yield Trial(label("all_ignored", reduction), [site.uniform((2, 3)), ints([2, 2])], ignoring)
        yield Trial(
            label("empty_batch", reduction), [site.uniform((0, 3)), ints([])], {"reduction": reduction}
        )


@values(*_OPERATORS)
def scores(site: Site) -> Iterator[Trial]:
    target, each = ints([1, 2]), {"reduction": "none"}
    masked = site.of([[-np.inf, -6, -1], [-0.5, -np.inf, -7]])
    yield Trial("impossible_other_class", [masked, target], each)
    yield Trial("impossible_target", [masked, ints([0, 2])], each)
    yield Trial("impossible_but_ignored", [masked, ints([0, 2])], {"reduction": "sum", "ignore_index": 0})
    yield Trial("far_apart", [site.of([[200, -200, 0], [-1000, -990, -995]]), target], each)
    yield Trial("zero_weight", [site.of([[-1, -2, -3], [-1, -2, -9]]), target, site.of([1, 0, 2])])
