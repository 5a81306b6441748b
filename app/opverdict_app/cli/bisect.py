"""`opverdict bisect`."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural
from opverdict.process.scratch import scratch
from opverdict_app.cli import run_options as flag
from opverdict_app.cli.conventions import STDOUT, JsonFile, write_json
from opverdict_app.cli.run_options import option
from opverdict_app.cli.terminal import announce, bold, coloured, one_line, show, some_of

if TYPE_CHECKING:
    from opverdict_app.diagnose.bisection import BisectedCase, Bisection
    from opverdict_app.diagnose.build_ranges import BuildRange

_CASES_SHOWN = 10  # of each culprit


def bisect(
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A suite's name, or a path.")],
    good: Annotated[str, option("--good", metavar="VERSION", help="A release, or commit, that passes.")],
    bad: Annotated[str, option("--bad", metavar="VERSION", help="A later one that does not.")],
    backend: Annotated[str, option("-e", "--backend", metavar="BACKEND", help="Default: cpu.")] = "cpu",
    names: flag.Names = None,
    patterns: flag.Patterns = None,
    operators: flag.Operators = None,
    build: Annotated[
        str | None, option("--build", metavar="COMMAND", help="Search commits; this makes the wheel of one.")
    ] = None,
    repository: Annotated[
        Path | None, option("--repo", metavar="FOLDER", help="The repository for --build. Default: this one.")
    ] = None,
    attempts: Annotated[
        int,
        option("--attempts", metavar="N", min=1, max=100, help="Failures that make a case bad. Default: 10."),
    ] = 10,
    strict: Annotated[bool, option("--strict", help="An inexact answer is bad too.")] = False,
    timeout: flag.Timeout = None,
    compile_timeout: flag.CompileTimeout = None,
    json_file: JsonFile = None,
) -> None:
    """Find the first bad release of a runtime, or its first bad commit.

    Exits with 0 if one is found, and with 2 if the search could not be made.
    """
    from opverdict.backends.catalog import find_backend
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.diagnose.bisection import Bisection
    from opverdict_app.diagnose.build_ranges import Commits, Releases
    from opverdict_app.runs.planning import plan_runs
    from opverdict_app.runs.rules.selection import Selection

    if repository and not build:
        raise OpverdictError("--repo needs --build, the command that makes a commit's wheel")
    settings = Settings.from_environment()
    config = load_config(settings)
    chosen = find_backend(backend, config.backends).overridden(flag.deadlines(timeout, compile_timeout))
    selection = Selection(*(tuple(values or ()) for values in (names, patterns, operators)))
    with scratch() as folder:
        build_range: BuildRange
        if build:
            source = repository or Path.cwd()
            build_range = Commits(
                chosen, good, bad, repository=source, command=build, scratch=folder, announce=announce
            )
        else:
            build_range = Releases(chosen, good, bad, settings.home)
        [work] = plan_runs(settings.home, config, [suite], selection, announce)
        for problem in work.pack.problems:
            announce(f"warning: {problem}")
        search = Bisection(build_range, work, attempts, announce, strict)
        findings = search.run()
        show(_lines(build_range, search, findings), to_stderr=json_file == STDOUT)
    earliest = findings[0].culprit
    document = {
        "last_good": earliest.last_good,
        "first_bad": earliest.first_bad,
        "untestable": earliest.untestable,
        "cases": [finding.to_json() for finding in findings],
        "not_followed": search.not_followed,
        "stepped_over": search.stepped_over,
        "builds": search.builds,
    }
    write_json(json_file, document)


def _lines(
    build_range: "BuildRange", search: "Bisection", findings: Sequence["BisectedCase"]
) -> Iterator[str]:
    for build, reason in search.stepped_over.items():
        yield one_line(f"Stepped over {build_range.title(build)}: {reason}")
    if search.not_followed:
        cases = some_of(list(search.not_followed), 3)
        yield one_line(f"Not followed, being flaky or no better on the good end: {cases}")
    for culprit, group in groupby(findings, lambda finding: finding.culprit):
        last_good, first_bad = build_range.title(culprit.last_good), build_range.title(culprit.first_bad)
        yield f"{bold(f'First bad {build_range.noun}: {first_bad}')}; last good: {one_line(last_good)}"
        if culprit.untestable:
            others = some_of([build_range.title(build) for build in culprit.untestable], 5)
            yield one_line(f"or one of these, which could not be tested: {others}", 2)
        members = list(group)
        for finding in members[:_CASES_SHOWN]:
            yield f"  {coloured(finding.result.outcome)} {one_line(finding.case)}"
            yield from (one_line(line, 6) for line in finding.result.message.splitlines())
        if rest := members[_CASES_SHOWN:]:
            yield f"  and {plural(len(rest), 'more case')}; see --json"
