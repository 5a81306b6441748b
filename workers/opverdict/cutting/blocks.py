"""Has the oracles answer a node of any size, a block of its output at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from opverdict.core.buffers import release
from opverdict.cutting.scratch import Scratch, copy_into, loaded
from opverdict.cutting.splits import RULES, Rule, Split
from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.evaluation import typed_output
from opverdict.generated.numbers import Array, Undefined
from opverdict.generated.oracles import ORACLES, Answer, Call

_BLOCK = 1 << 22  # elements; an oracle makes several arrays of float64 from them
_LEAST_SAVING = 0.05  # of what a block holds, for which it is worth halving


@dataclass(frozen=True)
class Blocks:
    """The oracle of every operator, for `evaluate`. A node that has no way to divide is answered whole."""

    scratch: Scratch
    most_held: int = _BLOCK

    def __call__(self, call: Call) -> Answer:
        call = replace(call, subgraph_oracle=self, may_use_blas=True)
        oracle, rule = ORACLES[call.operator], RULES.get(call.operator)
        if rule is None or self._best_split(call, rule) is None:
            return oracle(call)
        outputs: list[Array] = []
        total, sizes = Answer(outputs), dict[int, int]()
        for place, part in self._parts(call, rule, {}, sizes):
            answer = oracle(replace(part, typed=list(map(loaded, part.typed))))
            for position in range(call.output_count):
                block = typed_output(part, answer, position)
                if position == len(outputs):
                    shape = [sizes.get(axis, size) for axis, size in enumerate(block.shape)]
                    outputs.append(self.scratch.empty(shape, block.dtype))
                starts = [place.get(axis, 0) for axis in range(block.ndim)]
                region = (slice(start, start + size) for start, size in zip(starts, block.shape, strict=True))
                copy_into(block, outputs[position][tuple(region)])
            if answer.rows is not None:
                total = replace(total, rows=_with_rows(total, place, answer.rows))
            total = _joined(total, answer)
            for array in call.typed:
                release(array)
        return total

    def _best_split(self, call: Call, rule: Rule) -> Split | None:
        held, splits = rule(call)
        if held <= self.most_held:
            return None
        halves = [(rule(each.part(_middle(each), each.size)).held, each) for each in splits if _middle(each)]
        least = min((half for half, _ in halves), default=held)
        if least > held * (1 - _LEAST_SAVING):
            return None
        # Of those that are as good, the outermost axis, whose blocks lie together in memory.
        return next(each for half, each in halves if half <= least * (1 + _LEAST_SAVING))

    def _parts(
        self, call: Call, rule: Rule, place: Mapping[int, int], sizes: dict[int, int]
    ) -> Iterator[tuple[Mapping[int, int], Call]]:
        """Each with its start on the output's axes. `sizes` gets the whole size of those that are split."""
        if (split := self._best_split(call, rule)) is None:
            yield place, call
            return
        sizes.setdefault(split.axis, split.size)
        for start, stop in ((0, _middle(split)), (_middle(split), split.size)):
            within = {**place, split.axis: place.get(split.axis, 0) + start}
            yield from self._parts(split.part(start, stop), rule, within, sizes)


def _middle(split: Split) -> int:
    return split.size // split.step // 2 * split.step


def _with_rows(total: Answer, place: Mapping[int, int], block: Array) -> Array:
    """Blocks that lie side by side share their rows."""
    rows = np.zeros((len(block), *total.outputs[0].shape[:-1], 1)) if total.rows is None else total.rows
    starts = [(place.get(axis, 0), size) for axis, size in enumerate(block.shape[1:-1])]
    region = rows[:, *(slice(start, start + size) for start, size in starts)]
    np.maximum(region, block, out=region)
    return rows


def _joined(total: Answer, block: Answer) -> Answer:
    """The outputs and rows are those of `total`."""
    disputed = total.disputed
    if block.disputed:
        first = disputed or block.disputed
        disputed = Dispute(first.reason, _unknown, first.may_refuse or block.disputed.may_refuse)
    allowance = total.allowance | block.allowance
    return Answer(total.outputs, allowance, disputed, block.is_in_output_type, rows=total.rows)


def _unknown() -> list[Alternative]:
    raise Undefined("a node that was answered in blocks is disputed")
