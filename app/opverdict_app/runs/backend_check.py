"""Tries a backend's definition one step at a time, and says what to do about each problem. Stores no run."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

from opverdict.backends.catalog import find_backend
from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.backends.host import describe_host
from opverdict.core.case import Case, CaseInfo, DataSet
from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.core.result import ANSWERED, FAILURES, Outcome, Result, as_delivered
from opverdict.core.text import plural
from opverdict.core.tiny_model import one_node_model
from opverdict.core.values import Value, from_numpy, to_numpy
from opverdict.process.child import never
from opverdict.runner.canary import CANARIES
from opverdict.runner.cpu_faults import fairly_blamed
from opverdict.runner.host_locks import shared_use
from opverdict.runner.policy import Policy
from opverdict.runner.pool import Pool
from opverdict.runner.slot import Slot
from opverdict.suites.catalog import Catalog
from opverdict.suites.pack import Pack
from opverdict_app.base.config import load_config
from opverdict_app.base.settings import Settings
from opverdict_app.runs.rules import idleness, remedies

STEPS = (
    "configuration",
    "lists",
    "environment",
    "start",
    "versions",
    "canaries",
    "cases",
    "repeat",
    "refusal",
)
_CASES = {
    "test_sub_example": "the order of inputs",
    "test_split_equal_parts_1d_opset13": "several outputs",
    "test_size_example": "an int64 scalar",
    "test_add_uint8": "uint8",
    "test_not_2d": "bool",
    "test_max_float16": "float16",
    "test_max_float64": "float64",
    "test_dequantizelinear_int4": "int4",
    "test_string_concat": "strings",
    "test_identity_sequence": "a sequence",
}
_NOT_OF_THE_RUNTIME = {"python", "numpy", "verdict_rules", "precision", "constants", "threads"}


class Finding(NamedTuple):
    step: str
    status: Literal["ok", "note", "problem", "unchecked"]
    detail: str
    remedy: str | None = None
    log: str | None = None


def check_backend(
    settings: Settings, name: str, cases: Sequence[str], announce: Callable[[str], None]
) -> Iterator[Finding]:
    """At least one finding for each step. `cases` are official ones to try beside the usual ten."""
    reached = set()
    for finding in _findings(settings, name, cases, announce):
        reached.add(finding.step)
        yield finding
    yield from (Finding(step, "unchecked", "not reached") for step in STEPS if step not in reached)


def _findings(
    settings: Settings, name: str, cases: Sequence[str], announce: Callable[[str], None]
) -> Iterator[Finding]:
    try:
        config = load_config(settings)
        backend = find_backend(name, config.backends)
    except OpverdictError as error:
        yield _broken("configuration", error)
        return
    origin = settings.config_path if name.partition("@")[0] in config.backends else "built in"
    yield Finding("configuration", "ok", f"{backend.description} ({origin})")
    pack = Catalog(settings.home, {}).provide("onnx", announce, never, None)
    cases = [f"test_{each.removeprefix('test_')}" for each in cases]
    if unknown := sorted(set(cases) - {info.name for info in pack.infos}):
        raise OpverdictError(f"there is no official case {unknown[0]!r}")
    try:
        yield _lists(backend, pack)
    except OpverdictError as error:
        yield _broken("lists", error)
        backend = dataclasses.replace(backend, lists=())
    environments = Environments(settings.home)
    try:
        with closing(Pool(backend, environments, 1)) as pool:
            if pool.needs_installing:
                announce(f"Installing {' '.join((*backend.npm_packages, *backend.packages))}, once")
            slot = pool.slots(never)[0]
            yield Finding("environment", "ok", str(environments.find(backend)))
            with shared_use(settings.home, slot.backend):
                yield from _on_slot(slot, pack, pool.policy, dict.fromkeys(cases, "as asked") | _CASES)
    except OpverdictError as error:
        yield _broken("environment", error)


def _broken(step: str, error: OpverdictError) -> Finding:
    return Finding(step, "problem", str(error), remedies.for_broken(step, str(error)))


def _lists(backend: Backend, pack: Pack) -> Finding:
    lists = Policy(backend).lists
    if not backend.lists:
        return Finding("lists", "ok", "it has none")
    skipped = sum(bool(lists.skip_reason(info)) for info in pack.infos)
    detail = f"they skip {skipped:,} of the {len(pack.infos):,} official cases"
    if unmatched := lists.unmatched(pack.infos):
        remedy = "Correct or remove such entries, unless they are meant for another suite."
        return Finding("lists", "note", "\n".join([detail, *unmatched]), remedy)
    return Finding("lists", "ok", detail)


def _on_slot(slot: Slot, pack: Pack, policy: Policy, cases: Mapping[str, str]) -> Iterator[Finding]:
    step, fault = "canaries", None
    try:
        slot.ready()
    except BrokenBackend as error:
        fault = error
    if fault and not slot.environment:
        yield _broken("start", fault)
        return
    yield Finding("start", "ok", "the adapter is ready")
    yield _versions(slot.backend, slot.environment)
    try:
        if fault:
            raise fault
        canaries = {name: _attempt(slot, case) for name, case in CANARIES.items()}
        yield from _judged(step, slot.backend, canaries)
        working = [_both_ways(CANARIES[name]) for name, each in canaries.items() if _is_right(each)]
        step, results = "cases", {}
        for position, info in enumerate(pack.infos):
            if info.name in cases:
                case = policy.adjust(info, pack.case(position))
                skipped = policy.skip_reason(info, case)
                result = Result(Outcome.SKIPPED, skipped) if skipped else _attempt(slot, case, info)
                results[f"{info.name} ({cases[info.name]})"] = result
                working += [case] if _is_right(result) else []
        yield from _judged(step, slot.backend, results)
        yield from _idle(slot, [*canaries.values(), *results.values()])
        step = "repeat"
        yield _repeat(slot, working[0]) if working else Finding(step, "problem", *remedies.NOTHING_ANSWERED)
        step = "refusal"
        yield _refusal(slot)
    except BrokenBackend as error:
        yield _broken(step, error)


def _attempt(slot: Slot, case: Case, info: CaseInfo | None = None) -> Result:
    """As in a run, a provider is not blamed for the CPU's fault."""
    attempt = functools.partial(slot.attempt, case, info)
    return fairly_blamed(slot.backend, attempt(), attempt)


def _is_right(result: Result) -> bool:
    return as_delivered(result).outcome in ANSWERED


def _idle(slot: Slot, results: Sequence[Result]) -> Iterator[Finding]:
    """Right answers show nothing if another provider gave them all."""
    if any(each.outcome is Outcome.FALLBACK for each in results):
        tried = [each for each in results if each.outcome is not Outcome.SKIPPED]
        if detail := idleness.took_nothing(slot.environment.get("provider", slot.backend.name), tried):
            yield Finding("cases", "problem", detail, idleness.ADVICE)


def _versions(backend: Backend, environment: Mapping[str, str]) -> Finding:
    others = {*_NOT_OF_THE_RUNTIME, *describe_host()}
    own = {name: value for name, value in environment.items() if name not in others}
    detail = ", ".join(f"{name} {value}" for name, value in own.items()) or "none is recorded"
    remedy = remedies.for_versions(backend.adapter, own)
    return Finding("versions", "note" if remedy else "ok", detail, remedy)


def _judged(step: str, backend: Backend, results: Mapping[str, Result]) -> Iterator[Finding]:
    """A line for all that went well, and one for each failure."""
    harmless: dict[Outcome, list[str]] = {}
    for name, result in results.items():
        if result.outcome not in FAILURES:
            harmless.setdefault(result.outcome, []).append(name)
    for outcome, names in harmless.items():
        yield Finding(step, "ok", f"{outcome}: {', '.join(names)}")
    for name, result in results.items():
        if result.outcome in FAILURES:
            yield _failed(step, name, result, remedies.for_failure(backend.adapter, result))


def _failed(step: str, name: str, result: Result, remedy: str) -> Finding:
    detail = f"{name}: {result.outcome}\n{result.message}".strip()
    return Finding(step, "problem", detail, remedy, result.evidence.log)


def _both_ways(canary: Case) -> Case:
    """With a second data set, which shows an answer that is left over. Each element is computed alone."""

    def flipped(values: Mapping[str, Value]) -> dict[str, Value]:
        return {name: from_numpy(to_numpy(value)[..., ::-1]) for name, value in values.items()}

    [data] = canary.data_sets
    return dataclasses.replace(canary, data_sets=(data, DataSet(flipped(data.inputs), flipped(data.outputs))))


def _repeat(slot: Slot, case: Case) -> Finding:
    case = dataclasses.replace(case, data_sets=(*case.data_sets, case.data_sets[0]))
    result, calls = slot.attempt(case), f"{plural(len(case.data_sets), 'call')} of one loaded model"
    if result.outcome in ANSWERED:
        return Finding("repeat", "ok", f"{calls} are right")
    return _failed("repeat", calls, result, remedies.FOR_REPEAT)


def _refusal(slot: Slot) -> Finding:
    canary, name = CANARIES["Identity"], "an operator that nobody has"
    model = one_node_model("NoSuchOperator", ["canary_0"], "canary_out", (1, 1, 2, 2), "org.example")
    result = slot.attempt(dataclasses.replace(canary, model=model))
    if result.outcome in (Outcome.UNSUPPORTED, Outcome.SKIPPED):
        return Finding("refusal", "ok", f"{name} is {result.outcome}")
    return _failed("refusal", name, result, remedies.for_refusal(slot.backend.adapter, result))
