"""Small file systems that only the commands of one test see, and that the test can fill."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.command import OPVERDICT
from support.programs import require


class SmallDisks:
    def __init__(self, pid):
        self.pid = pid

    def seen_from_outside(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    @contextmanager
    def full(self, folder, *, of_inodes=False):
        (filler := self.seen_from_outside(folder) / "filler").mkdir()
        with suppress(OSError):
            if of_inodes:
                for number in range(100_000):
                    (filler / str(number)).touch()
            with open(filler / "bytes", "wb", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
        try:
            yield
        finally:
            for file in filler.iterdir():
                file.unlink()
            filler.rmdir()


@contextmanager
def small_disks(cli, megabytes):
    """Mounts one on each folder of `megabytes`, in a namespace that `cli`'s commands then enter."""
    mounts = [f"mount -t tmpfs -o size={size}m,nr_inodes=4000 small '{at}'" for at, size in megabytes.items()]
    command = [require("unshare"), "-rm", "sh", "-ec", "; ".join([*mounts, "echo mounted", "exec cat"])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this host allows no mount namespace")
        cli.program = cli.folder / "enter"
        enter = f"{require('nsenter')} -t {holder.pid} -U -m --preserve-credentials --wd='{cli.cwd}'"
        cli.program.write_text(f"#!/bin/sh\nexec {enter} '{OPVERDICT}' \"$@\"\n")
        os.chmod(cli.program, 0o700)
        try:
            yield SmallDisks(holder.pid)
        finally:
            cli.close()
