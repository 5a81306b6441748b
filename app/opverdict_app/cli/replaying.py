"""The steps of `opverdict replay`: fetch, say what will be installed, run, and compare with the check."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.core.errors import OpverdictError
from opverdict.core.result import Outcome, as_delivered, how_wrong
from opverdict.core.text import plural, printable
from opverdict.fleet.downloads import Downloads
from opverdict.fleet.http import ServiceError
from opverdict.fleet.requests import Build, checked
from opverdict.runner.pool import Pool
from opverdict_app.base.config import load_config
from opverdict_app.base.settings import Settings
from opverdict_app.cli.bench import compare_speed
from opverdict_app.cli.conventions import open_store
from opverdict_app.cli.own_build import with_own_build
from opverdict_app.cli.progress import TerminalWatcher
from opverdict_app.cli.remote import Remote
from opverdict_app.cli.terminal import announce, one_line, show, some_of
from opverdict_app.diagnose.replay.backends import StandIn, stand_in_for
from opverdict_app.diagnose.replay.cases import Part, choose_parts
from opverdict_app.diagnose.replay.documents import FetchedCheck, ListedCase, lists_of_cases
from opverdict_app.gate.local import LocalAttempter
from opverdict_app.gate.rules.rates import outcome_of
from opverdict_app.runs.local import LocalRunner
from opverdict_app.runs.reports import Report
from opverdict_app.runs.rules.environments import differing, pinned
from opverdict_app.runs.rules.grades import grade, is_failure
from opverdict_app.runs.rules.selection import Selection

_HEAD_OPTIONS, _BASE_OPTIONS = "--wheel or --package", "--base-wheel or --base-package"


class OwnBuild(NamedTuple):
    packages: Sequence[str]
    wheels: Sequence[Path]


class Step(NamedTuple):
    part: Part
    stand_in: StandIn
    sides: list[Backend]  # for a slowdown, the base comes first


class Replay:
    def __init__(self, check_id: int, verbose: bool, *, to_stderr: bool) -> None:
        self._verbose, self._to_stderr = verbose, to_stderr
        self._settings = Settings.from_environment()
        self._configured = load_config(self._settings).backends
        self._remote = remote = Remote.from_environment("read")
        self._downloads = Downloads(remote.client, f"/api/v1/checks/{check_id}", self._settings.home)
        document = remote.call("GET", f"/checks/{check_id}")
        fields = {**document, **remote.call("GET", f"/checks/{check_id}/backends")}
        self._check = checked(
            FetchedCheck, {**fields, "findings": lists_of_cases(document)}, "the service's answer: "
        )
        self._runs: list[Report] = []
        self._timings: list[dict[str, Any]] = []
        self.reproduced: list[dict[str, str]] = []
        self.problems: list[str] = []

    def choose(self, fields: Sequence[str], selection: Selection, backends: Sequence[str]) -> list[Part]:
        check, fetch = self._check, self._downloads.pack
        request = f", pull request {check.pull_request}" if check.pull_request else ""
        announce(f"Check {check.id} of {check.project} at {check.commit}{request}")
        parts = choose_parts(
            check, fields, selection, backends, lambda run: fetch(run.pack_digest), self.problems
        )
        if "slowdowns" in check.findings and not fields and not any(part.slowdown for part in parts):
            announce("It has slowdowns too; to time those, give --findings slowdowns")
        return parts

    def prepare(
        self,
        parts: Sequence[Part],
        named: str | None,
        overrides: Mapping[str, Any],
        head: OwnBuild | None,
        base: OwnBuild | None,
    ) -> list[Step]:
        """Installs nothing. A backend that cannot be had is a problem, and the others go on."""
        if base and not any(part.slowdown for part in parts):
            raise OpverdictError(f"{_BASE_OPTIONS} is for slowdowns, and none is selected")
        steps = []
        for part in parts:
            try:
                stand_in = stand_in_for(self._check, part.run, self._configured, named, overrides)
                steps.append(Step(part, stand_in, self._sides(part, stand_in, head, base)))
            except OpverdictError as error:
                self._note_problem(str(error))
            else:
                show(_plan_lines(steps[-1]), to_stderr=True)
        return steps

    def execute(self, steps: Sequence[Step]) -> None:
        tried = 0
        for step in steps:
            try:
                tried += self._time(step) if step.part.slowdown else self._run(step)
            except OpverdictError as error:
                self._note_problem(f"{error}\n{_advice(step)}")
        if tried:
            failing = some_of(list(dict.fromkeys(each["case"] for each in self.reproduced)), 5)
            counts = f"Reproduced {len(self.reproduced):,} of {plural(tried, 'case')}"
            show([one_line(f"{counts}: {failing}" if failing else counts)], to_stderr=self._to_stderr)

    def to_json(self) -> dict[str, Any]:
        return {
            "check": self._check.id,
            "reproduced": self.reproduced,
            "runs": [report.to_json() for report in self._runs],
            "timings": self._timings,
            "problems": self.problems,
        }

    def _sides(
        self, part: Part, stand_in: StandIn, head: OwnBuild | None, base: OwnBuild | None
    ) -> list[Backend]:
        environment = part.run.environment
        head = head or self._fetch(self._check.build, environment, _HEAD_OPTIONS)
        sides = [self._built(stand_in, head, environment, _HEAD_OPTIONS)]
        if part.slowdown:
            environment = self._environment_of(part.slowdown.base_run)
            base = base or self._fetch(part.slowdown.base_build, environment, _BASE_OPTIONS)
            if not any((*base, *head)):
                raise OpverdictError(
                    f"the checks named no builds, so there are no two to time; give {_BASE_OPTIONS}, and "
                    f"{_HEAD_OPTIONS}"
                )
            sides.insert(0, self._built(stand_in, base, environment, _BASE_OPTIONS))
        return sides

    def _fetch(self, build: Build, environment: Mapping[str, str], options: str) -> OwnBuild:
        try:
            wheels = [self._downloads.wheel(digest) for digest in build.wheels]
        except ServiceError as error:
            raise OpverdictError(f"cannot fetch the build: {error}; give one with {options}") from error
        # A run knows a runtime by its module's name, which has underscores where its package's has dashes.
        releases = {str(canonicalize_name(name)): version for name, version in environment.items()}
        return OwnBuild(pinned(build.model_dump(), releases)["packages"], wheels)

    def _built(
        self, stand_in: StandIn, build: OwnBuild, environment: Mapping[str, str], options: str
    ) -> Backend:
        if not any(build):
            return stand_in.without_build(environment, options)
        [backend] = with_own_build(self._settings.home, [stand_in.backend], *build)
        given = [
            *(Requirement(each).name for each in build.packages),
            *(w.name.split("-")[0] for w in build.wheels),
        ]
        stand_in.require_private_packages(list(map(canonicalize_name, given)), options)
        return backend

    def _environment_of(self, run_id: int | None) -> dict[str, str]:
        try:
            return dict(self._remote.call("GET", f"/runs/{run_id}").get("environment", {})) if run_id else {}
        except ServiceError:  # it has been pruned
            return {}

    def _run(self, step: Step) -> int:
        part, [backend], home = step.part, step.sides, self._settings.home
        backend = backend.overridden({"is_checked": True})
        pool = Pool(backend, Environments(home), most=len(part.work.positions))
        database = open_store(self._settings)
        with TerminalWatcher(
            database, to_stderr=self._to_stderr, detail="cases" if self._verbose else "causes"
        ) as watcher:
            LocalRunner(database, home, watcher).run([pool], [part.work])
        [report] = watcher.reports
        self._runs.append(report)
        if not report.is_finished:
            raise OpverdictError(f"{backend.name} gave no verdicts here")
        _announce_differences(part.run.environment, report.run.environment)
        fetched, untold = step.stand_in.fetched, []
        attempter = LocalAttempter(home, Pool(backend, Environments(home), 1), part.work.pack)
        for at, (case, result) in zip(sorted(part.work.positions), report.verdicts, strict=True):
            finding = part.findings.get(case.name)
            result = as_delivered(result) if finding else result
            if finding and (finding.rate or finding.ran_after) and not finding.recurs_as(result.outcome):
                result = result._replace(outcome=_worst_attempt(attempter, at, finding) or result.outcome)
            was_skipped = finding is not None and finding.head is Outcome.SKIPPED
            if result.outcome is Outcome.SKIPPED and finding and not was_skipped:
                untold.append(f"{case.name} is skipped here: {result.message}")
            elif (
                finding.recurs_as(result.outcome, how_wrong(result))
                if finding
                else is_failure(case, result.outcome)
            ):
                self._note_recurrence(part, case.name, result.outcome)
            elif was_skipped and fetched and fetched.has_lists:
                untold.append(f"{case.name} was skipped in the check, whose lists are not fetched")
        self.problems += untold
        return len(report.verdicts) - len(untold)

    def _time(self, step: Step) -> int:
        part = step.part
        report, _ = compare_speed(
            self._settings.home, step.sides, part.work, [], self._verbose, self._to_stderr
        )
        self._timings.append(report)
        _announce_differences(part.run.environment, report["head"]["environment"])
        for entry in report["slower"]:
            self._note_recurrence(part, entry["case"], "slower")
        for entry in report["stopped_passing"]:
            self._note_recurrence(part, entry["case"], entry["head"]["outcome"])
        untimed = [entry for entry in report["not_timed"] if entry not in report["stopped_passing"]]
        untold = [entry["case"] for entry in (*report["inconclusive"], *untimed)]
        if untold and not (report["slower"] or report["stopped_passing"]):
            self._note_problem(f"cannot tell here whether these are still slower: {some_of(untold, 5)}")
        return len(part.work.positions) - len(untold)

    def _note_recurrence(self, part: Part, case: str, outcome: str) -> None:
        self.reproduced.append(
            {"case": case, "backend": part.run.backend, "suite": part.run.suite, "outcome": outcome}
        )

    def _note_problem(self, text: str) -> None:
        if text not in self.problems:  # each suite of a backend meets the same one
            self.problems.append(text)


def _worst_attempt(attempter: LocalAttempter, position: int, finding: ListedCase) -> Outcome | None:
    """One pass does not clear a fault that comes and goes, or that needs the cases before it."""
    announce(one_line(f"Trying {finding.case} {finding.passes_needed} more times, as the check did"))
    after = [list(span) for span in finding.ran_after]
    tried = attempter.attempt([position], finding.passes_needed or 1, None, after)
    return min(map(outcome_of, tried[position].head), key=grade) if tried else None


def _plan_lines(step: Step) -> Iterator[str]:
    part, stand_in, sides = step
    source = "the service defines it" if stand_in.fetched else "it is defined here"
    cases = f"{plural(len(part.work.positions), 'case')} of {part.run.suite}"
    yield one_line(f"{'Timing' if part.slowdown else 'Running'} {cases} on {sides[0].name}, as {source}")
    yield one_line(f"Adapter: {sides[0].adapter}", 2)
    for title, backend in zip(
        ["Base installs", "Head installs"] if part.slowdown else ["Installs"], sides, strict=True
    ):
        # Never shortened: the user must see all the code that is about to run.
        packages = [*map(_shown, backend.packages), *(f"{each} (npm)" for each in backend.npm_packages)]
        yield f"  {title}: {' '.join(printable(', '.join(packages)).split()) or 'nothing'}"
    if stand_in.left_out:
        yield one_line(f"Left out, which may change the result: {', '.join(stand_in.left_out)}", 2)


def _shown(package: str) -> str:
    """A wheel is kept under its digest. Any other address may hold a password."""
    requirement = Requirement(package)
    if wheel := re.search(r"/wheels/([0-9a-f]{64})/([^/]+)$", requirement.url or ""):
        return f"{unquote(wheel[2])} (sha256 {wheel[1]})"
    return f"{requirement.name} from its address" if requirement.url else package


def _announce_differences(there: Mapping[str, str], here: Mapping[str, str]) -> None:
    for name in sorted(differing(there, here)) if there else ():
        ours, theirs = (each.get(name, "absent") for each in (here, there))
        announce(one_line(f"Differs from the check: {name} is {ours}, not {theirs}"))


def _advice(step: Step) -> str:
    lacking = f" It ran without {', '.join(step.stand_in.left_out)}." if step.stand_in.left_out else ""
    return f"Give a build for this machine with {_HEAD_OPTIONS}, or name a backend of yours with -e.{lacking}"
