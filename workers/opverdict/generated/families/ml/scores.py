"""What every model of ai.onnx.ml does with its raw scores: the post-transform, and the choice of a label."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import ROUNDED, Allowance, approximated, largest
from opverdict.generated.disputes import Alternative, Dispute, left_open, whole
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, Undefined, side_of_tie
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.sites import Data, Site

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")  # in the order of their numbers
STEP = 2.0**-23  # of float32, which the scores have
# The spec sets no accuracy, and onnxruntime and the reference evaluator share a formula of three digits.
_PROBIT_SHARE, _PROBIT_NEAR_ZERO = 3e-3, 1.5e-3
_AS_ZERO = 1e-6  # SOFTMAX_ZERO may take a smaller score for zero
_ONE_SCORE = "two classes have one score, and the spec does not say how the other follows from it"


@dataclass(frozen=True)
class Scores:
    values: Array  # [row, target]
    steps: Array  # by which each may be off

    @classmethod
    def summed(cls, values: Array, magnitudes: Array, terms: int) -> "Scores":
        return cls(values, magnitudes * (2 + math.sqrt(terms) / 2))

    def plus(self, offsets: Array) -> "Scores":
        values = self.values + offsets
        return Scores(values, self.steps + np.abs(values) * (offsets != 0))

    def after(self, total: float) -> "Scores":
        """One column, after another that makes up the total."""
        return Scores(
            np.hstack([total - self.values, self.values]), np.hstack([self.steps + total, self.steps])
        )


def rows_of(call: Call) -> Array:
    x = np.atleast_2d(call.typed[0]).astype(np.float64)
    if x.ndim > 2:
        raise Undefined("the input is no matrix")
    return x


def floats_of(call: Call, name: str) -> Array:
    """From a list, or from the tensor that may stand in its place. Empty if neither is set."""
    given = call.attributes.get(f"{name}_as_tensor", call.attributes.get(name, ()))
    return np.asarray(given, np.float64).reshape(-1)


def offsets_of(call: Call, name: str, count: int) -> Array:
    offsets = floats_of(call, name)
    if len(offsets) not in (0, count):
        raise Undefined(f"{name} has {len(offsets)} entries for {count} scores")
    return offsets if len(offsets) else np.zeros(count)


def labels_of(call: Call) -> Array:
    given = call.attributes
    if given.get("classlabels_strings"):
        return np.array(given["classlabels_strings"], object)
    return np.array(given.get("classlabels_int64s") or given["classlabels_ints"], np.int64)


def products(call: Call, x: Array, w: Array) -> Array:
    """Of each row with each row."""
    if call.may_use_blas:
        return np.asarray(x @ w.T)
    return sum((x[:, at, None] * w[:, at] for at in range(x.shape[1])), np.zeros((len(x), len(w))))


def weighted(call: Call, x: Array, w: Array) -> Scores:
    if x.shape[1] != w.shape[1]:
        raise Undefined(f"{x.shape[1]} features meet {w.shape[1]} coefficients")
    return Scores.summed(products(call, x, w), products(call, np.abs(x), np.abs(w)), x.shape[1])


def transform_of(call: Call) -> str:
    given = call.attribute("post_transform")
    return given if isinstance(given, str) else str(TRANSFORMS[given])


def transformed(call: Call, scores: Scores) -> Answer:
    name, x, steps = transform_of(call), scores.values, largest(scores.steps)
    if name == "NONE" or not x.size:
        return Answer([x], ROUNDED + Allowance(absolute_steps=steps))
    if name == "LOGISTIC":
        return Answer([np.exp(-np.logaddexp(0, -x))], approximated() + Allowance(0, steps / 4 + 4))
    if name == "PROBIT":
        return _probit(call, scores)
    counts = (x != 0) | (name == "SOFTMAX")
    powers = np.exp(np.where(counts, x - np.where(counts, x, -np.inf).max(1, keepdims=True), -np.inf))
    y = powers / np.where(counts.any(1, keepdims=True), powers.sum(1, keepdims=True), 1)
    allowance = approximated() + Allowance(2 + math.sqrt(x.shape[1]), steps / 2 + 2)
    if name == "SOFTMAX":
        return Answer([y], allowance)
    step = 2.0**-10 if call.dtype == "float16" else STEP
    is_faint = (scores.steps > 0) & (np.abs(x) <= np.maximum(_AS_ZERO, step * scores.steps))
    is_open = np.broadcast_to((is_faint.any(1) | ~counts.any(1))[:, None], x.shape)
    return Answer(
        [y], allowance, left_open("SOFTMAX_ZERO meets a row of zeros, or a score near zero", is_open)
    )


def _probit(call: Call, scores: Scores) -> Answer:
    if not ((scores.values > 0) & (scores.values < 1)).all():
        raise Undefined("PROBIT is given a score that is no probability")
    y = np.vectorize(statistics.NormalDist().inv_cdf, otypes=[float])(scores.values)
    steps = largest((scores.steps + 1) * math.sqrt(2 * math.pi) * np.exp(y * y / 2))
    step = 2.0**-10 if call.dtype == "float16" else STEP
    return Answer([y], Allowance(_PROBIT_SHARE / step, steps + _PROBIT_NEAR_ZERO / step, at_best="float32"))


def top_of(scores: Scores) -> Array:
    """The place of each row's best score. On either side of a tie, the first or the last of its rivals."""
    if np.isnan(scores.values).any():
        raise Undefined("a score is NaN, so no class is the top one")
    best, reach = scores.values.argmax(1), STEP * scores.steps
    rows = np.arange(len(best))
    is_rival = scores.values + reach >= (scores.values - reach)[rows, best, None]
    is_rival[rows, best] = False
    if not is_rival.any() or not (side := side_of_tie("two classes have nearly the same score")):
        return np.asarray(best)
    rival = is_rival.argmax(1) if side < 0 else is_rival.shape[1] - 1 - is_rival[:, ::-1].argmax(1)
    return np.asarray(np.where(is_rival.any(1), rival, best))


def is_positive(scores: Scores) -> Array:
    is_near = np.abs(scores.values) <= STEP * scores.steps
    side = side_of_tie("a decision is nearly zero") if is_near.any() else 0
    return np.asarray(np.where(is_near & bool(side), side > 0, scores.values > 0))


def classified(call: Call, scores: Scores, places: Array | None = None) -> Answer:
    """The labels and the scores. `places` are those of the labels, if the best score does not decide."""
    answer = transformed(call, scores)
    outputs = [labels_of(call)[top_of(scores) if places is None else places], *answer.outputs]
    if not (doubt := answer.disputed):
        return replace(answer, outputs=outputs)
    rows = [Alternative(open={1: each.open[0]}) for each in doubt.alternatives()]
    return Answer(outputs, answer.allowance, Dispute(doubt.reason, lambda: rows))


def either(reason: str, first: Answer, *others: Answer) -> Answer:
    """Disputed if the readings differ."""
    unlike = [each for each in others if not all(map(np.array_equal, first.outputs, each.outputs))]
    if not unlike:
        return first

    def alternatives() -> Iterator[Alternative]:
        for each in (first, *unlike):
            yield whole(*each.outputs)
            for inner in each.disputed.alternatives() if each.disputed else ():
                yield replace(inner, choices=[each.outputs]) if inner.open else inner

    allowance = first.allowance
    for each in unlike:
        allowance |= each.allowance
    return Answer(first.outputs, allowance, Dispute(reason, alternatives))


def one_score(call: Call, pairs: Sequence[Scores]) -> Answer:
    """Each pair is a reading of a binary classifier's scores. The label may follow another than they do."""
    tops = [top_of(each) for each in pairs]
    answers = (classified(call, pair, top) for pair in pairs for top in tops)
    return either(_ONE_SCORE, *answers)


def on_other_rows(site: Site, make: Callable[[Site], Trial]) -> Iterator[Trial]:
    """One model for all seeds and sizes of batch, so that a session can be run on several."""
    plain = make(Site(site.schema, site.dtype, 0, "plain"))
    for name, rows in (("plain", 24), ("one_row", 1), ("few_rows", 5), ("no_rows", 0)):
        yield replace(plain, label=name, inputs=[site.uniform((rows, plain.inputs[0].shape[1]), -2, 2)])


def some_floats(data: Data, count: int, low: float = -1, high: float = 1) -> list[float]:
    """For an attribute."""
    return list(data.uniform([count], low, high, "float32").tolist())


def some_labels(data: Data, kind: str, count: int, integers: str = "classlabels_ints") -> dict[str, Any]:
    """The attribute, with labels that are `counted` from 0, `scattered` integers, or `strings`."""
    order = data.random.permutation(count).tolist()
    if kind == "strings":
        return {"classlabels_strings": [f"{'é' * (at % 2)}class {at}" for at in order]}
    return {
        integers: [*range(count)] if kind == "counted" else [(7 - 10 * at) << 16 * (at % 3) for at in order]
    }
