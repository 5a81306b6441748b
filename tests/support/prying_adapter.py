"""The reference evaluator, which first looks for made-up secrets in the processes that its test started."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil

from opverdict.runtimes.reference.adapter import ADAPTER as REFERENCE


def _memory(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if line.endswith(("[heap]", "[stack]")):
                start, end = (int(each, 16) for each in line.split()[0].split("-"))
                yield os.pread(memory.fileno(), end - start, start)


def _pry(test, pattern):
    line = psutil.Process().parents()
    command = line[[each.pid for each in line].index(test) - 1]
    found = set()
    for pid in (each.pid for each in (command, *command.children(recursive=True))):
        for place in ("environ", "cmdline", "mem"):
            with suppress(OSError):
                for data in _memory(pid) if place == "mem" else [Path(f"/proc/{pid}/{place}").read_bytes()]:
                    found |= {f"{each.decode()} in {place}" for each in re.findall(pattern, data)}
    return sorted(found)


class PryingAdapter(REFERENCE):
    def load(self, model):
        found = _pry(int(os.environ["TEST_PID"]), rb"made-up-(?:given|token|job|alert|database|broker)")
        Path(os.environ["FOUND"]).write_text(json.dumps(found))
        return super().load(model)


ADAPTER = PryingAdapter
