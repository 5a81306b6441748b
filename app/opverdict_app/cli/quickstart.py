"""What `opverdict quickstart` adds to the dashboard, and what it says of that."""

from collections.abc import Iterator, Sequence

from opverdict.core.errors import OpverdictError
from opverdict_app.alerts.announcing import report_of
from opverdict_app.alerts.rules.notices import summary_of
from opverdict_app.base.markdown import plain
from opverdict_app.base.service import Service
from opverdict_app.checks.rules.check import Check, Conclusion
from opverdict_app.cli.progress import TerminalWatcher
from opverdict_app.cli.terminal import announce, bold, coloured, one_line, show
from opverdict_app.runs.local import LocalRunner
from opverdict_app.server.demo import add_demo, concluded_demo
from opverdict_app.server.quickstart import is_new, run_first_suites

_ADD = "`opverdict quickstart --demo` (or `make run ARGS=--demo`)"


def fill(service: Service, wants_demo: bool | None) -> None:
    """The demo goes first: it shows what the product is for, and takes the least time."""
    url, is_empty, checks = service.address, is_new(service.database), concluded_demo(service)
    if not checks and (wants_demo or (wants_demo is None and is_empty)):
        try:
            add_demo(service, announce)
        except OpverdictError as error:
            announce(f"Leaving out the demo of a regression: {error}")
            announce(f"It needs a package index, and wheels for this Python and system. {_ADD} tries again.")
        checks = concluded_demo(service)
    elif not checks and wants_demo is None:
        announce(f"The database has results, so nothing is added. For the demo of a regression, use {_ADD}.")
    red = next((check for check in checks if check.conclusion is Conclusion.FAILURE), None)
    if checks:
        show(_demo_lines(checks, red, url))
    if is_empty:
        with TerminalWatcher(service.database, detail="score") as watcher:
            pair = run_first_suites(LocalRunner(service.database, service.settings.home, watcher))
        if pair:
            show([f"What changed in the latest onnxruntime: {url}/diff?base={pair[0]}&head={pair[1]}"])
        if red:  # by now it has scrolled away
            show([f"The regression in onnxruntime {red.commit}: {url}/checks/{red.id}"])
    show([f"The matrix is at {url}/ until you press Ctrl-C."])


def _demo_lines(checks: Sequence[Check], red: Check | None, url: str) -> Iterator[str]:
    yield bold("Demo: releases of onnxruntime, checked as if they were commits")
    for check in checks:
        summary, word = summary_of(report_of(check)), check.conclusion or check.state
        colour = {"success": "pass", "failure": "regressed"}.get(word, word)
        yield f"  {check.commit}: {coloured(colour, word)}, {summary.gist}"
        entries = [entry for section in summary.sections for entry in section.entries] if check is red else []
        for entry in entries:
            yield from (one_line(text, 6) for text in (plain(entry.headline), entry.message) if text)
    if red:
        yield f"  The red check: {url}/checks/{red.id}"
    yield f"  The alerts, which were sent nowhere: {url}/alerts"
    yield "  To remove the demo: opverdict delete --demo\n"
