"""Failures of a suite's cases, and what a model would have to change to meet them."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from opverdict.core.result import FAILURES, SOUND, is_counted
from opverdict.core.text import plural
from opverdict_app.models.rules.inventory import Usage
from opverdict_app.models.rules.verdict import Caution, Measured

_NEUTRAL = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}  # defaults given only in prose
_TRAITS_NAMED = 3
_OTHER_DATA = "other sizes or values"


class CaseData(NamedTuple):
    """What a case is fed."""

    shapes: Sequence[Sequence[int]] = ()
    oddities: Sequence[str] = ()  # such as "a NaN"


def is_failing(measured: Measured) -> bool:
    outcome = measured.result.outcome
    return (
        outcome in FAILURES and is_counted(measured.case, outcome) and measured.case.origin != "onnxruntime"
    )


def cautions_on(usage: Usage, cases: Sequence[tuple[Measured, CaseData]]) -> list[Caution]:
    """From the cases of its operator, version and dtype. Those that explain the most come first."""
    traits = [(measured, _traits(usage, measured, data)) for measured, data in cases]
    passing = {few for each, own in traits if each.result.outcome in SOUND for few in _few_of(own)}
    failing = Counter(few for each, own in traits if is_failing(each) for few in _few_of(own))
    groups: defaultdict[tuple[str, ...], list[Measured]] = defaultdict(list)
    for measured, own in traits:
        if is_failing(measured):
            # Traits with which no case passes are enough. Otherwise it may take all of them together.
            enough = [few for few in _few_of(own) if few not in passing]
            groups[max(enough, key=failing.__getitem__, default=own)].append(measured)
    ordered = sorted(groups.items(), key=lambda item: (not item[0], -len(item[1]), item[0]))
    return [Caution(_worded(own, members), members, own) for own, members in ordered]


def size_cautions(usage: Usage) -> list[Caution]:
    return [
        Caution(f"Node {each.names[0]!r} is too large, and was tested with {each.shrunk_to}.")
        for each in usage.signatures
        if each.shrunk_to and not each.is_folded
    ]


def _few_of(traits: Sequence[str]) -> list[tuple[str, ...]]:
    """Each alone, and then each two."""
    return [*combinations(traits, 1), *combinations(traits, 2)]


def _worded(traits: Sequence[str], members: Sequence[Measured]) -> str:
    outcomes = " or ".join(dict.fromkeys(each.result.outcome.value for each in members))
    named = " and ".join(traits[:_TRAITS_NAMED]) + (" and more" if traits[_TRAITS_NAMED:] else "")
    others = f" and {plural(len(members) - 1, 'other')}" if members[1:] else ""
    return f"{outcomes} with {named or _OTHER_DATA}, as in {members[0].case.name}{others}."


def _traits(usage: Usage, measured: Measured, data: CaseData) -> tuple[str, ...]:
    """What the case has and none of the model's nodes has."""
    traits = list(data.oddities)
    ranks = {len(shape) for each in usage.signatures for shape in each.shapes}
    if data.shapes and len(data.shapes[0]) not in ranks:
        traits.append(f"an input of rank {len(data.shapes[0])}")
    own = [_values_of(each.attributes, usage.defaults) for each in usage.signatures]
    for name, value in sorted(_values_of(measured.case.attributes, usage.defaults).items()):
        if all(values.get(name) != value for values in own):
            traits.append(f"{name}={value}")
    traits += [f"{dtype} values" for dtype in measured.case.dtypes if dtype not in usage.dtypes]
    return tuple(traits)


def _values_of(attributes: str | None, defaults: str) -> Mapping[str, str]:
    given = json.loads(defaults) | json.loads(attributes or "{}")
    return {
        name: _shown(value)
        for name, value in given.items()
        if not (name in _NEUTRAL and isinstance(value, list) and set(value) <= {_NEUTRAL[name]})
    }


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_shown, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
