"""DFT, STFT and the window functions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.accuracy import accumulated, approximated
from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import Array, Undefined, kind_of, rounded
from opverdict.generated.oracles import Answer, Call, oracle
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms
from opverdict.generated.sites import Site, ints, onnx_type
from opverdict.suites.schemas import element_types

_COSINE_TERMS = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),  # until version 29 made them attributes
    "BlackmanWindow": (0.42, -0.5, 0.08),
}


def _complex(x: Array) -> Array:
    return np.asarray(x @ np.array([1, 1j])[: x.shape[-1]])


def _transform(signal: Array, length: int, bins: int, sign: int) -> Array:
    """By the definition, along the last axis, cut or padded to `length`."""
    signal = signal[..., :length]
    turns = np.outer(np.arange(signal.shape[-1]), np.arange(bins)) % length
    return np.asarray(signal @ np.exp(sign * 2j * np.pi * turns / length))


def _answer(spectrum: Array, signal: Array, is_real: bool = False) -> Answer:
    parts = [spectrum.real] if is_real else [spectrum.real, spectrum.imag]
    # A fast transform rounds in log n stages, and the factors of each are approximated.
    allowance = accumulated(np.abs(signal).sum(axis=-1), signal.shape[-1].bit_length())
    return Answer([np.stack(parts, axis=-1)], allowance + approximated(np.abs(spectrum)))


@oracle("DFT")
def dft(call: Call) -> Answer:
    axis = int(call.attribute("axis", call.input(2, -2))) % call.typed[0].ndim
    signal = np.moveaxis(_complex(call.input(0)), axis, -1)
    is_inverse, is_onesided = call.attribute("inverse"), call.attribute("onesided")
    is_real = bool(is_inverse and is_onesided)
    length = int(call.input(1, 2 * signal.shape[-1] - 2 if is_real else signal.shape[-1]))
    if length < 1 or (is_onesided and call.typed[0].shape[-1] != 1 + is_real):
        raise Undefined("the spec has no such transform")
    if is_real:  # each bin stands for its mirror image too, unless it is its own
        signal = signal[..., : length // 2 + 1]
        signal = signal * np.where(2 * np.arange(signal.shape[-1]) % length, 2, 1)
    signal = signal / length if is_inverse else signal
    bins = length // 2 + 1 if is_onesided and not is_inverse else length
    spectrum = _transform(signal, length, bins, 1 if is_inverse else -1)
    return _answer(np.moveaxis(spectrum, -1, axis), signal, is_real)


@oracle("STFT")
def stft(call: Call) -> Answer:
    signal = _complex(call.input(0))
    window = call.input(2, np.ones(int(call.input(3, signal.shape[1]))))
    length = len(window)
    frames = (
        np.lib.stride_tricks.sliding_window_view(signal, length, axis=1)[:, :: int(call.input(1))] * window
    )
    bins = length // 2 + 1 if call.attribute("onesided") else length
    return _answer(_transform(frames, length, bins, -1), frames)


@oracle(*_COSINE_TERMS)
def cosine_window(call: Call) -> Answer:
    size, asked = int(call.input(0)), call.attribute("output_datatype")
    dtype = next(each for each in element_types(call.schema.outputs[0]) if onnx_type(each) == asked)
    period = size if call.attribute("periodic") else size - 1
    if kind_of(dtype) != "float" or period < 1:
        raise Undefined("the window has no period, or rounding decides whether its peak is cut to 0")
    angles = 2 * np.pi * np.arange(size) / period
    terms = _COSINE_TERMS[call.schema.name]
    if "alpha" in call.schema.attributes:
        terms = call.attribute("alpha"), -call.attribute("beta")
    window = sum(weight * np.cos(at * angles) for at, weight in enumerate(terms))
    return Answer([rounded(window, dtype)], replace(approximated(0.25), at_best="float32"))


def _dft(site: Site, name: str, x: Array, length: int | None, axis: int | None, **attributes: Any) -> Trial:
    size = None if length is None else site.of(length, "int32" if length % 2 else "int64")
    if site.has_attribute("axis"):
        return Trial(name, [x, size], {**attributes, "axis": axis}, constants=[1])
    return Trial(name, [x, size, None if axis is None else ints(axis)], attributes, constants=[1, 2])


def _signal(site: Site, shape: Sequence[int], kind: str) -> Array:
    return site.uniform((*shape, 1 if kind in ("real", "onesided", "inverse-of-real") else 2), -1, 2)


_KINDS: dict[str, dict[str, Any]] = {
    "real": {},
    "complex": {},
    "onesided": {"onesided": 1},
    "inverse": {"inverse": 1},
    "inverse-of-real": {"inverse": 1},
}


@forms("DFT")
def lengths_and_axes(site: Site) -> Iterator[Trial]:
    """Powers of two and other lengths go through different algorithms."""
    for chosen in pairwise(kind=list(_KINDS), size=[8, 1, 2, 5, 12, 33], length=[None, 4, 7, 16]):
        x = _signal(site, (2, chosen["size"]), chosen["kind"])
        yield _dft(site, label(**chosen), x, chosen["length"], 1, **_KINDS[chosen["kind"]])
    for chosen in pairwise(axis=[None, 0, 1, 2, -2, -4], kind=["complex", "onesided"], length=[None, 6]):
        x = _signal(site, (3, 4, 5), chosen["kind"])
        yield _dft(site, label(**chosen), x, chosen["length"], chosen["axis"], **_KINDS[chosen["kind"]])
    if site.version >= 20:
        yield _dft(site, "no-batch", _signal(site, (6,), "complex"), None, 0)
    yield _dft(site, "empty-batch", _signal(site, (0, 4), "real"), None, 1)
    yield _dft(site, "size=127", _signal(site, (1, 127), "real"), None, 1)
    yield replace(
        _dft(site, "dynamic", _signal(site, (2, 6), "real"), 8, 1), constants=(), has_dynamic_shapes=True
    )


@forms("DFT")
def real_inverses(site: Site) -> Iterator[Trial]:
    for bins, length in ((5, None), (4, None), (2, None), (5, 9), (5, 8), (3, 12), (6, 5), (7, 4)):
        x = _signal(site, (2, bins), "complex")
        x[:, 2 * np.arange(bins) % (length or 2 * bins - 2) == 0, 1] = (
            0  # as in the spectrum of a real signal
        )
        yield _dft(
            site, label("inverse,onesided", bins=bins, length=length), x, length, 1, inverse=1, onesided=1
        )


@forms("STFT")
def frames(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        kind=["onesided", "real", "complex"],
        frame=[8, 5, 1, 19],
        step=[4, 1, 11],
        given=["both", "window", "length"],
        batch=[1, 2],
    ):
        whole = "int32" if chosen["step"] == 1 else "int64"
        window = None if chosen["given"] == "length" else site.uniform((chosen["frame"],), 0.25, 1)
        length = None if chosen["given"] == "window" else site.of(chosen["frame"], whole)
        inputs = [
            _signal(site, (chosen["batch"], 19), chosen["kind"]),
            site.of(chosen["step"], whole),
            window,
            length,
        ]
        yield Trial(
            label(**chosen), inputs, {"onesided": int(chosen["kind"] == "onesided")}, constants=[1, 3]
        )
    x = _signal(site, (2, 12), "real")
    yield Trial("default-onesided", [x, ints(2), None, ints(4)], has_dynamic_shapes=True)
    yield Trial("whole-signal", [x, ints(2)], {"onesided": 0}, constants=[1])


@forms(*_COSINE_TERMS)
def windows(site: Site) -> Iterator[Trial]:
    yield Trial("plain", [site.of(10)], constants=[0])
    yield Trial("size=1", [site.of(1)])
    if site.has_attribute("alpha"):
        yield Trial("alpha=0.75,beta=0.25", [site.of(9)], {"alpha": 0.75, "beta": 0.25})
    for chosen in pairwise(
        size=[2, 7, 16, 129], periodic=[1, 0], to=["float32", "float64", "float16", "bfloat16"]
    ):
        attributes = {"periodic": chosen["periodic"], "output_datatype": onnx_type(chosen["to"])}
        yield Trial(label(**chosen), [site.of(chosen["size"])], attributes)
