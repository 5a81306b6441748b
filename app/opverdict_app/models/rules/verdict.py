"""From the results at an operator's version and dtype to a verdict on a model's nodes."""

import enum
import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.result import FAILURES, SOUND, Outcome, Result, is_counted
from opverdict.core.text import plural
from opverdict_app.models.rules.inventory import Usage

Values = Mapping[str, str]  # by attribute, as they are shown

_CHANCE = 0.01  # that failures would gather on one value by luck; strict, since every attribute gets a try
_NEUTRAL = {"strides": 1, "dilations": 1, "pads": 0, "output_padding": 0}  # defaults given only in prose
_IMPLIED = ("kernel_shape",)  # where it is unset, the weights give it, and it may be anything
_TYPES = ("to", "dtype", "output_dtype")  # numbers that name a type
_UNSET = "unset"
_NAMED_CAUSES = 3


class NodeAnswer(enum.StrEnum):
    """The worst first."""

    CRASH = "crash"
    WRONG = "wrong"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    FALLBACK = "fallback"
    UNTESTED = "untested"
    PASS = "pass"

    @classmethod
    def of(cls, outcome: Outcome) -> "NodeAnswer":
        if outcome in SOUND:
            return cls.PASS
        return cls.ERROR if outcome is Outcome.TIMEOUT else cls(outcome.value)

    @property
    def rank(self) -> int:
        return list(NodeAnswer).index(self)

    @property
    def is_failure(self) -> bool:
        return self.rank <= NodeAnswer.ERROR.rank


class Measured(NamedTuple):
    run_id: int
    case: CaseInfo
    result: Result


@dataclass(frozen=True)
class CitedResult:
    run_id: int
    case: CaseInfo
    result: Result
    differences: tuple[str, ...]  # its attribute values that the nearest of the model's nodes lacks
    has_own_types: bool  # no type but those of one of the model's nodes
    is_deciding: bool = False

    @property
    def is_match(self) -> bool:
        return not self.differences


@dataclass(frozen=True)
class NodeVerdict:
    usage: Usage
    answer: NodeAnswer
    reason: str
    cautions: Sequence[str] = ()
    evidence: Sequence[CitedResult] = ()  # those with matching attributes first


def values_of(attributes: str | None, defaults: str) -> Values:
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


def _differences(case: Values, node: Values) -> tuple[str, ...]:
    return tuple(
        f"{name}={case.get(name, _UNSET)}"
        for name in sorted({*case, *node})
        if case.get(name) != node.get(name) and (name not in _IMPLIED or (name in case and name in node))
    )


class _Trial(NamedTuple):
    measured: Measured
    values: Values
    outcome: Outcome  # any sound answer is a pass here


def _plain(outcome: Outcome) -> Outcome:
    return Outcome.PASS if outcome in SOUND else outcome


def judge(usage: Usage, measured: Iterable[Measured], newest_opset: int | None = None) -> NodeVerdict:
    """`newest_opset` is the newest that the backend was seen to load."""
    nodes = [(values_of(each.attributes, usage.defaults), set(each.dtypes)) for each in usage.variants]
    trials = [
        _Trial(each, values_of(each.case.attributes, usage.defaults), _plain(each.result.outcome))
        for each in measured
        if _speaks(each, usage, newest_opset)
    ]
    if not trials:
        return NodeVerdict(usage, NodeAnswer.UNTESTED, _why_untested(usage))
    causes = _unused_causes(trials, [values for values, _ in nodes])
    standing = {at: trial for at, trial in enumerate(trials) if at not in causes}
    deciding = {at for at, trial in standing.items() if trial.outcome in FAILURES}
    deciding = deciding or _refusals_of_the_model(standing, nodes)
    answer = min(
        (NodeAnswer.of(trials[at].outcome) for at in deciding), key=lambda a: a.rank, default=NodeAnswer.PASS
    )
    evidence = [
        CitedResult(
            *trial.measured,
            min((_differences(trial.values, values) for values, _ in nodes), key=len),
            any(dtypes.issuperset(trial.measured.case.dtypes) for _, dtypes in nodes),
            at in deciding,
        )
        for at, trial in enumerate(trials)
    ]
    cautions = _cautions(evidence, causes, answer)
    if answer is NodeAnswer.PASS and (untried := _untried_choices(usage, trials)):
        cautions.append(f"No case has {_listed(untried)}, which the model uses.")
    evidence.sort(key=_order)
    return NodeVerdict(usage, answer, _reason(evidence), cautions, evidence)


def _order(witness: CitedResult) -> tuple[object, ...]:
    severity = NodeAnswer.of(witness.result.outcome).rank
    closeness = len(witness.differences), not witness.has_own_types
    return not witness.is_match, not witness.is_deciding, severity, closeness, witness.case.name


def _speaks(measured: Measured, usage: Usage, newest_opset: int | None) -> bool:
    case, outcome = measured.case, measured.result.outcome
    # A case may be stamped with a later opset than its operator needs, and be turned away for that alone.
    is_too_new = newest_opset is not None and (case.opset or 0) > max(newest_opset, usage.opset or 0)
    is_turned_away = is_too_new and outcome in (Outcome.UNSUPPORTED, Outcome.ERROR)
    # onnxruntime would only agree with itself.
    is_unproved = not is_counted(case, outcome) or case.origin == "onnxruntime"
    return not (is_unproved or outcome is Outcome.SKIPPED or is_turned_away)


def _why_untested(usage: Usage) -> str:
    if usage.dtype is None:
        return "Its dtype could not be inferred, so no case can speak for it."
    if usage.version is None:
        return "ONNX does not define this operator at this opset, and no case of it has a result."
    return "No undisputed case of this version and dtype has a result."


def _unused_causes(trials: Sequence[_Trial], nodes: Sequence[Values]) -> dict[int, str]:
    """By trial that did not pass: a value of its own that the model lacks, and that is shown to be the cause.

    That takes passes with the model's values of the attribute, and with the other value either no pass at
    all or far more such outcomes than luck explains.
    """
    causes: dict[int, tuple[int, str]] = {}
    for name in sorted({name for trial in trials for name in trial.values}):
        used = {node.get(name, _UNSET) for node in nodes}
        if name in _IMPLIED and _UNSET in used:
            continue
        groups: defaultdict[str | None, list[int]] = defaultdict(list)  # None gathers the model's values
        for at, trial in enumerate(trials):
            if name in trial.values or name not in _IMPLIED:
                value = trial.values.get(name, _UNSET)
                groups[None if value in used else value].append(at)
        own = Counter(trials[at].outcome for at in groups.pop(None, ()))
        if not (own[Outcome.PASS] or own[Outcome.FALLBACK]):
            continue
        for other, members in groups.items():
            seen = Counter(trials[at].outcome for at in members)
            never_works = not (seen[Outcome.PASS] or seen[Outcome.FALLBACK])
            for outcome in seen.keys() - {Outcome.PASS}:
                chance = _chance(seen[outcome], seen.total(), own[outcome], own.total())
                if never_works or chance <= _CHANCE:
                    for at in (at for at in members if trials[at].outcome is outcome):
                        cause = seen[outcome], f"{name}={other}"  # the one that explains the most is named
                        causes[at] = max(causes.get(at, cause), cause)
    if all(at in causes or trial.outcome is not Outcome.PASS for at, trial in enumerate(trials)):
        causes = {at: cause for at, cause in causes.items() if trials[at].outcome is not Outcome.FALLBACK}
    return {at: cause for at, (_, cause) in causes.items()}


def _chance(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """Fisher's exact test: that the first group gets this many of the hits, or more."""
    every = hits + other_hits
    ways = sum(math.comb(size, k) * math.comb(other_size, every - k) for k in range(hits, every + 1))
    return ways / math.comb(size + other_size, every)


def _refusals_of_the_model(
    trials: Mapping[int, _Trial], nodes: Sequence[tuple[Values, set[str]]]
) -> set[int]:
    """Refusals and fallbacks decide where all cases that share something with a node met one."""
    deciding: set[int] = set()
    for values, dtypes in nodes:
        typed = [at for at, trial in trials.items() if dtypes.issuperset(trial.measured.case.dtypes)]
        near = typed or list(trials)
        alike = [at for at in near if not _differences(trials[at].values, values)]
        sharing = ([at for at in near if trials[at].values.get(name) == values[name]] for name in values)
        for group in (near, alike, *sharing):
            outcomes = {trials[at].outcome for at in group}
            if Outcome.PASS not in outcomes:
                best = Outcome.FALLBACK if Outcome.FALLBACK in outcomes else Outcome.UNSUPPORTED
                deciding.update(at for at in group if trials[at].outcome is best)
    return deciding


def _untried_choices(usage: Usage, trials: Sequence[_Trial]) -> list[str]:
    """A mode or a type has code of its own, whereas a pass with one size or factor speaks for others."""
    given = (item for variant in usage.variants for item in json.loads(variant.attributes).items())
    choices = {(name, _shown(value)) for name, value in given if isinstance(value, str) or name in _TYPES}
    tried = {item for trial in trials for item in trial.values.items()}
    return sorted(f"{name}={value}" for name, value in choices - tried)


def _listed(values: Sequence[str]) -> str:
    return ", ".join(values[:_NAMED_CAUSES]) + (" and others" if values[_NAMED_CAUSES:] else "")


def _counted(witnesses: Collection[CitedResult]) -> str:
    counts = Counter(witness.result.outcome for witness in witnesses)
    return ", ".join(f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome])


def _reason(evidence: Sequence[CitedResult]) -> str:
    whole = f"{plural(len(evidence), 'case')}: {_counted(evidence)}."
    matching = [witness for witness in evidence if witness.is_match]
    if len(matching) == len(evidence):
        return whole
    return f"{whole} With the model’s attributes: {_counted(matching) or 'none'}."


def _cautions(evidence: Sequence[CitedResult], causes: Mapping[int, str], answer: NodeAnswer) -> list[str]:
    cautions = []
    excused = {at: cause for at, cause in causes.items() if evidence[at].result.outcome in FAILURES}
    if excused:
        listed = _listed([cause for cause, _ in Counter(excused.values()).most_common()])
        counted = _counted([evidence[at] for at in excused])
        cautions.append(f"{counted} with {listed}, which the model does not use.")
    declined = [
        witness
        for at, witness in enumerate(evidence)
        if at not in causes and witness.has_own_types and witness.result.outcome not in SOUND
    ]
    if declined and answer is NodeAnswer.PASS:
        cautions.append(f"{_counted(declined)}, for a reason that attributes and types do not explain.")
    inexact = [each for each in evidence if each.is_match and each.result.outcome is Outcome.INEXACT]
    if inexact and answer is NodeAnswer.PASS:
        cautions.append(f"{_counted(inexact)}: outside the tolerance, but only by rounding.")
    return cautions
