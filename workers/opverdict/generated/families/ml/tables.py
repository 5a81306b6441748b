"""The operators that look values up in a table, and those that read or make maps."""

import struct
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opverdict.generated.disputes import Alternative, Dispute
from opverdict.generated.drafts import Draft, Trial
from opverdict.generated.families.ml.scores import labels_of, some_labels
from opverdict.generated.numbers import Array, Undefined, dtype_of, kind_of, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import case_name, composes, forms, values
from opverdict.generated.sites import Site
from opverdict.generated.versions import versions_of
from opverdict.suites.schemas import main_types

_LISTED = {"string": "string", "int64": "int64", "float32": "float"}  # dtypes, as attributes' names have them
_DEFAULTS = {"string": "_Unused", "int": -1, "float": -0.0}
_CASTS = {"TO_FLOAT": "float32", "TO_INT64": "int64", "TO_STRING": "string"}
_WORDS = ("a", "A", "", "ab", "a ", "é", "日本", "0", "a rather long key, which no short string holds")
_SHAPES = [(12,), (5, 1), (2, 3, 4), (), (0,)]


def _array(items: Any, dtype: str) -> Array:
    return np.array(items, object) if dtype == "string" else rounded(items, dtype)


def _looked_up(
    keys: Sequence[Hashable], table: Mapping[Any, Any], default: Any, dtype: str, like: Array
) -> Answer:
    return Answer([_array([table.get(key, default) for key in keys], dtype).reshape(like.shape)])


@oracle("ai.onnx.ml.CategoryMapper")
def map_categories(call: Call) -> Answer:
    """And the first LabelEncoder, whose integers are the places of its strings."""
    x, words = call.typed[0], call.attribute("cats_strings", call.attribute("classes_strings", ()))
    numbers = call.attribute("cats_int64s", range(len(words)))
    keys, items, dtype = (words, numbers, "int64") if call.dtype == "string" else (numbers, words, "string")
    if len({*keys}) != len(items):
        raise Undefined("a key is repeated, or the lists differ in length")
    table = dict(zip(keys, items, strict=True))
    return _looked_up(x.reshape(-1).tolist(), table, call.attribute(f"default_{dtype}"), dtype, x)


def _column(call: Call, name: str) -> Array:
    for dtype, word in _LISTED.items():
        if listed := call.attributes.get(f"{name}_{word}s"):
            return _array(listed, dtype)
    return np.asarray(call.attributes[f"{name}_tensor"])


@oracle("ai.onnx.ml.LabelEncoder")
def encode_labels(call: Call) -> Answer:
    if call.version == 1:
        return map_categories(call)

    def keys_of(array: Array) -> list[Hashable]:
        items = array.reshape(-1).tolist()
        if call.version == 2 and array.dtype.kind == "f":  # which compares bits
            return [struct.pack("f", each) for each in items]
        return [each if each == each else None for each in items]

    keys, items = keys_of(_column(call, "keys")), _column(call, "values")
    if len(keys) != len(items) or (call.version == 2 and len({*keys}) < len(keys)):
        raise Undefined("a key is repeated, or the lists differ in length")
    dtype = dtype_of(items)
    default = call.attribute(f"default_{_LISTED.get(dtype)}", _DEFAULTS[kind_of(dtype)])
    if "default_tensor" in call.attributes:
        default = call.attributes["default_tensor"].item()
    table = dict(zip(keys, items.tolist(), strict=True))
    return _looked_up(keys_of(call.typed[0]), table, default, dtype, call.typed[0])


def _distinct(site: Site, dtype: str) -> Array:
    """Nine or more, in any order."""
    if dtype == "string":
        items = _array(_WORDS, dtype)
    elif kind_of(dtype) == "int":
        items = site.of([*site.extremes(dtype), 2, 7], dtype)
    else:
        third = site.of(1 / 3, dtype)
        items = site.of(
            [0, 1, -1, 2.5, 1e30, -1e-30, np.inf, third, np.nextafter(third, third + third)], dtype
        )
    return np.asarray(items[site.random.permutation(len(items))])


def _drawn(site: Site, items: Array, shape: Sequence[int]) -> Array:
    """Each comes once before any comes again."""
    return np.resize(items[site.random.permutation(len(items))], shape)


@values("ai.onnx.ml.CategoryMapper")
def strings_and_integers(site: Site) -> Iterator[Trial]:
    name, own = ("default_int64", 77) if site.dtype == "string" else ("default_string", "none")
    for chosen in pairwise(shape=_SHAPES, count=(6, 1)):
        words, count = _distinct(site, "string"), chosen["count"]
        if site.operator == "CategoryMapper":
            numbers = _distinct(site, "int64")
            table = {"cats_strings": words[:count].tolist(), "cats_int64s": numbers[:count].tolist()}
        else:
            numbers, table = np.arange(-1, 8), {"classes_strings": words[:count].tolist()}
        x = _drawn(site, words if site.dtype == "string" else numbers, chosen["shape"])
        yield Trial(label(**chosen), [x], table | {name: own})


def _encodings(site: Site) -> Iterator[Trial]:
    def trial(
        name: str, x: Array, keys: Array, to: str, tensors: bool = False, default: bool = True
    ) -> Trial:
        items, attributes = _distinct(site, to), dict[str, Any]()
        for role, column in (("keys", keys), ("values", items[: len(keys)]), ("default", items[-1:])):
            word = _LISTED.get(dtype_of(column))
            if role == "default" and not default:
                continue
            if tensors or not word:
                attributes[f"{role}_tensor"] = column
            else:
                attributes |= (
                    {f"{role}_{word}": column.item()}
                    if role == "default"
                    else {f"{role}_{word}s": column.tolist()}
                )
        return Trial(name, [x], attributes)

    has_tensors = site.has_attribute("keys_tensor")
    for chosen in pairwise(
        to=site.output_types(),
        shape=_SHAPES[:2],
        tensors=(False, True)[: 1 + has_tensors],
        default=(True, False),
    ):
        name, keys = label(**chosen), _distinct(site, site.dtype)
        yield trial(name, _drawn(site, keys, chosen.pop("shape")), keys[:6], **chosen)
    keys = _distinct(site, site.dtype)
    for shape in _SHAPES[2:]:
        yield trial(label(shape=shape), _drawn(site, keys, shape), keys[:6], "string")
    if has_tensors:
        yield trial("repeated_key", keys, keys[[0, 1, 0, 2]], "string")
    if site.is_float:
        yield trial("nan_key", site.of([1, np.nan, 2]), site.of([np.nan, 1]), "string")
        yield trial("nan_input", site.of([1, np.nan, 2]), site.of([2, 1]), "string")
    if site.is_float and not has_tensors:
        yield trial("signed_zeros", site.of([0.0, -0.0]), site.of([0.0, 1]), "string")


@composes("ai.onnx.ml.LabelEncoder")
def encodings(seed: int) -> Iterator[Draft]:
    """No version is thinned out, since each has rules of its own."""
    for schema in versions_of("ai.onnx.ml.LabelEncoder"):
        sampler = _encodings if schema.since_version > 1 else strings_and_integers
        for dtype in main_types(schema):
            for trial in sampler(Site(schema, dtype, seed, "encodings")):
                yield trial.draft_for(schema, case_name(schema, dtype, trial.label))


@oracle("ai.onnx.ml.OneHotEncoder")
def one_hot(call: Call) -> Answer:
    x = call.typed[0]
    if x.dtype.kind == "f":
        x = rounded(np.trunc(x), "int64")
    categories = call.attribute("cats_strings" if call.dtype == "string" else "cats_int64s", ())
    if not categories or len({*categories}) < len(categories):
        raise Undefined("a category is repeated, or there is none of the input's kind")
    y = np.asarray(x)[..., None] == _array(categories, "string" if call.dtype == "string" else "int64")
    if not call.attribute("zeros") and not y.any(-1).all():
        raise Undefined("a value is in no category, for which the operator must fail")
    return Answer([y])


@values("ai.onnx.ml.OneHotEncoder")
def one_hots(site: Site) -> Iterator[Trial]:
    name = "cats_strings" if site.dtype == "string" else "cats_int64s"
    for chosen in pairwise(shape=_SHAPES, zeros=(None, 0, 1), count=(6, 1)):
        items = site.random.permutation(9) - 3 if site.is_float else _distinct(site, site.dtype)
        known = items[: chosen["count"]]
        x = site.of(_drawn(site, known if chosen["zeros"] == 0 else items, chosen["shape"]))
        yield Trial(label(**chosen), [x], {name: known.tolist(), "zeros": chosen["zeros"]})
    if site.is_float:
        yield Trial("fractions", [site.of([-1.7, -0.5, 0.5, 1.5, 2.9])], {name: [2, -2, 0, 1, -1, 3]})


def _row(items: Sequence[Any], dtype: str, is_open: Sequence[bool] | bool) -> Answer:
    y, mask = _array(items, dtype), np.broadcast_to(is_open, len(items))
    reason = "the spec means a vector, and converters and runtimes a matrix of one row"
    if mask.any():
        reason += "; nor does it say how a number or a gap is spelt as a string"
    shapes = [Alternative([[y.reshape(shape)]], {0: mask.reshape(shape)}) for shape in ((1, -1), (-1,))]
    return Answer([y[None]], disputed=Dispute(reason, lambda: shapes))


def _dtype_in(given: Mapping[Any, Any]) -> str:
    if not given:
        raise Undefined("an empty map does not tell the type of its values")
    return dtype_of(np.asarray(next(iter(given.values()))))


@oracle("ai.onnx.ml.DictVectorizer")
def vectorise_map(call: Call) -> Answer:
    given, keys = call.typed[0], call.attribute("string_vocabulary") or call.attribute("int64_vocabulary")
    if given.keys() - {*keys}:
        raise Undefined("a key is not in the vocabulary")
    is_text = _dtype_in(given) == "string"
    items = [np.asarray(given.get(key, "" if is_text else 0)).item() for key in keys]
    return _row(items, _dtype_in(given), [is_text and key not in given for key in keys])


@oracle("ai.onnx.ml.CastMap")
def cast_map(call: Call) -> Answer:
    given, dtype = call.typed[0], _CASTS[call.attribute("cast_to")]
    keys = sorted(given) if call.attribute("map_form") == "DENSE" else range(call.attribute("max_map"))
    if given.keys() - {*keys}:
        raise Undefined("a key is negative, or not below max_map")
    items = [np.asarray(given.get(key, 0)).item() for key in keys]
    if dtype == "string":
        return _row(list(map(str, items)), dtype, [not isinstance(each, str) for each in items])
    return _row([int(each) if dtype == "int64" else float(each) for each in items], dtype, False)


def _map(keys: Array, items: Array) -> dict[Any, Array]:
    return {key: items[at, ...] for at, key in enumerate(keys.tolist())}


@values("ai.onnx.ml.DictVectorizer")
def dictionaries(site: Site) -> Iterator[Trial]:
    kinds = [kind for kind in ("string", "int64") if kind != site.dtype]
    for chosen in pairwise(keys=kinds, given=(4, 1, 9)):
        keys = _distinct(site, chosen["keys"])[:9]
        x = _map(_drawn(site, keys, [chosen["given"]]), _distinct(site, site.dtype))
        yield Trial(label(**chosen), [x], {f"{chosen['keys']}_vocabulary": keys.tolist()})


@values("ai.onnx.ml.CastMap")
def casts(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(cast_to=(None, *_CASTS), map_form=(None, "DENSE", "SPARSE"), max_map=(12, 5)):
        is_sparse = chosen["map_form"] == "SPARSE"
        keys = site.random.permutation(chosen["max_map"])[:5] if is_sparse else _distinct(site, "int64")[:5]
        numbers = site.random.randint(-99, 99, 5) / (1 if chosen["cast_to"] == "TO_INT64" else 4)
        items = _array([f"{each:g}" for each in numbers] if site.dtype == "string" else numbers, site.dtype)
        yield Trial(label(**chosen), [_map(keys, items)], chosen)


@oracle("ai.onnx.ml.ZipMap")
def zip_map(call: Call) -> Answer:
    x, keys = np.atleast_2d(call.typed[0]), labels_of(call)
    if x.shape[1:] != keys.shape or len({*keys}) < len(keys):
        raise Undefined("the input has not one column for each key, or a key is repeated")
    return Answer([[_map(keys, row) for row in x]])


@forms("ai.onnx.ml.ZipMap")
def zips(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(labels=("counted", "scattered", "strings"), shape=[(3, 4), (1, 1), (5,), (9, 12)]):
        keys = some_labels(site, chosen["labels"], chosen["shape"][-1], "classlabels_int64s")
        yield Trial(label(**chosen), [site.uniform(chosen["shape"])], keys)
    edges = site.of([[*site.finite_edges(), np.inf, np.nan]])
    yield Trial("extremes", [edges], some_labels(site, "strings", edges.size))
