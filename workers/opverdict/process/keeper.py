"""The keeper stands between the supervisor and a worker process, and runs no foreign code.

When the worker dies, or the supervisor's end of the lifeline closes (as it does on kill -9), the keeper
kills all that the worker started. A thread inside the worker could not: native code may hold the GIL.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import sys
import threading
from typing import IO, NoReturn

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
# `scratch.py` makes the same folders. The names are short, since a socket's path may have only 107 bytes.
SCRATCH_PREFIX, LOCK, FILES = ".opverdict-", "lock", "t"
FOUND_FULL = "opverdict found that the temporary folder has no space left on device"


def temporary_folder() -> str:
    """Not `tempfile`'s, which moves on to the working directory when the others are full."""
    named = os.environ.get("TMPDIR", "")
    return os.path.abspath(named) if os.path.isdir(named) else "/tmp"


def scratch_name() -> str:
    return SCRATCH_PREFIX + os.urandom(4).hex()


def open_scratch(folder: str) -> IO[str]:
    """Makes it, and returns its lock. `FILES` comes last, so it shows that the lock was taken."""
    os.mkdir(folder, 0o700)
    with contextlib.ExitStack() as opened:
        lock = opened.enter_context(open(os.path.join(folder, LOCK), "a"))
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.mkdir(os.path.join(folder, FILES))
        opened.pop_all()
    return lock


_SCRATCH = os.path.join(temporary_folder(), scratch_name())  # before the fork, so that the keeper knows it
_scratch_locks: list[IO[str]] = []


def scratch_folder() -> str:
    """For the worker. The keeper removes it, however the worker ends."""
    if not _scratch_locks:
        _scratch_locks.append(open_scratch(_SCRATCH))
        with contextlib.suppress(OSError):  # or systemd clears it away when a worker idles for days
            fcntl.flock(os.open(_SCRATCH, os.O_RDONLY), fcntl.LOCK_SH)
    return os.path.join(_SCRATCH, FILES)


def _remove_scratch() -> None:
    try:
        os.rmdir(os.path.join(_SCRATCH, FILES))
        os.unlink(os.path.join(_SCRATCH, LOCK))
        os.rmdir(_SCRATCH)
    except OSError:
        import shutil  # few workers leave files, and every end would pay

        with contextlib.suppress(OSError):
            if not shutil.disk_usage(_SCRATCH).free:  # nobody could tell afterwards
                os.write(2, f"\n{FOUND_FULL}\n".encode())
        shutil.rmtree(_SCRATCH, ignore_errors=True)


def fork_under_keeper(lifeline: int) -> None:
    """Returns in the worker. The calling process becomes its keeper."""
    # Orphans are handed to the keeper, even those that left the process group.
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    worker = os.fork()
    with contextlib.suppress(OSError):
        os.setpgid(worker, worker)  # on both sides, since either may run first
    if worker:
        _keep(worker, lifeline)
    os.close(lifeline)
    prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):  # a Python built without ctypes still has process groups
            import ctypes

            ctypes.CDLL(None).prctl(option, int(value), 0, 0, 0)


def _keep(worker: int, lifeline: int) -> NoReturn:
    def kill_when_abandoned() -> None:
        with contextlib.suppress(OSError):
            os.read(lifeline, 1)
        _kill(worker)

    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    pid, status = os.wait()
    while pid != worker:
        pid, status = os.wait()
    _kill(-worker)
    _kill_orphans()
    if os.path.isdir(_SCRATCH):
        _remove_scratch()
    with contextlib.suppress(OSError):
        os.write(lifeline, str(os.waitstatus_to_exitcode(status)).encode())
    os._exit(0)


def _kill(target: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(target, signal.SIGKILL)


def _kill_orphans() -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in _children():
                _kill(pid)
            os.wait()


def _children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            if stat.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                found.append(int(pid))
    return found
