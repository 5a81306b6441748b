"""Turns Ctrl-C and SIGTERM into an orderly exit."""

import os
import signal
import time

_ECHO_SECONDS = 2  # `timeout` and `uv run` deliver one signal twice, and so does a quick finger


def exit_on_signals() -> None:
    """Only the first signal raises: a second exception would tear through the clearing up.

    A later one ends the process on the spot, and is cleared up after like kill -9.
    """
    first: float | None = None

    def handle(number: int, _frame: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
        if time.monotonic() - first > _ECHO_SECONDS:
            os._exit(128 + number)

    signal.signal(signal.SIGTERM, handle)
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is for a shell's background job
        signal.signal(signal.SIGINT, handle)
