"""The supervisor's side of a launched process."""

from __future__ import annotations

import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from opverdict.core.diagnostics import excerpt, last_words
from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable
from opverdict.process.secrecy import environment_without_secrets

_LAUNCHER = str(Path(__file__).with_name("launch.py"))
_OUTPUT_SEARCHED = 1 << 17  # bytes from the end of what a child prints; more than its backtraces take
_OUTPUT_KEPT = 4000  # characters of that
_STOP_SECONDS = 10  # for a keeper to clear up; a process stuck in a driver may never die
TICK_MS = 50  # how often a wait looks up to check deadlines and requests to stop

_COLOUR = re.compile(rb"\x1b\[[\d;]*m")


class Stopped(Exception):
    """The work was called off."""


def never() -> bool:
    return False


class Child:
    """Calls `module.main(*arguments)` under `python`, with stdout and stderr gathered in one pipe."""

    def __init__(
        self,
        python: str,
        module: str,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.lifeline, far_end = socket.socketpair()  # readable once the child has ended
        self.output, output_end = os.pipe()
        self._printed = b""
        self._status: int | None = None
        try:
            self._keeper = subprocess.Popen(
                [python, _LAUNCHER, str(far_end.fileno()), module, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output_end,
                stderr=output_end,
                env={**environment, "ORT_DISABLE_TELEMETRY": "1"},
                pass_fds=[far_end.fileno(), *pass_fds],
                start_new_session=True,  # Ctrl-C is the supervisor's to handle
            )
        except OSError as error:
            self.lifeline.close()
            os.close(self.output)
            raise OpverdictError(f"cannot start {python}: {error.strerror}") from error
        finally:
            far_end.close()
            os.close(output_end)
        os.set_blocking(self.output, False)

    @property
    def pid(self) -> int:
        """Of the keeper; everything else descends from it."""
        return self._keeper.pid

    def read_output(self) -> bytes:
        try:
            chunk = os.read(self.output, 1 << 16)
        except BlockingIOError:
            return b""
        self._printed = (self._printed + chunk)[-_OUTPUT_SEARCHED:]
        return chunk

    def take_output(self) -> str:
        """An excerpt of what was printed since the last call."""
        printed, self._printed = self.peek_output(), b""
        return printed

    def peek_output(self) -> str:
        if not self._printed:
            return ""
        text = _COLOUR.sub(b"", self._printed).decode(errors="replace").strip()
        return printable(excerpt(text, _OUTPUT_KEPT))

    def stop(self) -> int:
        """End the child and all it started. Returns its exit status, negative for a signal."""
        if self._status is None:
            with contextlib.suppress(OSError):
                self.lifeline.shutdown(socket.SHUT_WR)
            self.lifeline.settimeout(_STOP_SECONDS)
            try:
                reported = self.lifeline.recv(16)
            except OSError:
                reported = b""
            self._keeper.kill()
            own_status = self._keeper.wait()
            self._status = int(reported) if reported else own_status
            self.read_output()
            self.lifeline.close()
            os.close(self.output)
        return self._status


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {known.value: known.name for known in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')} ({signal.strsignal(-status)})"


def describe_death(name: str, status: int, printed: str) -> str:
    ending, words = f"{name} {describe_exit(status)}", last_words(printed)
    return f"{ending}: {words}" if words else ending


class Ended(NamedTuple):
    status: int
    output: str


def run_module(
    python: str,
    module: str,
    arguments: Sequence[str],
    *,
    environment: Mapping[str, str] | None = None,
    should_stop: Callable[[], bool] = never,
    on_output: Callable[[bytes], None] = lambda _: None,
) -> Ended:
    child = Child(python, module, arguments, environment or environment_without_secrets())
    poller = select.poll()
    poller.register(child.lifeline, select.POLLIN)
    poller.register(child.output, select.POLLIN)
    try:
        while child.lifeline.fileno() not in dict(poller.poll(TICK_MS)):
            if should_stop():
                raise Stopped
            on_output(child.read_output())
        on_output(child.read_output())  # the end can overtake what was printed before it
    finally:
        status = child.stop()
    return Ended(status, child.take_output())


def run_program(
    command: Sequence[str], environment: Mapping[str, str], should_stop: Callable[[], bool] = never
) -> Ended:
    return run_module(
        sys.executable, "opverdict.process.program", command, environment=environment, should_stop=should_stop
    )
