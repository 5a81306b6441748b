"""`opverdict run`."""

import dataclasses
import gc
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from opverdict.core.errors import NO_VERDICTS, Damaged, OpverdictError
from opverdict.core.result import Outcome
from opverdict.core.text import plural
from opverdict_app.cli import run_options as flag
from opverdict_app.cli import trigger_options as check_flag
from opverdict_app.cli.conventions import (
    EXIT_FAILURES,
    EXIT_NOT_DONE,
    STDOUT,
    JsonFile,
    open_store,
    write_json,
    write_output,
)
from opverdict_app.cli.expect import expectations_for_run
from opverdict_app.cli.terminal import announce, one_line, pack_bar, show, some_of
from opverdict_app.runs.rules.grades import is_failure

if TYPE_CHECKING:
    from opverdict.backends.definition import Backend, ListFile
    from opverdict.runner.pool import Pool
    from opverdict_app.base.config import Config
    from opverdict_app.base.settings import Settings
    from opverdict_app.checks.rules.findings import Findings
    from opverdict_app.cli.baseline import StoredBaseline
    from opverdict_app.cli.submit import Submitter
    from opverdict_app.expectations.rules import ExpectationReport
    from opverdict_app.expectations.service import Expectations
    from opverdict_app.gate.local import LocalAttempter
    from opverdict_app.runs.planning import RunPlan
    from opverdict_app.runs.reports import Report

_UNMATCHED_SHOWN = 10  # entries of a backend's lists, without -v


def run(
    suites: flag.Suites = None,
    backends: flag.Backends = None,
    packages: check_flag.Packages = None,
    wheels: check_flag.Wheels = None,
    names: flag.Names = None,
    patterns: flag.Patterns = None,
    operators: flag.Operators = None,
    dtypes: flag.Dtypes = None,
    included: flag.IncludeLists = None,
    skipped: flag.SkipLists = None,
    at_least: flag.AtLeast = 0,
    jobs: flag.Jobs = None,
    concurrency: flag.Concurrency = None,
    threads: flag.Threads = None,
    repeats: flag.Repeats = None,
    timeout: flag.Timeout = None,
    compile_timeout: flag.CompileTimeout = None,
    memory_mb: flag.MemoryMb = None,
    rtol: flag.Rtol = None,
    atol: flag.Atol = None,
    constants: flag.Constants = None,
    optimization: flag.Optimization = None,
    no_arena: flag.NoArena = False,
    no_memory_pattern: flag.NoMemoryPattern = False,
    parallel: flag.Parallel = False,
    denormals_as_zero: flag.DenormalsAsZero = False,
    device_id: flag.DeviceId = None,
    session_config: flag.SessionConfig = None,
    provider_options: flag.ProviderOptions = None,
    is_timed: flag.Time = False,
    verbose: flag.Verbose = False,
    json_file: JsonFile = None,
    junit_file: flag.JunitFile = None,
    expectations_file: flag.ExpectationsFile = None,
    no_expectations: flag.NoExpectations = False,
    strict: flag.Strict = False,
    baseline_name: flag.Baseline = None,
    submit: flag.Submit = False,
    project: check_flag.Project = None,
    commit: check_flag.Commit = None,
    branch: check_flag.Branch = None,
    parents: check_flag.Parents = None,
    pull_request: check_flag.PullRequest = None,
    merge_base: check_flag.MergeBase = None,
    target: check_flag.Target = None,
    wait: check_flag.Wait = False,
    wait_limit: check_flag.WaitLimit = None,
) -> None:
    """Run suites on backends, and store the verdicts.

    Exits with 0 if no case is wrong, errs, crashes or times out unexpectedly, with 1 if some do, and with 2
    if the job could not be done. With --strict, inexact is a failure too. With --baseline, only a
    regression makes it 1. With --submit --wait, exits with the check's conclusion instead.
    """
    from opverdict.backends.definition import ListFile
    from opverdict.backends.environments import Environments
    from opverdict.runner.pool import Pool
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.runs.planning import plan_runs
    from opverdict_app.runs.rules.selection import Selection

    for_all = _given(
        concurrency=concurrency,
        threads=threads,
        repeats=repeats,
        timeout=timeout,
        compile_timeout=compile_timeout,
        memory_mb=memory_mb,
        tolerance=flag.tolerance(rtol, atol),
        constants=constants,
    )
    for_onnxruntime = _given(
        optimization=optimization,
        arena=False if no_arena else None,
        memory_pattern=False if no_memory_pattern else None,
        parallel=parallel or None,
        denormals_as_zero=denormals_as_zero or None,
        device_id=device_id,
        session_config=flag.entries(session_config, "-C"),
        provider_options=flag.entries(provider_options, "-i"),
    )
    subject = _given(
        project=project,
        commit=commit,
        branch=branch,
        parents=parents,
        pull_request=pull_request,
        merge_base=merge_base,
        target=target,
    )
    if not submit and (subject or wait or wait_limit):
        raise OpverdictError("--wait and the options that describe a commit need --submit")
    if submit and (packages or wheels):
        raise OpverdictError("to have the service check a build, give it to `opverdict trigger`")
    if submit and baseline_name:
        raise OpverdictError("give --baseline or --submit, not both: the service has its own baselines")
    settings = Settings.from_environment()
    config = load_config(settings)
    expectations = expectations_for_run(expectations_file, no_expectations, settings.home, config)
    submitter = _submitter(subject, expectations) if submit else None
    baseline = _baseline(baseline_name, settings) if baseline_name else None
    chosen = _choose_backends(backends or ["cpu"], config, for_all, for_onnxruntime)
    if packages or wheels:
        from opverdict_app.cli.own_build import with_own_build

        chosen = with_own_build(settings.home, chosen, packages or [], wheels or [])
    selection = Selection(*(tuple(values or ()) for values in (names, patterns, operators, dtypes)))
    # They join the backends' lists. As a selection, each edit of one would cost the run its baseline.
    lists = (
        *(ListFile(str(path), action="include") for path in included or ()),
        *(ListFile(str(path), action="skip") for path in skipped or ()),
    )
    chosen = [dataclasses.replace(each, lists=(*each.lists, *lists)) for each in chosen]
    problems: list[str] = []
    with pack_bar() as bar:
        workloads = plan_runs(
            settings.home,
            config,
            suites or ["onnx"],
            selection,
            announce,
            problems=problems,
            on_progress=bar,
            is_timed=is_timed,
        )
    _require_cases(workloads, chosen[0], lists, at_least)
    if submitter:
        submitter.prepare([backend.name for backend in chosen], workloads)
    if baseline:
        baseline.require([backend.name for backend in chosen], workloads)
    most = max(len(work.positions) for work in workloads)
    environments = Environments(settings.home)
    chosen = [
        dataclasses.replace(each, verbose=verbose, is_checked=bool(submit or baseline)) for each in chosen
    ]
    flag.note_ignored_jobs(chosen, jobs)
    pools = [Pool(backend, environments, jobs, most=most) for backend in chosen]
    unmatched = _unmatched_entries(pools, workloads)

    to_stderr = STDOUT in (json_file, junit_file)
    reports, standings = _execute(settings, pools, workloads, verbose, to_stderr, expectations, submitter)
    _closing_words(reports, unmatched, problems, verbose)
    remarks: dict[str, Any] = {"problems": problems, "unmatched": unmatched}
    failing = [_fails(report, standings.get(report.run.id), strict) for report in reports]
    status = EXIT_FAILURES if any(failing) else 0
    if strict and not baseline:
        show(_strict_lines(reports, standings), to_stderr=to_stderr)
    findings: dict[int, Findings] = {}  # by run
    try:
        for number, attempter, positions in (
            _finished(reports, chosen, workloads, settings) if submit or baseline else ()
        ):
            report = reports[number]
            if submitter:
                reports[number] = submitter.with_attempts(
                    attempter, report, positions, standings.get(report.run.id)
                )
            elif baseline:
                reports[number], findings[report.run.id] = baseline.compare(
                    attempter, report, positions, expectations, strict
                )
        if baseline:
            status = _conclude(reports, findings, standings if strict else {}, to_stderr)
        if submitter:
            remarks["check"], verdict = submitter.send(
                open_store(settings), reports, workloads, wait, wait_limit, to_stderr
            )
            status = verdict if wait or wait_limit else status
    except Damaged as error:  # found by the further attempts, so the run's own failures are in doubt
        from opverdict_app.runs.lifecycle import void_run
        from opverdict_app.runs.reports import load_report

        with open_store(settings).write() as connection:
            void_run(connection, report.run.id, f"{NO_VERDICTS}: {error}")
            reports[number] = load_report(connection, report.run.id)
        raise
    finally:
        _write_reports(reports, remarks, json_file, junit_file, standings, strict, findings)
    is_done = not problems and all(report.is_finished for report in reports)
    raise typer.Exit(status if is_done else EXIT_NOT_DONE)


def _require_cases(
    workloads: Sequence["RunPlan"], backend: "Backend", given: tuple["ListFile", ...], at_least: int
) -> None:
    """What the command line's own lists skip does not count."""
    from opverdict.lists.loading import load_lists

    lists = load_lists(dataclasses.replace(backend, lists=given))
    count = sum(not lists.skip_reason(work.pack.infos[at]) for work in workloads for at in work.positions)
    if not count:
        raise OpverdictError("no case is selected")
    if count < at_least:
        raise OpverdictError(f"found {plural(count, 'case')}, and -m asks for at least {at_least:,}")


def _fails(report: "Report", standing: "ExpectationReport | None", strict: bool) -> bool:
    if standing:
        return standing.fails(strict)
    return any(is_failure(case, result.outcome, strict) for case, result in report.verdicts)


def _strict_lines(reports: Sequence["Report"], standings: Mapping[int, "ExpectationReport"]) -> Iterator[str]:
    """The summary does not call them failures."""
    for report in reports:
        counted = (each for each in report.verdicts if is_failure(each.case, each.result.outcome, True))
        names = [case.name for case, result in counted if result.outcome is Outcome.INEXACT]
        if names := standings[report.run.id].inexact if report.run.id in standings else names:
            count = plural(len(names), "inexact case")
            yield one_line(f"With --strict, run {report.run.id} fails on {count}: {some_of(names, 3)}")


def _submitter(subject: Mapping[str, Any], expectations: "Expectations | None") -> "Submitter":
    from opverdict.fleet.ci import describe_commit
    from opverdict_app.cli.remote import Remote
    from opverdict_app.cli.submit import Submitter

    return Submitter(Remote.from_environment(), describe_commit(**subject), expectations)


def _baseline(name: str, settings: "Settings") -> "StoredBaseline":
    from opverdict_app.cli.baseline import StoredBaseline

    return StoredBaseline.load(name, settings)


def _finished(
    reports: Sequence["Report"],
    backends: Sequence["Backend"],
    workloads: Sequence["RunPlan"],
    settings: "Settings",
) -> Iterator[tuple[int, "LocalAttempter", Sequence[int]]]:
    """Each finished report's index, the means to try its cases again, and their positions in the pack."""
    from opverdict.backends.environments import Environments
    from opverdict.runner.pool import Pool
    from opverdict_app.gate.local import LocalAttempter

    for number, (backend, work) in enumerate(itertools.product(backends, workloads)):
        if reports[number].is_finished:
            pool = Pool(backend, Environments(settings.home), 1)
            yield number, LocalAttempter(settings.home, pool, work.pack), sorted(work.positions)


def _conclude(
    reports: Sequence["Report"],
    findings: Mapping[int, "Findings"],
    strictly: Mapping[int, "ExpectationReport"],
    to_stderr: bool,
) -> int:
    from opverdict_app.cli.baseline import finding_lines

    for report in reports:
        if report.run.id in findings:
            show(finding_lines(report, findings[report.run.id]), to_stderr=to_stderr)
    is_outdated = any(standing.is_outdated for standing in strictly.values())
    return EXIT_FAILURES if is_outdated or any(each.failures for each in findings.values()) else 0


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _choose_backends(
    names: Iterable[str], config: "Config", for_all: Mapping[str, Any], for_onnxruntime: Mapping[str, Any]
) -> list["Backend"]:
    from opverdict.backends.catalog import find_backend

    chosen = {backend.name: backend for backend in (find_backend(name, config.backends) for name in names)}
    if for_onnxruntime and all(backend.adapter != "onnxruntime" for backend in chosen.values()):
        raise OpverdictError(f"only an onnxruntime backend can take {', '.join(for_onnxruntime)}")
    return [
        backend.for_run({**for_all, **(for_onnxruntime if backend.adapter == "onnxruntime" else {})})
        for backend in chosen.values()
    ]


def _unmatched_entries(pools: Sequence["Pool"], workloads: Sequence["RunPlan"]) -> dict[str, list[str]]:
    """By backend. Whole suites count, so that -n does not make the rest of a list look stale."""
    infos = [info for work in workloads for info in work.pack.infos]
    return {pool.backend.name: found for pool in pools if (found := pool.policy.lists.unmatched(infos))}


def _execute(
    settings: "Settings",
    pools: Sequence["Pool"],
    workloads: Sequence["RunPlan"],
    verbose: bool,
    to_stderr: bool,
    expectations: "Expectations | None",
    submitter: "Submitter | None",
) -> tuple[list["Report"], dict[int, "ExpectationReport"]]:
    try:
        pools[0].warm_up()  # the runtime is imported there while SQLAlchemy is imported here
        gc.freeze()  # before and after, so that no collection walks the modules in vain

        from opverdict_app.cli.progress import TerminalWatcher
        from opverdict_app.runs.local import LocalRunner

        gc.freeze()
        database = open_store(settings)
        with TerminalWatcher(
            database, to_stderr=to_stderr, detail="cases" if verbose else "causes", expectations=expectations
        ) as watcher:
            origin = submitter.commit if submitter else None
            LocalRunner(database, settings.home, watcher, origin=origin).run(pools, workloads)
    finally:
        pools[0].close()
    return watcher.reports, watcher.standings


def _closing_words(
    reports: Sequence["Report"], unmatched: Mapping[str, list[str]], problems: Sequence[str], verbose: bool
) -> None:
    for backend, entries in unmatched.items():
        shown = entries if verbose else entries[:_UNMATCHED_SHOWN]
        rest = [f"and {len(entries) - len(shown):,} more; -v lists them"] if len(shown) < len(entries) else []
        announce("\n  ".join([f"Entries in the lists of {backend} that match no case:", *shown, *rest]))
    if (
        len(reports) == 2
        and reports[0].run.suite == reports[1].run.suite
        and all(r.is_finished for r in reports)
    ):
        announce(f"To compare them: opverdict diff {reports[0].run.id} {reports[1].run.id}")
    for problem in problems:
        announce(f"error: {problem}")


def _write_reports(
    reports: Sequence["Report"],
    remarks: Mapping[str, Any],
    json_file: Path | None,
    junit_file: Path | None,
    standings: Mapping[int, "ExpectationReport"],
    strict: bool,
    findings: Mapping[int, "Findings"],
) -> None:
    if json_file:
        documents = {report.run.id: report.to_json() for report in reports}
        for run_id, standing in standings.items():
            standing.annotate(documents[run_id])
        for run_id, found in findings.items():
            documents[run_id]["findings"] = found.model_dump(mode="json")
        write_json(json_file, {"runs": list(documents.values()), **remarks})
    if junit_file:
        from opverdict_app.cli.junit import junit_xml

        write_output(junit_file, junit_xml(reports, remarks["problems"], standings, strict))
