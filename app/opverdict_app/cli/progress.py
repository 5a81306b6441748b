"""A progress bar while a run goes, and its summary when it ends."""

import sys
import threading
from typing import TYPE_CHECKING, Self

from opverdict_app.base.database import Database
from opverdict_app.cli import terminal
from opverdict_app.cli.summary import Detail, summary_lines
from opverdict_app.runs.local import Watcher
from opverdict_app.runs.reports import Report, load_report

if TYPE_CHECKING:
    from rich.progress import Progress

    from opverdict_app.expectations.rules import ExpectationReport
    from opverdict_app.expectations.service import Expectations

_STEP = 0.1  # of a run, between two lines of progress in a log
_QUIET_SECONDS = 10  # and at least this long, so that a quick run prints none


class TerminalWatcher(Watcher):
    def __init__(
        self,
        database: Database,
        *,
        to_stderr: bool = False,
        detail: Detail = "causes",
        expectations: "Expectations | None" = None,
        is_quiet: bool = False,  # leaves the summaries to the caller
    ) -> None:
        self._is_quiet = is_quiet
        self.reports: list[Report] = []
        self.standings: dict[int, ExpectationReport] = {}  # by run
        self._expectations = expectations
        self._database = database
        self._to_stderr = to_stderr
        self._detail: Detail = detail
        self._bar: Progress | None = None
        self._ticker: threading.Event | None = None
        self._counting = threading.Lock()
        self._done = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def announce(self, message: str) -> None:
        terminal.announce(message)

    def run_started(self, backend: str, suite: str, total: int) -> None:
        self._done = 0
        title = terminal.one_line(f"{suite} on {backend}")
        if sys.stderr.isatty():
            self._bar = terminal.start_bar(title, total)
        else:
            self._ticker = threading.Event()
            threading.Thread(
                target=self._log_progress, args=(self._ticker, title, total), daemon=True
            ).start()

    def case_done(self) -> None:
        with self._counting:
            self._done += 1
        if bar := self._bar:
            bar.advance(bar.task_ids[0])

    def run_ended(self, run_id: int) -> None:
        self._clear()
        with self._database.read() as connection:
            report = load_report(connection, run_id)
            if self._expectations and report.is_finished:
                self.standings[run_id] = self._expectations.judge(connection, report)
        self.reports.append(report)
        if self._is_quiet:
            return
        lines = summary_lines(report, self._detail, self.standings.get(run_id))
        terminal.show([*lines, ""], to_stderr=self._to_stderr)

    def _log_progress(self, ended: threading.Event, title: str, total: int) -> None:
        logged = 0
        while not ended.wait(_QUIET_SECONDS):
            if self._done - logged >= total * _STEP:
                logged = self._done
                terminal.announce(f"{title}: {logged:,} of {total:,}")

    def _clear(self) -> None:
        if self._ticker:
            self._ticker.set()
        if self._bar:
            self._bar.stop()
        self._bar = self._ticker = None
