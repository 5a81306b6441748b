"""`opverdict bench`."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from opverdict.core.errors import BrokenBackend, OpverdictError
from opverdict.core.result import SOUND, Outcome, is_counted
from opverdict.core.text import plural
from opverdict_app.cli import run_options as flag
from opverdict_app.cli import trigger_options as check_flag
from opverdict_app.cli.conventions import EXIT_FAILURES, EXIT_NOT_DONE, STDOUT, JsonFile, write_json
from opverdict_app.cli.terminal import announce, bold, one_line, pack_bar, show, some_of, table

if TYPE_CHECKING:
    from opverdict.backends.definition import Backend
    from opverdict.runner.interleaved import CaseComparison
    from opverdict.runner.slot import Slot
    from opverdict_app.runs.planning import RunPlan

_VERDICTS = ("slower", "faster", "same", "inconclusive")
_SIDES = ("base", "head")
_UNTIMED_SHOWN = 10  # without -v

Suite = Annotated[str, typer.Argument(metavar="[SUITE]", help="A suite's name, or a path.")]
Sides = Annotated[
    list[str] | None,
    flag.option("-e", "--backend", metavar="BACKEND", help="NAME or NAME@VERSION; the base, then the head."),
]
BasePackages = Annotated[
    list[str] | None, flag.option("--base-package", metavar="REQUIREMENT", help="As --package, for the base.")
]
BaseWheels = Annotated[
    list[Path] | None,
    flag.option(
        "--base-wheel", metavar="FILE", exists=True, dir_okay=False, help="As --wheel, for the base."
    ),
]
EveryCase = Annotated[bool, flag.option("-v", "--verbose", help="Print every case.")]


def bench(
    suite: Suite = "timing",
    backends: Sides = None,
    packages: check_flag.Packages = None,
    wheels: check_flag.Wheels = None,
    base_packages: BasePackages = None,
    base_wheels: BaseWheels = None,
    names: flag.Names = None,
    patterns: flag.Patterns = None,
    operators: flag.Operators = None,
    dtypes: flag.Dtypes = None,
    timeout: flag.Timeout = None,
    compile_timeout: flag.CompileTimeout = None,
    verbose: EveryCase = False,
    json_file: JsonFile = None,
) -> None:
    """Time two backends in turns, and say which cases got slower.

    Exits with 1 if a case is slower on the second or has stopped passing there, with 2 if the job could not
    be done, and otherwise with 0.
    """
    from opverdict.backends.catalog import find_backend
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.own_build import with_own_build
    from opverdict_app.runs.planning import plan_runs
    from opverdict_app.runs.rules.selection import Selection

    if not backends or len(backends) != len(_SIDES):
        raise OpverdictError("name two backends: -e BASE -e HEAD")
    settings = Settings.from_environment()
    config = load_config(settings)
    overrides = flag.deadlines(timeout, compile_timeout)
    chosen = [find_backend(name, config.backends).for_run(overrides) for name in backends]
    for side, (its_packages, its_wheels) in enumerate([(base_packages, base_wheels), (packages, wheels)]):
        if its_packages or its_wheels:
            [chosen[side]] = with_own_build(
                settings.home, [chosen[side]], its_packages or [], its_wheels or []
            )
    selection = Selection(*(tuple(values or ()) for values in (names, patterns, operators, dtypes)))
    problems: list[str] = []
    with pack_bar() as bar:
        [work] = plan_runs(
            settings.home, config, [suite], selection, announce, problems=problems, on_progress=bar
        )
    report, status = compare_speed(settings.home, chosen, work, problems, verbose, json_file == STDOUT)
    write_json(json_file, report)
    raise typer.Exit(status)


def compare_speed(
    home: Path,
    backends: Sequence["Backend"],
    work: "RunPlan",
    problems: Sequence[str],
    verbose: bool,
    to_stderr: bool,
) -> tuple[dict[str, Any], int]:
    """Times the base and the head, and prints the outcome. Returns the report and the exit status."""
    report = _measure(home, backends, work)
    if not any(report[name] for name in (*_VERDICTS, "stopped_passing")):
        problems = [*problems, "no case passed on both backends, so none was timed"]
    show(_lines(report, verbose), to_stderr=to_stderr)
    for problem in problems:
        announce(f"error: {problem}")
    is_worse = report["stopped_passing"] or any(not entry["disputed"] for entry in report["slower"])
    return {**report, "problems": problems}, EXIT_NOT_DONE if problems else EXIT_FAILURES if is_worse else 0


def _measure(home: Path, backends: Sequence["Backend"], work: "RunPlan") -> dict[str, Any]:
    from opverdict.runner.host_locks import exclusive_use
    from opverdict.runner.integrity import vouched
    from opverdict.runner.interleaved import compare_interleaved

    def on_round(number: int, cases: int) -> None:
        announce(f"Round {number}: {plural(cases, 'case')}")

    with ExitStack() as stack:
        base, head = (stack.enter_context(closing(proved_slot(home, backend))) for backend in backends)
        stack.enter_context(exclusive_use(home, head.backend, other=base.backend))
        comparisons = compare_interleaved(base, head, work.pack, work.positions, on_round=on_round)
        vouched({at: each.head for at, each in comparisons.items()}, work.pack, [base, head], time.time())
    sides = {
        side: {"backend": slot.backend.name, "environment": slot.environment}
        for side, slot in zip(_SIDES, (base, head), strict=True)
    }
    return {"suite": work.suite, **sides, **_sorted_cases(work, comparisons)}


def proved_slot(home: Path, backend: "Backend") -> "Slot":
    """On the backend's first device, if it has several."""
    from opverdict.backends.environments import Environments
    from opverdict.process.child import never
    from opverdict.runner.pool import Pool

    with closing(Pool(backend, Environments(home), 1)) as pool:
        try:
            if pool.needs_installing:
                announce(f"Installing {backend.name}")
            slot = pool.slots(never)[0]
            slot.ready()
        except BrokenBackend as error:
            raise OpverdictError(f"{backend.name} is broken: {error}") from error
    return slot


def _sorted_cases(
    work: "RunPlan", comparisons: Mapping[int, "CaseComparison"]
) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {
        name: [] for name in (*_VERDICTS, "not_timed", "stopped_passing")
    }
    for position, comparison in comparisons.items():
        info = work.pack.infos[position]
        entry: dict[str, Any] = {
            "case": info.name,
            "operators": list(info.implicated),
            "disputed": info.disputed,
        }
        if comparison.ratio is None:
            for side, result in zip(_SIDES, comparison.results, strict=True):
                entry[side] = {"outcome": result.outcome, "message": result.message}
            found["not_timed"].append(entry)
            base, head = (result.outcome for result in comparison.results)
            if base in SOUND and head not in SOUND and is_counted(info, head):
                found["stopped_passing"].append(entry)
        else:
            entry |= comparison.ratio._asdict()
            entry["round_ratios"] = [round(math.exp(each.log_ratio), 4) for each in comparison.rounds]
            found[entry.pop("verdict")].append(entry)
    for verdict in _VERDICTS:
        found[verdict].sort(key=lambda entry: entry["ratio"], reverse=verdict != "faster")
    return found


def _lines(report: Mapping[str, Any], verbose: bool) -> Iterator[str]:
    from opverdict.core.ratios import INTERLEAVED

    header = ("case", "operators", "base ms", "head ms", "ratio", "interval", "rounds")
    for verdict in _VERDICTS:
        if report[verdict] and (verbose or verdict != "same"):
            yield bold(verdict.capitalize())
            yield from (f"  {line}" for line in table(header, map(_cells, report[verdict])))
    if stopped := report["stopped_passing"]:
        yield bold("Stopped passing")
        yield from (one_line(f"{entry['case']}: {_why_untimed(entry)}", 2) for entry in stopped)
    if untimed := [entry for entry in report["not_timed"] if entry not in stopped]:
        yield bold("Not timed")
        for entry in untimed if verbose else untimed[:_UNTIMED_SHOWN]:
            yield one_line(f"{entry['case']}: {_why_untimed(entry)}", 2)
        if not verbose and len(untimed) > _UNTIMED_SHOWN:
            yield f"  and {len(untimed) - _UNTIMED_SHOWN:,} more; -v lists them"
    counts = ", ".join(
        f"{len(report[name]):,} {name.replace('_', ' ')}" for name in (*_VERDICTS, "not_timed")
    )
    yield one_line(f"{report['head']['backend']} against {report['base']['backend']}: {counts}")
    counted = (entry for entry in report["slower"] if not entry["disputed"])
    if slowed := Counter(operator for entry in counted for operator in entry["operators"]):
        yield one_line("Slower: " + ", ".join(f"{name} ({count})" for name, count in slowed.most_common()))
    if stopped:
        yield one_line(f"Stopped passing: {some_of([entry['case'] for entry in stopped], 5)}")
    if report["inconclusive"]:
        yield f"Inconclusive: too noisy here, or too near a change of {INTERLEAVED.factor - 1:.0%}, to tell."


def _why_untimed(entry: Mapping[str, Any]) -> str:
    """Names every side that failed, or an old failure would read as the head's doing."""
    failed = [side for side in _SIDES if entry[side]["outcome"] not in SOUND]
    failed = failed or [side for side in _SIDES if entry[side]["outcome"] == Outcome.ACCEPTABLE]  # a refusal
    outcomes = ", ".join(f"{entry[side]['outcome']} on the {side}" for side in failed)
    return f"{outcomes}. {entry[failed[-1]]['message']}"


def _cells(entry: Mapping[str, Any]) -> Sequence[object]:
    from opverdict_app.timing.rules.comparison import times

    taken = (f"{entry[key]:,.3f}" for key in ("base_ms", "head_ms"))
    ratio, low, high = (times(entry[key]) for key in ("ratio", "low", "high"))
    name = f"{entry['case']} (disputed, not counted)" if entry["disputed"] else entry["case"]
    return name, ", ".join(entry["operators"]), *taken, ratio, f"{low} to {high}", entry["rounds"]
