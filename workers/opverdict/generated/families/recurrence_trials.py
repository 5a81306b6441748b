"""Trials of RNN, GRU and LSTM."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.families.recurrence import DEFAULT_ACTIVATIONS, GATES
from opverdict.generated.pairwise import label, pairwise
from opverdict.generated.samplers import forms, values
from opverdict.generated.sites import Site

_DIRECTIONS = (None, "reverse", "bidirectional")
_PARAMETERS: dict[str, tuple[float, ...]] = {
    "Relu": (),
    "Sigmoid": (),
    "Softsign": (),
    "Softplus": (),
    "Affine": (0.5, 0.25),
    "LeakyRelu": (0.25,),
    "ScaledTanh": (0.75, 1.5),
    "HardSigmoid": (0.375, 0.25),
    "Elu": (0.5,),
}


def _trial(
    site: Site,
    name: str,
    sizes: Sequence[int] = (3, 2, 3, 4),
    given: Collection[str] = ("bias", "h", "c"),
    lengths: Sequence[int] | None = None,
    reach: float = 1,
    **attributes: Any,
) -> Trial:
    """`sizes` are of the sequence, the batch, the input and the state. The weights shrink with them, so that
    no gate saturates and an early error dies away.
    """
    steps, batch, width, size = sizes
    ways, rows = 2 if attributes.get("direction") == "bidirectional" else 1, GATES[site.operator] * size
    is_batch_first = attributes.get("layout")
    state = (batch, ways, size) if is_batch_first else (ways, batch, size)
    inputs = [
        site.uniform((batch, steps, width) if is_batch_first else (steps, batch, width), -reach, reach),
        site.uniform((ways, rows, width), -2 / (width + 1), 2 / (width + 1)),
        site.uniform((ways, rows, size), -1.5 / (size + 1), 1.5 / (size + 1)),
        # A lone output must not fall near zero, where the tolerance would hide all.
        site.uniform((ways, 2 * rows), *((0.75, 1) if size == 1 else (-0.25, 0.5)))
        if "bias" in given
        else None,
        None if lengths is None else site.of(lengths, "int32"),
        site.uniform(state, -1, 1) if "h" in given else None,
    ]
    if site.operator == "LSTM":
        inputs.append(site.uniform(state, -1, 1) if "c" in given else None)
        inputs.append(site.uniform((ways, 3 * size), -0.75, 0.75) if "peepholes" in given else None)
    outputs = len(site.schema.outputs)
    return Trial(name, inputs, {"hidden_size": size, **attributes}, outputs, constants=[1, 2, 3, 7])


def _variants(site: Site) -> dict[str, list[Any]]:
    return {"linear_before_reset": [None, 1]} if site.operator == "GRU" else {}


@forms("RNN", "GRU", "LSTM")
def optional_inputs(site: Site) -> Iterator[Trial]:
    optional = ("bias", "h", "c", "peepholes") if site.operator == "LSTM" else ("bias", "h")
    switches = {name: [True, False] for name in optional}
    for chosen in pairwise(direction=_DIRECTIONS, fed=[False, True], **switches, **_variants(site)):
        name, is_fed = label(**chosen), chosen.pop("fed")
        trial = _trial(site, name, given=[each for each in optional if chosen.pop(each)], **chosen)
        yield replace(trial, constants=()) if is_fed else trial
    yield replace(_trial(site, "dynamic"), has_dynamic_shapes=True)
    yield _trial(site, "no-hidden-size", hidden_size=None)


@forms("RNN", "GRU", "LSTM")
def sizes_and_layouts(site: Site) -> Iterator[Trial]:
    sizes = [(1, 1, 1, 1), (1, 3, 2, 5), (9, 1, 5, 3), (2, 5, 17, 2), (2, 2, 2, 9), (2, 1, 1, 17)]
    for at, size in enumerate(sizes):
        direction = _DIRECTIONS[at % 3]
        yield _trial(site, label(sizes=size, direction=direction), size, direction=direction)
    yield _trial(site, "empty-batch", (2, 0, 3, 4))
    yield _trial(site, "empty-sequence", (0, 2, 3, 4), given=["bias"])
    if site.has_attribute("layout"):
        for direction in _DIRECTIONS:
            yield _trial(
                site, label(layout=1, direction=direction), (4, 3, 2, 5), layout=1, direction=direction
            )


@forms("RNN", "GRU", "LSTM")
def omitted_outputs(site: Site) -> Iterator[Trial]:
    wishes = {"Y": [True], "Y_h": [False, True]}
    if site.operator == "LSTM":
        wishes |= {"Y_c": [False, False, True], "Y+Y_c": [True, False, True]}
    for name, wanted in wishes.items():
        for direction in _DIRECTIONS:
            trial = _trial(site, label(only=name, direction=direction), direction=direction)
            yield replace(trial, outputs=wanted)


@forms("RNN", "GRU", "LSTM")
def sequence_lengths(site: Site) -> Iterator[Trial]:
    for chosen in pairwise(
        lengths=[(4, 4, 4), (1, 4, 2), (3, 2, 3)], direction=_DIRECTIONS, **_variants(site)
    ):
        trial = _trial(site, label(**chosen), (4, 3, 2, 3), **chosen)
        if min(chosen["lengths"]) == 4:
            yield trial
            continue
        yield replace(trial, outputs=[False, True, True][: len(site.schema.outputs)])
        yield replace(trial, label=label(trial.label, "padded"))
    yield _trial(site, "lengths=0x3", lengths=(0, 3), given=["bias"])


@forms("RNN", "GRU", "LSTM")
def clipping(site: Site) -> Iterator[Trial]:
    """From a zero cell state, which then stays within the bound."""
    for chosen in pairwise(direction=_DIRECTIONS[::2], bias=[True, False], **_variants(site)):
        name, given = label(clip=0.75, **chosen), ["bias", "h", "peepholes"] if chosen.pop("bias") else []
        yield _trial(site, name, (2, 2, 3, 4), given, reach=3, clip=0.75, **chosen)
    if site.operator == "LSTM":
        yield _trial(site, "clip=0.25,cell", clip=0.25)
        yield _trial(site, "input_forget=1", input_forget=1)


@forms("RNN", "GRU", "LSTM")
def activations(site: Site) -> Iterator[Trial]:
    """Each function is in every place at once, so that no reading of the parameters' order differs."""
    usual = DEFAULT_ACTIVATIONS[site.operator]
    for function, parameters in _PARAMETERS.items():
        names = ("activation_alpha", "activation_beta")
        lists: dict[str, Any] = {
            name: [value] * len(usual) for name, value in zip(names, parameters, strict=False)
        }
        yield _trial(site, function, (2, 2, 3, 4), activations=[function] * len(usual), **lists)
    for function in ("LeakyRelu", "HardSigmoid", "Elu"):
        yield _trial(site, f"{function},defaults", (2, 2, 3, 4), activations=[function] * len(usual))
    thresholded = ["ThresholdedRelu", *usual[1:]]
    yield _trial(site, "ThresholdedRelu", (1, 1, 2, 3), activations=thresholded, activation_alpha=[0.25])
    mixed = [*["Softsign", "Relu", "Sigmoid"][: len(usual)], *["Relu", "Sigmoid", "Softsign"][: len(usual)]]
    yield _trial(site, "activations-by-direction", direction="bidirectional", activations=mixed)
    slopes = [0.125 * (at + 1) for at in range(2 * len(usual))]
    leaky = ["LeakyRelu"] * len(slopes)
    yield _trial(
        site, "alpha-by-direction", direction="bidirectional", activations=leaky, activation_alpha=slopes
    )


@values("RNN", "GRU", "LSTM")
def tails(site: Site) -> Iterator[Trial]:
    for name, value in (("saturated", 100.0), ("nan", np.nan)):
        trial = _trial(site, name, (2, 3, 1, 4))
        x = site.of([[[value], [-value], [0.5]]] * 2)
        w = site.of(site.random.choice([-1.0, 1.0], trial.inputs[1].shape))
        trial = replace(trial, inputs=[x, w, *trial.inputs[2:]])
        if name == "nan" or site.dtype not in ("float16", "bfloat16"):  # their tolerance would hide all
            yield trial
