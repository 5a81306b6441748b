"""GroupQueryAttention."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from opverdict.generated.accuracy import EXACT, Allowance, accumulated, approximated
from opverdict.generated.disputes import Dispute, whole
from opverdict.generated.families.attention import by_head, joined
from opverdict.generated.families.contrib.attending import Scoring, absolute, is_given, scale_of
from opverdict.generated.families.contrib.caches import Coding, resident
from opverdict.generated.families.contrib.composition import modelling
from opverdict.generated.families.contrib.rotary import rotated_at
from opverdict.generated.numbers import Array, Undefined, dtype_of, widened
from opverdict.generated.oracles import Answer, Call
from opverdict.generated.redefinitions import is_before

OPERATOR = "com.microsoft.GroupQueryAttention"
QUERY, KEY, VALUE, PAST_KEY, PAST_VALUE, LAST, TOTAL, COS, SIN, POSITIONS, BIAS, SINK = range(12)
K_SCALE, V_SCALE, Q_NORM, K_NORM, VALID = range(12, 17)

_MAY_REFUSE = "refuses"
# What the docs leave open, by the name under which a `_Step` takes the other side.
_DOUBTS = {
    "caps_bias": "the docs do not say whether the bias is added before or after the softcap",
    "reads_all_positions": "the docs let a first prompt use only the first of its position ids",
    _MAY_REFUSE: "a windowed cache may count as past context, with which only query_seqlens allows padding",
    "reads_floats": "new keys and values may be attended to before or after they are quantised",
}


@modelling(
    "GroupQueryAttention",
    17,
    "causal do_rotary k_norm_epsilon k_quant_type kv_cache_bit_width kv_num_heads local_window_size "
    "num_heads q_norm_epsilon qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache "
    "smooth_softmax softcap v_quant_type",
)
def group_query_attention(call: Call) -> Answer:
    step = _Step(call)
    answer, doubts = step.answer()
    if not doubts:
        return answer
    sides = [step]
    for name in sorted(doubts - {_MAY_REFUSE}):
        sides += [replace(each, others=each.others | {name}) for each in sides]
    reason = "; ".join(_DOUBTS[name] for name in sorted(doubts))
    dispute = Dispute(
        reason, lambda: [whole(*x.answer()[0].outputs) for x in sides[1:]], _MAY_REFUSE in doubts
    )
    return replace(answer, disputed=dispute)


class _Entry(NamedTuple):
    """One sequence of the batch."""

    at: int
    start: int  # the position of its first query
    end: int  # how many tokens it has after this step


@dataclass(frozen=True)
class _Step:
    call: Call
    others: frozenset[str] = frozenset()  # the doubts that are read the other way

    @cached_property
    def parts(self) -> list[Array]:
        """Queries, and new keys and values, by head."""
        call, heads, shared = self.call, self.call.attribute("num_heads"), self.call.attribute("kv_num_heads")
        if is_given(call, KEY):
            return [by_head(call.input(at), count) for at, count in enumerate((heads, shared, shared))]
        return np.split(by_head(call.input(QUERY), heads + 2 * shared), [heads, heads + shared], axis=1)

    @property
    def total(self) -> int:
        return int(self.call.typed[TOTAL].item())

    @property
    def is_windowed(self) -> bool:
        return bool(self.call.attribute("sliding_window_cache"))

    @cached_property
    def window(self) -> int | None:
        size: int = self.call.attribute("local_window_size")
        if size == 0 or (size > 0 and not self.call.attribute("causal")) or (size < 0 and self.is_windowed):
            raise Undefined("the window does not suit the other attributes")
        if size < 0:
            return None
        return size + is_before("1.24.0", "a window held one token more than local_window_size")

    @property
    def past_rows(self) -> int:
        return int(self.call.typed[PAST_KEY].shape[2]) if is_given(self.call, PAST_KEY) else 0

    def held(self, tokens: int) -> int:
        """How many of them the cache has."""
        if not self.is_windowed:
            return tokens
        if (window := self.call.attribute("local_window_size")) > self.past_rows:
            raise Undefined("the cache is smaller than the window")
        return resident(tokens, self.past_rows, window)

    def entries(self) -> list[_Entry]:
        (batch, _, length, _), fresh = self.parts[0].shape, self.parts[1].shape[2]
        if fresh not in (0, length):  # none, where a layer reads the cache of another
            raise NotImplementedError("the oracle does not model keys of another length than the queries")
        ends = self.call.input(LAST).reshape(batch).astype(np.int64) + 1
        starts = ends - self.call.input(VALID, np.minimum(length, ends))
        is_valid = (ends >= 1) & (ends <= self.total) & (starts >= 0) & (starts <= ends)
        is_valid &= (ends - starts <= length) & (self.is_windowed or length <= self.total)
        if not is_given(self.call, VALID):
            is_valid &= batch == 1 or length in (1, self.total) or not fresh
        elif not self.is_windowed:
            is_valid &= starts + length <= max(self.total, self.past_rows)
        if not is_valid.all() or max(map(self.held, (starts if fresh else ends).tolist())) > self.past_rows:
            raise Undefined("the lengths do not fit each other or the cache")
        return list(map(_Entry, range(batch), starts.tolist(), ends.tolist()))

    def coding(self, side: int, entry: _Entry) -> Coding:
        """Of the keys (0) or the values (1)."""
        call = self.call
        dtype = dtype_of(call.typed[PAST_KEY + side]) if is_given(call, PAST_KEY) else call.dtype
        mode, bits = call.attribute(f"{'kv'[side]}_quant_type"), call.attribute("kv_cache_bit_width")
        if mode == "NONE" and dtype == call.dtype:
            return Coding(dtype)
        if mode == "NONE" or (dtype, bits) not in (("int8", 8), ("float8_e4m3fn", 8), ("uint8", 4)):
            raise NotImplementedError(f"the oracle does not model a cache of {dtype} with {bits} bits")
        batch, heads, _, size = self.parts[1].shape
        return Coding(dtype, np.broadcast_to(call.input(K_SCALE + side), (batch, heads, 1, size))[entry.at])

    def prepared(self, side: int, entry: _Entry, doubts: set[str]) -> tuple[Array, Allowance]:
        """The queries (0) or new keys (1) that are no padding, normalised and rotated."""
        call, allowance = self.call, EXACT
        x = self.parts[side][entry.at, :, : entry.end - entry.start]
        if is_given(call, Q_NORM):
            epsilon = call.attribute(f"{'qk'[side]}_norm_epsilon") or call.attribute("qk_norm_epsilon")
            x = x / np.sqrt((x * x).mean(axis=2, keepdims=True) + epsilon) * call.input(Q_NORM + side)
            allowance = accumulated(x, x.shape[2]) + approximated()
        if not call.attribute("do_rotary"):
            return x, allowance
        positions = entry.start + np.arange(x.shape[1])
        if is_given(call, POSITIONS):
            ids, is_first = call.input(POSITIONS), self.parts[0].shape[2] == self.total
            given = ids[entry.at, : x.shape[1]]
            positions = ids[0, 0] + positions if is_first and not is_given(call, VALID) else given
            if not np.array_equal(positions, given):
                doubts.add("reads_all_positions")
                positions = given if "reads_all_positions" in self.others else positions
        cos, sin = call.typed[COS], call.typed[SIN]
        x, more = rotated_at(x, positions, cos, sin, call.attribute("rotary_interleaved"))
        return x, allowance + more

    def cached(
        self, side: int, entry: _Entry, fresh: Array, allowance: Allowance, doubts: set[str]
    ) -> tuple[Array, Array]:
        """The past and the new rows together: as they are stored, and as they are attended to."""
        coding, known = self.coding(side, entry), self.held(entry.end - fresh.shape[1])
        stored = coding.encoded(fresh, allowance.tolerance([self.call.dtype]).atol)
        if coding.scale is not None and not np.array_equal(coding.decoded(stored), fresh):
            doubts.add("reads_floats")
            fresh = fresh if "reads_floats" in self.others else coding.decoded(stored)
        if not known:
            return stored, fresh
        past = self.call.typed[PAST_KEY + side][entry.at, :, :known]
        return np.concatenate([past, stored], axis=1), np.concatenate([coding.decoded(past), fresh], axis=1)

    def scoring(self, doubts: set[str]) -> Scoring:
        call, (_, heads, _, size) = self.call, self.parts[0].shape
        keeps_scores, cap = call.output_count > 3, call.attribute("softcap", 0)
        if keeps_scores and (call.attribute("qk_output") not in (1, 2) or self.is_windowed):
            raise Undefined("the docs do not say what the last output holds here")
        if cap and is_given(call, BIAS):
            doubts.add("caps_bias")
        sinks = call.input(SINK, np.zeros(heads) if call.attribute("smooth_softmax") == 1 else None)
        scale = scale_of(call, size)
        return Scoring(scale, call.may_use_blas, cap, "caps_bias" in self.others, sinks, keeps_scores)

    def is_seen(self, entry: _Entry, first: int) -> Array:
        """(query, key), for the keys from position `first` on."""
        queries, keys = np.arange(entry.start, entry.end)[:, None], np.arange(first, entry.end)
        is_seen = (keys <= queries) | (not self.call.attribute("causal"))
        return np.asarray(is_seen & (keys > queries - self.window) if self.window else is_seen)

    def answer(self) -> tuple[Answer, set[str]]:
        call, doubts, allowance = self.call, set[str](), EXACT
        (batch, heads, length, _), scoring = self.parts[0].shape, self.scoring(doubts)
        rows = self.past_rows if self.is_windowed else max(self.past_rows, self.total)
        y, presents = np.zeros(self.parts[0].shape), list[Array]()
        qk = np.zeros((batch, heads, length, self.total if scoring.keeps_scores else 0))
        is_padding, is_spare = np.ones((batch, length, 1), bool), np.ones((batch, 1, rows, 1), bool)
        is_unscored = np.ones((batch, 1, *qk.shape[2:]), bool)
        for entry in self.entries():
            at, count, kept = entry.at, entry.end - entry.start, self.held(entry.end)
            (q, of_q), (k, of_k) = (self.prepared(side, entry, doubts) for side in (0, 1))
            keys, k = self.cached(0, entry, k, of_k, doubts)
            values, v = self.cached(1, entry, self.parts[2][at, :, :count], EXACT, doubts)
            presents = presents or [
                np.zeros((batch, len(x), rows, x.shape[2]), x.dtype) for x in (keys, values)
            ]
            presents[0][at, :, :kept], presents[1][at, :, :kept] = keys[:, -kept:], values[:, -kept:]
            first = entry.end - k.shape[1]
            is_seen, bias = self.is_seen(entry, first), np.zeros(())
            if is_given(call, BIAS):
                bias = widened(call.typed[BIAS][at % len(call.typed[BIAS]), :, :count, first : entry.end])
            found = scoring.attend(q, k, v, is_seen, bias)
            y[at, :, :count], allowance = found.y, allowance | (found.allowance + absolute(of_q | of_k))
            is_padding[at, :count] = is_spare[at, :, :kept] = False
            if scoring.keeps_scores:
                is_before_softmax = call.attribute("qk_output") == 1
                qk[at, :, :count, : entry.end] = found.scores if is_before_softmax else found.weights
                is_unscored[at, :, :count, : entry.end] = ~is_seen & is_before_softmax
        if self.is_windowed and is_padding.any() and not is_given(call, VALID):
            doubts.add(_MAY_REFUSE)
        unspecified = dict(enumerate([is_padding, is_spare, is_spare, is_unscored]))
        return Answer([joined(y), *presents, qk], allowance, unspecified=unspecified), doubts
