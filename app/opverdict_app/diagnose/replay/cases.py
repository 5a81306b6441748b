"""Which of a check's cases are replayed."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from opverdict.core.errors import OpverdictError
from opverdict.suites.pack import Pack
from opverdict_app.diagnose.replay.documents import FetchedCheck, FetchedRun, ListedCase
from opverdict_app.runs.planning import RunPlan, refuse_unknown_names
from opverdict_app.runs.rules.selection import Selection


@dataclass(frozen=True)
class Part:
    """Cases of one of the check's runs. They are run, or timed against one base."""

    run: FetchedRun
    work: RunPlan
    findings: dict[str, ListedCase]  # by case; one that was selected by name may have none
    slowdown: ListedCase | None = None  # any of them, for its base


def wanted_findings(check: FetchedCheck, fields: Sequence[str]) -> list[ListedCase]:
    """By default what failed the check, and its slowdowns only if nothing else did: timing takes long."""
    choices = f"--findings {' or '.join(check.findings)}, or " if check.findings else ""
    if absent := [name for name in fields if name not in check.findings]:
        raise OpverdictError(f"check {check.id} has no {absent[0]}; choose cases with {choices}-n or -k")
    failures = ["regressions", *(["new_failures"] if check.fail_on_new else [])]
    for names in (fields, failures, ["slowdowns"]):
        if found := [each for name in names for each in check.findings.get(name, ())]:
            return found
    state = "has no failing case" if check.conclusion else "has not concluded"
    raise OpverdictError(f"check {check.id} {state}; choose cases with {choices}-n or -k")


def choose_parts(
    check: FetchedCheck,
    fields: Sequence[str],
    selection: Selection,
    backends: Collection[str],
    fetch: Callable[[FetchedRun], Pack],
    problems: list[str],
) -> list[Part]:
    """A selection alone reaches every case of the check's suites. With `fields`, it narrows those lists."""
    known = list(dict.fromkeys(run.backend for run in check.runs))
    if unknown := [name for name in backends if name not in known]:
        raise OpverdictError(
            f"check {check.id} has no run on {unknown[0]!r}; it has {', '.join(known) or 'none'}"
        )
    is_free = bool(selection.to_json()) and not fields
    if is_free:
        findings = [each for items in check.findings.values() for each in items if each.ratio is None]
    else:
        findings = wanted_findings(check, fields)
    unplaced = {
        (each.backend, each.suite, each.case)
        for each in findings
        if not selection.to_json() and (not backends or each.backend in backends)
    }
    parts: list[Part] = []
    names: list[str] = []
    for run in check.runs:
        own = [each for each in findings if (each.backend, each.suite) == (run.backend, run.suite)]
        if (own or is_free) and (not backends or run.backend in backends):
            pack = fetch(run)
            names += [info.name for info in pack.infos]
            unplaced -= {(run.backend, run.suite, info.name) for info in pack.infos}
            parts += _parts_of(run, pack, selection.positions(pack.infos), own, is_free)
    refuse_unknown_names(selection, names)
    problems += [
        f"check {check.id} did not run {case} of {suite} on {on}" for on, suite, case in sorted(unplaced)
    ]
    if not parts:
        raise OpverdictError("\n".join([*problems, "no case is selected"]))
    return parts


def _parts_of(
    run: FetchedRun, pack: Pack, selected: Sequence[int], findings: Sequence[ListedCase], is_free: bool
) -> Iterator[Part]:
    by_base: dict[str | None, dict[str, ListedCase]] = {None: {}}
    for each in findings:
        base = None if each.ratio is None else each.base_build.model_dump_json()
        by_base.setdefault(base, {}).setdefault(each.case, each)
    for base, listed in by_base.items():
        if positions := [at for at in selected if is_free or pack.infos[at].name in listed]:
            narrowing = Selection(tuple(pack.infos[at].name for at in positions)).to_json()
            slowdown = next(iter(listed.values())) if base else None
            yield Part(run, RunPlan(run.suite, pack, positions, narrowing), listed, slowdown)
