"""ArgMax, ArgMin and TopK."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.drafts import Trial
from opverdict.generated.families.edge_rows import ordered_rows, valid_axes
from opverdict.generated.families.reductions import NAN_ORDER
from opverdict.generated.numbers import Array, Undefined, exact
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site, ints


@oracle("ArgMax", "ArgMin")
def arg_extreme(call: Call) -> Answer:
    x, axis = call.input(0), call.attribute("axis")
    if not x.size and (call.version == 11 or not x.shape[axis]):
        raise Undefined("there is no element to choose")
    is_max, keepdims = call.schema.name == "ArgMax", bool(call.attribute("keepdims"))
    is_nan = x != x
    is_extreme = (x == (np.max if is_max else np.min)(x, axis, keepdims=True)) | is_nan

    def chosen(among: Array) -> Array:
        if call.attribute("select_last_index"):
            return np.asarray(x.shape[axis] - 1 - np.argmax(np.flip(among, axis), axis, keepdims=keepdims))
        return np.asarray(np.argmax(among, axis, keepdims=keepdims))

    def alternatives() -> Iterator[Alternative]:
        is_best_number = x == (np.fmax if is_max else np.fmin).reduce(x, axis, keepdims=True)
        may_win = is_nan | is_best_number
        if call.version >= 12:
            may_win = is_nan | is_best_number & (places == np.reshape(chosen(is_best_number), kept))
        sole = (may_win & (places == at) for at in range(x.shape[axis]))
        yield Alternative(
            [[chosen(np.where(each.any(axis, keepdims=True), each, is_extreme))] for each in sole]
        )

    places, kept = np.indices(x.shape, sparse=True)[axis], is_nan.any(axis, keepdims=True).shape
    has_ties = (is_extreme.sum(axis) > 1).any() and call.version < 12
    reason = NAN_ORDER if is_nan.any() else "before version 12 the spec does not break ties"
    return Answer(
        [chosen(is_extreme)], disputed=Dispute(reason, alternatives) if is_nan.any() or has_ties else None
    )


@oracle("TopK")
def top_k(call: Call) -> Answer:
    x, axis = exact(call.input(0)), call.attribute("axis")
    k = call.attribute("k") if call.version < 10 else int(call.input(1)[0])
    if not 0 <= k <= x.shape[axis] or (k > 1 and not call.attribute("sorted", 1)):
        raise Undefined("k is out of range, or the order is free")
    if (x != x).any():
        raise Undefined("NaN has no place in the order")
    ranked = np.argsort(-x if call.attribute("largest", 1) else x, axis, kind="stable")
    indices = np.take(ranked, np.arange(k), axis)
    disputed = None if k else Dispute("the spec asks for a positive k", may_refuse=True)
    return Answer([np.take_along_axis(call.typed[0], indices, axis), indices], disputed=disputed)


def _tied(site: Site, shape: tuple[int, ...]) -> Array:
    return site.uniform(shape, 0, 2, "int8").astype(site.of(0).dtype)


@forms("ArgMax", "ArgMin")
def arg_axes(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        axis=valid_axes(site, 1, None, 2, -1, -3),
        shape=[(2, 3, 4), (3, 1, 17), (33, 2, 1)],
        keepdims=[None, 0],
        select_last_index=[None, 1] if site.has_attribute("select_last_index") else [None],
    ):
        name = label(**chosen)
        yield Trial(name, [site.distinct(chosen.pop("shape"))], chosen)
    for length in (1, 129):
        yield Trial(label(length=length), [site.distinct([length])], {"keepdims": 0})
    yield Trial("empty_batch", [site.uniform((0, 3))], {"axis": 1})
    yield Trial("dynamic", [site.distinct((2, 3, 4))], {"axis": 1}, has_dynamic_shapes=True)


@values("ArgMax", "ArgMin")
def arg_order(site: Site) -> Iterator[Trial]:
    for name, rows in ordered_rows(site):
        yield Trial(name, [rows], {"axis": 1})
    for last in (0, 1) if site.has_attribute("select_last_index") else ():
        for axis, shape in enumerate([(9, 3), (3, 35)]):
            attributes = {"axis": axis, "select_last_index": last}
            yield Trial(label("ties", **attributes), [_tied(site, shape)], attributes)
        if site.is_float:
            zeros = site.of([[0.0, -0.0], [-0.0, 0.0]])
            attributes = {"axis": 1, "select_last_index": last}
            yield Trial(label("signed_zeros", **attributes), [zeros], attributes)


def _top(site: Site, name: str, x: Array, k: int, is_fed: bool = False, **attributes: int | None) -> Trial:
    if site.has_attribute("k"):
        return Trial(name, [x], {**attributes, "k": k}, 2)
    return Trial(name, [x, ints([k])], attributes, 2, constants=[] if is_fed else [1])


@forms("TopK")
def top_counts(site: Site) -> Iterator[Trial]:
    """Kernels choose between a scan, a heap and a sort by the share of the axis that k is."""
    for chosen in pairwise(
        k=[2, 1, 5, 16, 17],
        axis=valid_axes(site, None, 0, 1, -2),
        largest=[None, 0] if site.has_attribute("largest") else [None],
        fed=[False] if site.has_attribute("k") else [False, True],
    ):
        shape = [2, 3, 2]
        shape[-1 if chosen["axis"] is None else chosen["axis"]] = 17
        x, attributes = site.distinct(shape), {name: chosen[name] for name in ("axis", "largest")}
        yield _top(site, label(**chosen), x, chosen["k"], chosen["fed"], **attributes)
    for length, k in ((1, 1), (250, 3), (250, 130)):
        yield _top(site, label(length=length, k=k), site.distinct([length]), k)
    yield _top(site, "empty_batch", site.uniform((0, 3)), 2)
    if not site.has_attribute("k"):  # fed, since shape inference refuses a constant 0
        yield _top(site, "k=0", site.distinct((2, 3)), 0, is_fed=True)
    if site.has_attribute("sorted"):
        yield _top(site, "k=1,sorted=0", site.distinct((3, 7)), 1, sorted=0)


@values("TopK")
def top_order(site: Site) -> Iterator[Trial]:
    for name, rows in ordered_rows(site):
        yield _top(site, name, rows, rows.shape[1] - 1)
    for k, largest in ((1, 1), (4, 0), (30, 1)) if site.has_attribute("largest") else ():
        yield _top(site, label("ties", k=k, largest=largest), _tied(site, (2, 35)), k, largest=largest)
    if site.is_float:
        yield _top(site, "signed_zeros", site.of([[0.0, -0.0, -1], [-0.0, 0.0, -1]]), 2)
