"""Reads an expectations file."""

import posixpath
import re
import sys
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from opverdict.core.result import Outcome
from opverdict_app.base.toml import AnyCase, OneOrMore, Text, TomlTable, parse_toml, read_text
from opverdict_app.expectations.rules import Expectation, identity

VERSION = 1
LARGEST_MB = 8  # some 30,000 entries


def _tidy_suite(suite: str) -> str:
    """A leading ./ stays: it tells a folder from the named suite that is spelled like it."""
    suite = suite.replace("\\", "/")
    tidy = posixpath.normpath(suite)
    return f"./{tidy}" if suite.startswith("./") and not tidy.startswith("..") else tidy


def _check_regex(pattern: str) -> str:
    try:
        re.compile(pattern)  # the syntax that the manual promises
        regex.compile(pattern)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from error
    return pattern


def _refuse_timestamp(value: Any) -> Any:
    if not isinstance(value, date) and not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError(f"write {value!r} as YYYY-MM-DD")
    return value


def _check_error(value: Any) -> Any:
    if value != "any" and (type(value) not in (int, float) or not 0 < value <= sys.float_info.max):
        raise ValueError(f'write a number above 0, or "any", not {value!r}')
    return value


Listed = Annotated[
    Literal["wrong", "inexact", "error", "crash", "timeout", "unsupported", "fallback", "skipped"], AnyCase
]


class EntrySection(TomlTable):
    backend: Annotated[str, Field(min_length=1)]
    suite: Annotated[str, Field(min_length=1), AfterValidator(_tidy_suite)]
    case: str | None = None
    pattern: Annotated[str, Field(min_length=1), AfterValidator(_check_regex)] | None = None
    outcome: Annotated[list[Listed], Field(min_length=1), OneOrMore]
    max_error: Annotated[float | Literal["any"], BeforeValidator(_check_error)] | None = None
    flaky: bool = False
    reason: Text = ""
    ticket: Text = ""
    expires: Annotated[date, BeforeValidator(_refuse_timestamp)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.case is None) == (self.pattern is None):
            raise ValueError("give either case or pattern")
        if self.max_error is not None and "wrong" not in self.outcome:
            raise ValueError("max_error is for the outcome wrong")
        return self

    def entry(self) -> Expectation:
        return Expectation(**{**dict(self), "outcome": tuple(map(Outcome, self.outcome))})


def _check_version(version: int) -> int:
    if version != VERSION:
        raise ValueError(f"this opverdict reads version {VERSION}, not {version}")
    return version


def _refuse_repeats(sections: list[EntrySection]) -> list[EntrySection]:
    seen = set()
    for entry in (section.entry() for section in sections):
        if identity(entry) in seen:
            raise ValueError(f"{entry.subject} of {entry.suite} on {entry.backend} has two entries")
        seen.add(identity(entry))
    return sections


class ExpectationsFile(TomlTable):
    version: Annotated[int, AfterValidator(_check_version)]
    expect: Annotated[list[EntrySection], AfterValidator(_refuse_repeats)] = []


def read_expectations(path: Path) -> list[Expectation]:
    return parse_expectations(read_text(path, LARGEST_MB), path)


def parse_expectations(text: str, path: Path) -> list[Expectation]:
    return [
        section.entry() for section in parse_toml(text.removeprefix("\ufeff"), ExpectationsFile, path).expect
    ]
