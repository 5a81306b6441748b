"""The options of `opverdict run`. The one-letter ones mean what they do in `onnx_test_runner`."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from opverdict_app.cli.conventions import writable
from opverdict_app.cli.terminal import announce

if TYPE_CHECKING:
    from opverdict.backends.definition import Backend

_MOST_AT_ONCE = 1024
_MOST_REPEATS = 100_000
_LONGEST_TIMEOUT = 86_400  # seconds
_MOST_MINUTES = 24 * 60
_OTHER_TOLERANCE = 1e-5  # what -t sets -a to, and the reverse


def _must(be: str, holds: Callable[[Any], bool]) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        if value is not None and not holds(value):
            raise typer.BadParameter(f"must be {be}")
        return value

    return check


def _regexes(patterns: list[str] | None) -> list[str] | None:
    for pattern in patterns or ():
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise typer.BadParameter(f"{pattern!r} is no regular expression: {error}") from error
    return patterns


def entries(texts: Sequence[str] | None, flag: str) -> dict[str, str] | None:
    """From "key|value key|value"."""
    found: dict[str, str] = {}
    for entry in " ".join(texts or ()).split():
        key, _, value = entry.partition("|")
        if not key or not value:
            raise typer.BadParameter(f"{entry!r} is not of the form key|value", param_hint=flag)
        if key in found:
            raise typer.BadParameter(f"{key!r} is given twice", param_hint=flag)
        found[key] = value
    return found or None


def deadlines(timeout: float | None, compile_timeout: float | None) -> dict[str, float]:
    given = {"timeout": timeout, "compile_timeout": compile_timeout}
    return {name: seconds for name, seconds in given.items() if seconds}


def tolerance(rtol: float | None, atol: float | None) -> dict[str, float] | None:
    if rtol is None and atol is None:
        return None
    return {
        name: _OTHER_TOLERANCE if value is None else value for name, value in (("rtol", rtol), ("atol", atol))
    }


def note_ignored_jobs(backends: Sequence["Backend"], jobs: int | None) -> None:
    for backend in backends:
        if backend.lock and jobs and jobs > 1:
            announce(f"{backend.name} runs one case at a time despite -j {jobs}; `lock = false` ends that")


def option(*names: str, metavar: str | None = None, help: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


_size = _must("a finite number, 0 or more", lambda value: 0 <= value < math.inf)
_seconds = _must(f"above 0 and at most {_LONGEST_TIMEOUT}", lambda value: 0 < value <= _LONGEST_TIMEOUT)
minutes = _must(f"above 0 and at most {_MOST_MINUTES}", lambda value: 0 < value <= _MOST_MINUTES)
_level = _must("0, 1, 2, 3 or 99", lambda value: 0 <= value <= 3 or value >= 99)

Suites = Annotated[
    list[str] | None,
    typer.Argument(metavar="SUITE", help="A suite's name, or a path. Default: onnx.", show_default=False),
]
Backends = Annotated[
    list[str] | None,
    option("-e", "--backend", metavar="BACKEND", help="NAME or NAME@VERSION; repeatable. Default: cpu."),
]
Names = Annotated[
    list[str] | None, option("-n", "--name", metavar="CASE", help="Only this case, with or without test_.")
]
Patterns = Annotated[
    list[str] | None,
    option("-k", "--pattern", metavar="REGEX", callback=_regexes, help="Only cases whose name has a match."),
]
Operators = Annotated[
    list[str] | None, option("--op", "--operator", metavar="NAME", help="Only this operator.")
]
Dtypes = Annotated[list[str] | None, option("--dtype", metavar="NAME", help="Only cases with this dtype.")]
IncludeLists = Annotated[
    list[Path] | None, option("--include-list", metavar="FILE", help="Only the cases in this text file.")
]
SkipLists = Annotated[
    list[Path] | None, option("--skip-list", metavar="FILE", help="Leave out the cases in this text file.")
]
AtLeast = Annotated[int, option("-m", "--min-cases", metavar="N", min=0, help="Refuse to run fewer cases.")]
Jobs = Annotated[
    int | None,
    option(
        "-j",
        "--jobs",
        metavar="N",
        min=1,
        max=_MOST_AT_ONCE,
        help="Cases at once. Default: one for each core or GPU.",
    ),
]
Concurrency = Annotated[
    int | None,
    option(
        "-c", "--concurrency", metavar="N", min=1, max=_MOST_AT_ONCE, help="Calls of one session at once."
    ),
]
Threads = Annotated[
    int | None,
    option("--threads", metavar="N", min=1, max=_MOST_AT_ONCE, help="Threads within one call."),
]
Repeats = Annotated[
    int | None,
    option("-r", "--repeats", metavar="N", min=1, max=_MOST_REPEATS, help="Repeat; disagreement is flaky."),
]
Timeout = Annotated[
    float | None,
    option("--timeout", metavar="SECONDS", callback=_seconds, help="Deadline per case. Default: 60."),
]
CompileTimeout = Annotated[
    float | None,
    option(
        "--compile-timeout", metavar="SECONDS", callback=_seconds, help="A deadline of its own for loading."
    ),
]
MemoryMb = Annotated[
    int | None, option("--memory-mb", metavar="MB", min=1, help="Memory cap per case. Default: 8192.")
]
Rtol = Annotated[
    float | None, option("-t", "--rtol", metavar="X", callback=_size, help="Relative tolerance.")
]
Atol = Annotated[
    float | None, option("-a", "--atol", metavar="X", callback=_size, help="Absolute tolerance.")
]
Constants = Annotated[
    bool | None,
    option("--constants/--no-constants", help="Give every tensor input but the first as an initializer."),
]
Optimization = Annotated[
    int | None,
    option("-o", "--optimization", metavar="N", callback=_level, help="onnxruntime: 0 off, 1, 2, 3, 99 all."),
]
NoArena = Annotated[bool, option("-A", "--no-arena", help="onnxruntime: no CPU memory arena.")]
NoMemoryPattern = Annotated[
    bool, option("-M", "--no-memory-pattern", help="onnxruntime: no memory patterns.")
]
Parallel = Annotated[bool, option("-x", "--parallel", help="onnxruntime: the parallel executor.")]
DenormalsAsZero = Annotated[bool, option("-z", "--denormals-as-zero", help="onnxruntime: flush denormals.")]
DeviceId = Annotated[
    int | None, option("-d", "--device-id", metavar="N", min=0, help="onnxruntime: the device.")
]
SessionConfig = Annotated[
    list[str] | None,
    option("-C", "--session-config", metavar="'K|V ...'", help="onnxruntime: session entries."),
]
ProviderOptions = Annotated[
    list[str] | None,
    option("-i", "--provider-options", metavar="'K|V ...'", help="onnxruntime: the provider's options."),
]
Time = Annotated[bool, option("--time", help="Also measure the speed and memory of each case that passes.")]
Verbose = Annotated[bool, option("-v", "--verbose", help="Print every case, with the runtime's verbose log.")]
JunitFile = Annotated[
    Path | None, option("--junit", metavar="FILE", callback=writable, help="Write JUnit XML here.")
]
Baseline = Annotated[
    str | None,
    option("--baseline", metavar="RUN|FILE", help="Fail only on regressions since this run or JSON report."),
]
Submit = Annotated[bool, option("--submit", help="Also send the runs to OPVERDICT_URL, as a check.")]
ExpectationsFile = Annotated[
    Path | None,
    option("--expectations", metavar="FILE", help="Known failures. Default: opverdict-expectations.toml."),
]
NoExpectations = Annotated[bool, option("--no-expectations", help="Count known failures as failures.")]
Strict = Annotated[
    bool, option("--strict", help="Also fail on inexact cases, unexpected passes and stale expectations.")
]
