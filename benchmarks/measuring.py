"""Runs whole commands in a scratch data folder, and times them."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

OPVERDICT = str(Path(sys.executable).with_name("opverdict"))


@contextmanager
def scratch_environment() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as home:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPVERDICT_")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # or both sides would time the compiler
        yield {**inherited, "OPVERDICT_HOME": home, "ORT_DISABLE_TELEMETRY": "1"}


def timed(command: list[str], environment: dict[str, str]) -> tuple[float, str]:
    """Seconds from start to exit, and what it printed. Status 1 only means that some cases fail."""
    started = time.perf_counter()
    ended = subprocess.run(
        command, env=environment, cwd=environment["OPVERDICT_HOME"], capture_output=True, text=True
    )
    seconds = time.perf_counter() - started
    if ended.returncode not in (0, 1):
        sys.exit(f"{' '.join(command)} exited with {ended.returncode}:\n{ended.stdout}{ended.stderr}")
    return seconds, ended.stdout


def peak_megabytes(command: list[str], environment: dict[str, str]) -> float:
    """Of the command's own process, without its children. Linux only."""
    peak = 0
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *(int(line.split()[1]) for line in status.splitlines() if "VmHWM" in line)])
            time.sleep(0.01)
    return peak / 1024
