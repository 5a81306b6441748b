"""Waits for a check on the service, and says how it ended."""

import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural, printable
from opverdict.fleet.http import Unreachable
from opverdict_app.alerts.rules.formats import as_markdown, text_lines
from opverdict_app.alerts.rules.schema import Notice
from opverdict_app.cli.conventions import EXIT_FAILURES, EXIT_NOT_DONE, write_output
from opverdict_app.cli.remote import Document, Remote
from opverdict_app.cli.terminal import announce, bold, coloured, one_line, show

_STATUS = {"success": 0, "failure": EXIT_FAILURES}
_COLOUR_LIKE = {"success": "pass", "failure": "regressed"}
_OUTAGE_PATIENCE = 20  # times the usual: a check that is under way is worth waiting for
_FIRST_POLL, _SLOWEST_POLL = 0.1, 2.0  # seconds
_NEWS_SECONDS, _REMINDER_SECONDS = 5, 60  # between lines of progress; CI ends jobs that stay silent


def follow(
    remote: Remote,
    check: Document,
    wait: bool,
    limit: int | None,
    *,
    to_stderr: bool,
    markdown: Path | None = None,
) -> tuple[Document, int]:
    """The last that is known of the check, and the exit status."""
    link = one_line(f"Check {check['id']}: {check['url']}")
    if not (wait or limit):
        show([link], to_stderr=to_stderr)
        return check, 0
    announce(link)
    check = _await_conclusion(remote, check, limit or math.inf)
    if not check.get("conclusion"):
        announce(f"error: check {check['id']} has not been seen to finish. It goes on: {check['url']}")
        return check, EXIT_NOT_DONE
    summary = _summary_of(remote, check)
    show(_outcome_lines(check, summary), to_stderr=to_stderr)
    if summary:
        _write_markdown(as_markdown(summary), markdown)
    return check, _STATUS.get(check["conclusion"], EXIT_NOT_DONE)


def _await_conclusion(remote: Remote, check: Document, limit: float) -> Document:
    began, said, said_at = time.monotonic(), "", -math.inf
    while (waited := time.monotonic() - began) < limit:
        patience = min(limit - waited, _OUTAGE_PATIENCE * remote.client.patience)
        try:
            check = remote.call("GET", f"/checks/{check['id']}", patience)
        except Unreachable as error:
            announce(str(error))
            break
        if check["conclusion"]:
            break
        line = _progress(check)
        if waited - said_at >= (_REMINDER_SECONDS if line == said else _NEWS_SECONDS):
            announce(line)
            said, said_at = line, waited
        time.sleep(min(_FIRST_POLL + waited / 50, _SLOWEST_POLL))
    return check


def _progress(check: Document) -> str:
    done, total = (sum(run[field] for run in check["runs"]) for field in ("done", "total"))
    waits = [each["text"] for each in check.get("waiting_for", ()) if each["kind"] != "running"]
    return one_line(". ".join([f"{done:,} of {plural(total, 'case')}", *waits] if total else waits))


def _outcome_lines(check: Document, summary: Notice | None) -> Iterator[str]:
    for run in check["runs"]:
        title = bold(f"Run {run['id']}: {run['suite']} on {run['backend']}")
        counts = [coloured(word, f"{count:,} {word}") for word, count in run["scored"].items() if count]
        yield f"{title}: {', '.join(counts) if run['state'] == 'finished' else coloured(run['state'])}"
    if summary:
        sections = [each for each in summary.sections if each.name != "broken"]  # the reason follows in full
        yield from map(printable, text_lines(summary.model_copy(update={"sections": sections})))
    for line in printable(check["reason"] or "").splitlines():
        yield f"  | {line}"  # never at a line's start, where a CI runner would take it for a command
    newer = check.get("superseded_by")
    word = "superseded" if newer else "cancelled" if check["state"] == "cancelled" else check["conclusion"]
    place = f" on {check['branch']}" if check["branch"] else ""
    title = bold(f"Check {check['id']} of {check['project']} at {check['commit']}{place}")
    yield f"{title}: {coloured(_COLOUR_LIKE.get(word, word), word)}"
    yield one_line(check["url"])
    if newer:
        yield one_line(f"The newer push has check {newer['id']}: {newer['url']}")


def _summary_of(remote: Remote, check: Document) -> Notice | None:
    """The conclusion stands, even if the service goes away now."""
    try:
        return Notice.model_validate(remote.call("GET", f"/checks/{check['id']}/summary"))
    except OpverdictError as error:
        announce(f"cannot fetch the check's summary: {error}")
        return None


def _write_markdown(markdown: str, path: Path | None) -> None:
    if path:
        write_output(path, markdown)
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(step_summary, "a", encoding="utf-8") as file:
                file.write(f"\n{markdown}")
        except OSError as error:  # a container may be given the variable alone
            announce(f"cannot write to GITHUB_STEP_SUMMARY: {error.strerror}")
