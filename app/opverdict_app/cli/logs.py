"""The log of `serve` and `worker`: one line for each event, on standard error."""

import logging
import os
import re
import textwrap
import time

from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable, visible

_LEVELS = ("debug", "info", "warning", "error")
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


def start_logging() -> None:
    level = (os.environ.get("OPVERDICT_LOG_LEVEL") or "info").strip().lower()
    if level not in _LEVELS:
        raise OpverdictError(f"OPVERDICT_LOG_LEVEL is {level!r}; choose from {', '.join(_LEVELS)}")
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter())
    # Libraries are heard only when something is wrong: their debugging shows headers and statements.
    logging.basicConfig(handlers=[handler], level="ERROR" if level == "error" else "WARNING", force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())
