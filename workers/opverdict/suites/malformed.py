"""Faults in a user's files. Each costs the case that it is in, and no other."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opverdict.core.errors import OpverdictError
from opverdict.core.text import shorten


class Malformed(OpverdictError):
    def __init__(self, place: Path | str, cause: str) -> None:
        super().__init__(f"{place}: {shorten(cause, 500)}")


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Names the file in what its parser raises."""
    try:
        if file.exists() and not file.is_file():  # opening a pipe would wait for ever
            raise ValueError("is not a regular file")
        yield
    except OSError as error:
        raise Malformed(file, error.strerror or str(error)) from error
    except RecursionError as error:
        raise Malformed(file, "is nested too deeply") from error
    except ValueError as error:
        raise Malformed(file, str(error)) from error
