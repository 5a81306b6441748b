"""Trials of GroupQueryAttention."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.families.attention import joined
from opverdict.generated.families.contrib import group_query as gqa
from opverdict.generated.families.contrib.caches import Coding
from opverdict.generated.families.contrib.rotary import tables
from opverdict.generated.numbers import Array, limits
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import case_name, composes, forms, values
from opverdict.generated.sites import Site
from opverdict.generated.versions import versions_of


class _Step(NamedTuple):
    length: int  # of the queries, with padding
    ends: Sequence[int]  # each sequence's tokens afterwards
    valid: Sequence[int] | None = None


_STEPS = {
    "prompt": _Step(5, (5, 5)),
    "decode": _Step(1, (7, 7)),
    "chunk": _Step(3, (8,)),
    "ragged-prompt": _Step(6, (2, 6, 5)),
    "ragged-decode": _Step(1, (3, 9, 1)),
    "first-token": _Step(1, (1,)),
}
_MAIN_STEPS = list(_STEPS)[:5]
_PADDED_STEPS = {
    "padded-prompt": _Step(4, (4, 2), (4, 2)),
    "padded-chunks": _Step(4, (9, 3, 6), (4, 1, 2)),
    "idle-chunk": _Step(3, (5, 8), (0, 2)),
    "idle-decode": _Step(1, (4, 7), (1, 0)),
}
_LONG_STEPS = {
    "long-prompt": _Step(70, (70,)),
    "long-ragged": _Step(35, (17, 35)),
    "long-chunk": _Step(18, (290,)),
    "long-decode": _Step(1, (530,)),
    "long-ragged-decode": _Step(1, (270, 33)),
}
_WEIGHTS = (gqa.COS, gqa.SIN, gqa.SINK, gqa.K_SCALE, gqa.V_SCALE, gqa.Q_NORM, gqa.K_NORM)
_CONSTANTS = {None: (), "weights": _WEIGHTS, "lengths": (*_WEIGHTS, gqa.LAST, gqa.TOTAL), "all": range(1, 17)}
_ROTARY = [None, "halves", "interleaved"]


def _trial(
    site: Site,
    step: str | _Step = "prompt",
    heads: Sequence[int] = (4, 2),
    size: int = 16,
    packed: bool = False,
    room: int | None = None,  # rows of the cache beyond those needed; without it the cache grows
    capacity: int | None = None,  # of a windowed cache
    rotary: str | None = None,
    turned: int | None = None,
    ids: str | None = None,
    bias: Sequence[bool] | None = None,  # whether it varies by sequence, and by head
    sink: bool = False,
    norm: bool = False,
    window: int | None = None,
    fixed: str | None = None,
    **attributes: Any,
) -> Trial:
    """Without a label."""
    length, ends, valid = (_STEPS | _PADDED_STEPS | _LONG_STEPS)[step] if isinstance(step, str) else step
    batch, starts = len(ends), np.subtract(ends, valid or np.minimum(length, ends))
    total = max(max(ends), int(starts.max()) + length)
    rows = capacity or (int(starts.max()) if room is None else total + room)
    q = joined(site.uniform((batch, heads[0], length, size), -1.5, 1.5))
    k, v = (joined(site.uniform((batch, heads[1], length, size), -1, 1)) for _ in "kv")
    given: dict[int, Array] = dict(enumerate([np.concatenate([q, k, v], axis=2)] if packed else [q, k, v]))
    given |= {gqa.LAST: site.of(np.subtract(ends, 1), "int32"), gqa.TOTAL: site.of(total, "int32")}
    if rows or valid or "k_quant_type" in attributes:
        given |= {
            at: site.uniform((batch, heads[1], rows, size), -1, 1) for at in (gqa.PAST_KEY, gqa.PAST_VALUE)
        }
    if rotary:
        given[gqa.COS], given[gqa.SIN] = tables(site, total + (3 if ids else 0), turned or size)
        attributes |= {"do_rotary": 1, "rotary_interleaved": 1 if rotary == "interleaved" else None}
    if ids == "shifted":
        given[gqa.POSITIONS] = (starts[:, None] + np.arange(length) + 3).astype(np.int64)
    elif ids:
        given[gqa.POSITIONS] = site.uniform((batch, length), 0, 3 if length == total else total, "int64")
    if bias:
        given[gqa.BIAS] = site.uniform(
            (batch if bias[0] else 1, heads[0] if bias[1] else 1, length, total), -1, 1
        )
    if sink:
        given[gqa.SINK] = site.uniform(heads[:1], -1, 3)
    if norm:
        given |= {at: site.uniform([size], 0.25, 1) for at in (gqa.Q_NORM, gqa.K_NORM)}
    if valid:
        given[gqa.VALID] = site.of(valid, "int32")
    attributes |= {"num_heads": heads[0], "kv_num_heads": heads[1], "local_window_size": window}
    attributes["sliding_window_cache"] = 1 if capacity else None
    inputs = [given.get(at) for at in range(gqa.VALID + 1)]
    return Trial("", inputs, attributes, 4 if attributes.get("qk_output") else 3, _CONSTANTS[fixed])


def _named(site: Site, *words: str, **chosen: Any) -> Trial:
    return replace(_trial(site, **chosen), label=label(*words, **chosen))


def _trials(site: Site, *words: str, **factors: Sequence[Any]) -> Iterator[Trial]:
    return (_named(site, *words, **chosen) for chosen in pairwise(**factors))


def _with(trial: Trial, inputs: dict[int, Any]) -> Trial:
    return replace(trial, inputs=[inputs.get(at, each) for at, each in enumerate(trial.inputs)])


@forms(gqa.OPERATOR)
def layouts(site: Site) -> Iterator[Trial]:
    yield from _trials(
        site,
        step=list(_STEPS),
        size=[16, 8, 24, 32, 40, 64, 80, 128],
        heads=[(4, 2), (2, 2), (3, 1), (1, 1), (6, 2)],
        packed=[False, True],
        room=[None, 0, 3],
        scale=[None, 0.125],
        fixed=[None, "lengths", "all"],
    )
    yield from _trials(site, step=["prompt", "decode"], size=[4, 12])
    yield from _trials(site, step=_MAIN_STEPS, window=[3, 1, 4, 5, 7], room=[None, 2], packed=[False, True])
    yield from _trials(site, step=_MAIN_STEPS, causal=[0], room=[None, 2], bias=[None, (True, True)])
    for step in ("prompt", "decode"):
        yield replace(_named(site, "output-alone", step=step), outputs=1)
        yield replace(_named(site, "dynamic", step=step), has_dynamic_shapes=True)
        yield _with(
            trial := _named(site, "total-as-vector", step=step), {gqa.TOTAL: trial.inputs[gqa.TOTAL][None]}
        )
    for step in _MAIN_STEPS[:3]:
        trial = _named(site, "no-new-keys", step=step, room=0)
        yield _with(trial, {at: trial.inputs[at][:, :0] for at in (gqa.KEY, gqa.VALUE)})
    yield _with(_named(site, "empty-past"), dict.fromkeys((3, 4), site.uniform((2, 2, 0, 16))))


@forms(gqa.OPERATOR)
def long_sequences(site: Site) -> Iterator[Trial]:
    """Kernels take these in tiles, and share them among threads."""
    if site.dtype == "bfloat16":  # a sum of hundreds may lose all its digits there
        return
    for chosen in pairwise(step=list(_LONG_STEPS), window=[None, 20], bias=[None, (True, True)]):
        is_decoding = "decode" in chosen["step"]
        trial = _named(site, heads=(2, 1), size=128 if is_decoding else 16, **chosen)
        yield replace(trial, is_for_threads=is_decoding == bool(chosen["window"]))


@forms(gqa.OPERATOR)
def rotations(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        step=list(_STEPS),
        widths=[(16, 16), (32, 16), (48, 48), (64, 64), (80, 32), (128, 96)],
        rotary=_ROTARY[1:],
        packed=[False, True],
        room=[None, 2],
        window=[None, 3],
        fixed=["weights", None],
    ):
        chosen["size"], chosen["turned"] = chosen.pop("widths")
        yield _named(site, heads=(2, 1), **chosen)
    yield from _trials(
        site, step=_MAIN_STEPS, ids=["shifted", "any"], rotary=_ROTARY[1:], packed=[False, True]
    )
    yield _named(site, rotary="halves", size=8)
    unused = _named(site, "unused-tables", rotary="halves")
    yield replace(unused, attributes={**unused.attributes, "do_rotary": 0})
    epsilons = [{}, {"qk_norm_epsilon": 0.5}, {"q_norm_epsilon": 0.25, "k_norm_epsilon": 1.0}]
    for chosen in pairwise(
        step=_MAIN_STEPS[:2], epsilon=epsilons, rotary=_ROTARY[:2], fixed=["weights", None]
    ):
        yield _named(site, norm=True, **chosen.pop("epsilon"), **chosen)


@forms(gqa.OPERATOR)
def scores(site: Site) -> Iterator[Trial]:
    common: dict[str, Any] = {"step": _MAIN_STEPS, "window": [None, 3], "room": [None, 2]}
    yield from _trials(site, softcap=[0.5, 4.0, None], smooth_softmax=[0, 1], scale=[None, 0.5], **common)
    yield from _trials(site, bias=[(True, True), (False, True), (True, False), (False, False)], **common)
    yield from _trials(
        site, sink=[True], smooth_softmax=[None, 1], fixed=["weights", None], softcap=[None, 1.0], **common
    )
    yield from _trials(site, qk_output=[1, 2], bias=[None, (True, True)], sink=[False, True], **common)
    yield from _trials(
        site, step=_MAIN_STEPS[:2], softcap=[0.5], bias=[None, (True, True)], qk_output=[None, 1]
    )


@forms(gqa.OPERATOR)
def padded_chunks_and_windowed_caches(site: Site) -> Iterator[Trial]:
    common: dict[str, Any] = {"rotary": _ROTARY, "packed": [False, True], "bias": [None, (True, True)]}
    yield from _trials(
        site, step=list(_PADDED_STEPS), room=[0, None, 2], window=[None, 2], sink=[False, True], **common
    )
    steps = [*_MAIN_STEPS, *list(_PADDED_STEPS)[1:]]
    yield from _trials(site, step=steps, capacity=[3, 4, 6, 12], window=[3, 2], **common)


def _quantised(site: Site, cache: str, mode: str, jitter: float | None = None, **chosen: Any) -> Trial:
    """Without `jitter`, new rows lie on the cache's levels, so that it is no matter when they are rounded."""
    name, dtype = label(cache=cache, mode=mode, jitter=jitter, **chosen), cache.replace("int4", "uint8")
    bits, most = (4, 7) if cache == "int4" else (8, 127 if cache == "int8" else 15)
    trial = _trial(site, k_quant_type=mode, v_quant_type=mode, kv_cache_bit_width=bits, **chosen)
    batch, heads, rows, size = trial.inputs[gqa.PAST_KEY].shape
    given, fresh, length = {}, [], trial.inputs[gqa.QUERY].shape[1]
    for side in (0, 1):
        shape = [1] if mode == "PER_TENSOR" else [1, heads, 1, size]
        # A rotation swaps features, which must then have one scale.
        drawn = [*shape[:-1], 1] if chosen.get("rotary") and not side else shape
        scale = np.broadcast_to(2.0 ** site.random.randint(-1, 2, drawn) / (most + 1), shape).copy()
        past, new = (site.random.randint(-most, most + 1, (batch, heads, n, size)) for n in (rows, length))
        given[gqa.PAST_KEY + side] = Coding(dtype, scale).encoded(past * scale)
        given[gqa.K_SCALE + side] = site.of(scale, "float32")
        moved = new * 1.25 // 1 + site.random.uniform(-jitter, jitter, new.shape) if jitter else new
        fresh.append(site.of(joined(moved * scale)))
    if chosen.get("packed"):
        queries = trial.inputs[gqa.QUERY][..., : -2 * heads * size]
        given[gqa.QUERY] = np.concatenate([queries, *fresh], axis=2)
    else:
        given[gqa.KEY], given[gqa.VALUE] = fresh
    if chosen.get("rotary"):
        turns = np.array([1, 1j, -1, -1j])[site.random.randint(0, 4, trial.inputs[gqa.COS].shape)]
        given[gqa.COS], given[gqa.SIN] = site.of(turns.real), site.of(turns.imag)
    return replace(_with(trial, given), label=name)


@forms(gqa.OPERATOR)
def quantised_caches(site: Site) -> Iterator[Trial]:
    codings: dict[str, Any] = {"cache": ["int8", "int4"], "mode": ["PER_TENSOR", "PER_CHANNEL"]}
    long_steps = ["chunk"] if site.dtype == "bfloat16" else list(_LONG_STEPS)[1:]
    extras = [{}, {"softcap": 1.0}, {"sink": True}, {"bias": (True, True)}, {"qk_output": 2}]
    for chosen in (
        *pairwise(
            step=_MAIN_STEPS, size=[16, 8, 24, 40, 64], room=[2, None], packed=[False, True], **codings
        ),
        *pairwise(step=_MAIN_STEPS[:4], extra=extras, window=[None, 3], rotary=_ROTARY, room=[1], **codings),
        *pairwise(step=long_steps, heads=[(2, 1)], window=[None, 20], room=[0], **codings),
        *pairwise(step=["padded-chunks", "decode"], capacity=[None, 4], window=[3], size=[32], **codings),
        *pairwise(step=_MAIN_STEPS[:2], jitter=[0.25], room=[1], fixed=["weights", None], **codings),
        *pairwise(step=_MAIN_STEPS[:2], cache=["float8_e4m3fn"], mode=codings["mode"], room=[1]),
    ):
        yield _quantised(site, **chosen.pop("extra", {}), **chosen)


@values(gqa.OPERATOR)
def extremes(site: Site) -> Iterator[Trial]:
    for step in _MAIN_STEPS[:3]:
        trial = _named(site, "nan-in-spare-rows", step=step, room=2)
        for at in (gqa.PAST_KEY, gqa.PAST_VALUE):
            trial.inputs[at][:, :, _STEPS[step].ends[0] - _STEPS[step].length :] = np.nan
        yield trial
        for name, masked in (("infinite", -np.inf), ("near-lowest", limits(site.dtype)[0] / 2)):
            trial = _named(site, f"{name}-bias", step=step, bias=(True, True))
            trial.inputs[gqa.BIAS][..., 1::2] = masked
            yield trial
        yield _with(_named(site, "sinks-past-exp", step=step), {gqa.SINK: site.of([100, -100, 0, 20])})
        if site.dtype == "float32":  # in 16 bits, such scores are too coarse to judge
            for shift in (-120, 120):
                for smooth in (None, 1):
                    name = label("scores-past-exp", shift=shift)
                    trial = _named(site, name, step=step, size=8, scale=1.0, smooth_softmax=smooth, room=0)
                    trial.inputs[gqa.QUERY][..., ::8] = shift
                    trial.inputs[gqa.KEY][..., ::8] = trial.inputs[gqa.PAST_KEY][..., 0] = 1
                    yield trial


@composes(gqa.OPERATOR)
def generation(seed: int) -> Iterator[Draft]:
    """A prompt, a chunk and single tokens in one session. Each step gets the cache that the last one gave."""
    [schema] = versions_of(gqa.OPERATOR)
    caches = [{}, {"room": 0}, {"window": 3}, {"window": 3, "capacity": 4}]
    for chosen in pairwise(dtype=["float32", "float16"], cache=caches, rotary=_ROTARY, packed=[False, True]):
        site, chosen = Site(schema, chosen.pop("dtype"), seed, "generation"), chosen.pop("cache") | chosen
        name = case_name(schema, site.dtype, label("generation", **chosen))
        rows = chosen.get("capacity") or (9 if "room" in chosen else 0)
        carried = dict.fromkeys((gqa.PAST_KEY, gqa.PAST_VALUE), site.uniform((1, 2, rows, 16)))
        if chosen["rotary"]:
            carried[gqa.COS], carried[gqa.SIN] = tables(site, 9, 16)
        drafts = []
        for length, end in ((4, 4), (2, 6), (1, 7), (1, 8), (1, 9)):
            trial = _with(_trial(site, _Step(length, (end,)), fixed="weights", **chosen), carried)
            drafts.append(trial.draft_for(schema, name))
            found = drafts[-1].evaluated().values
            carried[gqa.PAST_KEY], carried[gqa.PAST_VALUE] = found["y1"], found["y2"]
        yield replace(drafts[0], has_dynamic_shapes=True, reruns=[each.values for each in drafts[1:]])
