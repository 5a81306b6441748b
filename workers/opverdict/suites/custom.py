"""Executes a Python file, and collects the cases that it declares through `opverdict.cases`."""

from __future__ import annotations

import functools
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple, TypeVar, cast

from opverdict.core.case import Case, CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.core.text import shorten

_Function = TypeVar("_Function", bound=Callable[..., None])


class _Collection(NamedTuple):
    file: Path
    source: str  # as tracebacks spell it
    cases: dict[str, tuple[CaseInfo, Case]]
    problems: list[str]

    def report(self, frames: Iterable[tuple[FrameType, int]], cause: str) -> None:
        """At the first of the frames that is in the user's file."""
        line = next((line for frame, line in frames if frame.f_code.co_filename == self.source), None)
        self.problems.append(f"{self.file}: {f'line {line}: ' if line else ''}{shorten(cause, 500)}")


_collection: ContextVar[_Collection | None] = ContextVar("collection", default=None)


def declare(name: str, build: Callable[[], tuple[CaseInfo, Case]]) -> None:
    """In a suite, a mistake costs its own case. Anywhere else it is raised."""
    collection = _collection.get()
    try:
        if not isinstance(name, str) or not name.strip():
            raise ValueError("the first argument must be the case's name")
        if collection and name in collection.cases:
            raise ValueError("an earlier case has this name")
        built = build()
    except (OpverdictError, TypeError, ValueError) as error:
        if collection is None:
            raise OpverdictError(f"case {name!r}: {error}") from error
        collection.report(traceback.walk_stack(sys._getframe()), f"case {name!r}: {error}")
    else:
        if collection:
            collection.cases[name] = built


def declaring(function: _Function) -> _Function:
    """A misspelt or missing argument is raised before `declare` is reached. It too costs only its case."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> None:
        try:
            function(*arguments, **keywords)
        except TypeError as error:
            if (collection := _collection.get()) is None:
                raise
            collection.report(traceback.walk_stack(sys._getframe()), str(error))

    return cast(_Function, call)


def read_custom(file: Path, problems: list[str]) -> list[tuple[CaseInfo, Case]]:
    collection = _Collection(file, os.path.abspath(file), {}, problems)
    token = _collection.set(collection)
    sys.path.insert(0, os.path.dirname(collection.source))  # as for any script
    sys.argv = [collection.source]
    sys.dont_write_bytecode = True  # a neighbour's cached bytecode can outlive an edit
    try:
        runpy.run_path(collection.source, run_name="__main__")
    except BaseException as error:
        if isinstance(error, SyntaxError) and error.filename == collection.source:
            problems.append(f"{file}: line {error.lineno}: {type(error).__name__}: {error.msg}")
        elif not (isinstance(error, SystemExit) and not error.code):
            frames = reversed(list(traceback.walk_tb(error.__traceback__)))
            collection.report(frames, f"{type(error).__name__}: {error}")
    finally:
        _collection.reset(token)
    return list(collection.cases.values())
