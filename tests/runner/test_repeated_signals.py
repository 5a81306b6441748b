"""`timeout` sends its signal twice. The second must not interrupt what the first has set off."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import signal, sys
from opverdict_app.cli import signals

number, signals._ECHO_SECONDS = map(int, sys.argv[1:])
signal.signal(signal.SIGINT, signal.default_int_handler)
signals.exit_on_signals()
try:
    signal.raise_signal(number)
except (KeyboardInterrupt, SystemExit):
    signal.raise_signal(number)
    print("cleared up")
"""


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM], ids=lambda sent: sent.name)
@pytest.mark.parametrize("is_echo", [True, False])
def test_an_echo_is_ignored_and_a_later_signal_ends_the_process(sent, is_echo):
    command = [sys.executable, "-c", SCRIPT, str(sent.value), "3600" if is_echo else "-1"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    expected = (0, "cleared up\n", "") if is_echo else (128 + sent, "", "")
    assert (process.returncode, process.stdout, process.stderr) == expected
