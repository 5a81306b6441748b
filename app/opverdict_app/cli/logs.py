"""The log of `serve` and `worker`: one line for each event, on standard error."""

import logging
import os
import re
import textwrap
import threading
import time
from contextlib import nullcontext
from itertools import chain, repeat

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural, printable, visible
from opverdict_app.base.faults import describe_failure, storage_fault

_LEVELS = ("debug", "info", "warning", "error")
_COUNTING = (10, 60, 600)  # seconds
_OURS = ("opverdict", "opverdict_app")
_CREDENTIALS = re.compile(r"(\bBearer |://[^\s:/@]*:(?=[^\s/]*@))[^\s@]+")


class LineFormatter(logging.Formatter):
    """Only an event starts at the margin, so users' text cannot pass for one. A traceback is indented."""

    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        message = printable(record.getMessage().strip()).replace("\n", r"\n")
        text = f"{moment}.{int(record.msecs):03}Z {record.levelname:<7} {message}"
        if record.exc_info:
            text += "\n" + textwrap.indent(printable(self.formatException(record.exc_info)), "    ")
        if token := os.environ.get("OPVERDICT_TOKEN", "").strip():
            text = text.replace(token, "***")
        return _CREDENTIALS.sub(r"\1***", visible(text))


class CountingHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """A warning or error that repeats is written once, and then counted at growing intervals."""

    def __init__(self) -> None:
        super().__init__()
        self._written: dict[str, float] = {}  # when, of those that have not repeated yet
        self._repeats: dict[str, int] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            super().emit(record)
            return
        if record.exc_info and isinstance(error := record.exc_info[1], Exception) and storage_fault(error):
            record.msg, record.args = f"{record.getMessage()}: {describe_failure(error)}", None
            record.exc_info = None  # no fault of the code
        key, now = record.getMessage(), time.monotonic()
        if record.exc_info:
            key += f": {record.exc_info[1]!r}".partition("\n")[0]
        while self._written and now - self._written[oldest := next(iter(self._written))] > _COUNTING[-1]:
            del self._written[oldest]
        if key in self._repeats:
            self._repeats[key] += 1
        elif self._written.pop(key, None) is not None:
            self._repeats[key] = 1
            threading.Thread(target=self._count, args=(key, record.levelname), daemon=True).start()
        else:
            self._written[key] = now
            super().emit(record)

    def _count(self, key: str, level: str) -> None:
        for seconds in chain(_COUNTING, repeat(_COUNTING[-1])):
            time.sleep(seconds)
            with self.lock or nullcontext():
                if not (count := self._repeats.pop(key)):
                    return
                self._repeats[key] = 0
                said = f"{plural(count, 'more time')} in {seconds} s: {key}"
                super().emit(logging.makeLogRecord({"msg": said, "levelname": level}))


def start_logging(default_level: str = "info") -> None:
    level = (os.environ.get("OPVERDICT_LOG_LEVEL") or default_level).strip().lower()
    if level not in _LEVELS:
        raise OpverdictError(f"OPVERDICT_LOG_LEVEL is {level!r}; choose from {', '.join(_LEVELS)}")
    handler = CountingHandler()
    handler.setFormatter(LineFormatter())
    # Libraries are heard only when something is wrong: their debugging shows headers and statements.
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "error" else "WARNING", force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())
