"""Reads a search, such as `op:Conv,Gemm cuda:wrong -is:flaky "out of memory"`, into terms."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_LENGTH = 1000  # characters
MAX_TERMS = 20
MAX_VALUES = 60  # in all terms together: a value of text costs a pass over every name and message

# A minus before a digit is a sign, `a::b` is a C++ name, and `Error: ` is prose.
_MINUS = re.compile(r"[-\u2013\u2212](?=[^\s\d,-])")
_NAME = r'((?:[^\W\d]|#)[^\s:\uff1a=!<>,"“”„«]*)'
_KEY = re.compile(rf"{_NAME}:(?!:)")
# `tract: wrong`, `tract=wrong`, `tract != pass`, `opset>=18`. Only a field or a column is read so.
LOOSE_KEY = re.compile(rf"{_NAME}\s*(:(?!:)|\uff1a|==?|!=|(?=[<>]=?\d))\s*")
_BARE = re.compile(r"(?:\[[^\s\[\]]*\]|[^\s,])+")  # `axes=[0,1]` is one word
_OPENING = '"“”„«\u2018'
# All but the first are as phones and word processors type them.
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"|[“”„"]([^“”"]*)[“”"]|«\s?([^»]*?)\s?»|\u2018([^\u2019]*)\u2019')
_GAP = re.compile(r"[\s,]*")

FIELDS = ("op", "uses", "dtype", "opset", "outcome", "case", "message", "text", "is")
_ALIASES = {"operator": "op", "name": "case"}

# Other grammars' ways, which as plain text would match nothing and so read as "no such failure".
_CONNECTIVES = {
    "and": "A case must match every term, so leave out {}.",
    "or": "There is no {}. Join one field’s values with commas, as in op:Conv,Gemm.",
    "not": "There is no {}. Put a minus straight before the term.",
}
_FOREIGN = [
    (re.compile(rf"!(?={_KEY.pattern}\S)"), "A minus leaves out what matches.", "-"),
    (re.compile(rf"\((?=-?({'|'.join(FIELDS)}):\S)", re.IGNORECASE), "There are no brackets.", None),
]


class Word(NamedTuple):
    text: str
    start: int = 0  # where the search has it
    stop: int = 0

    @property
    def folded(self) -> str:
        return self.text.casefold()


_UNTYPED = Word("")


@dataclass(frozen=True)
class Term:
    """A case meets it by meeting any of the values. Without a key, they are free text."""

    key: Word | None
    values: tuple[Word, ...]
    is_negated: bool = False
    typed: Word = _UNTYPED  # the whole term, without its minus

    @property
    def field(self) -> str:
        """One of FIELDS, or else the name of a column."""
        return _ALIASES.get(self.key.folded, self.key.folded) if self.key else "text"

    @classmethod
    def of(cls, key: str, value: str) -> "Term":
        return cls(Word(key), (Word(value),))


class SearchError(ValueError):
    """What is amiss with a part of a search, and what to type in its place, which may be nothing."""

    def __init__(self, fault: str, where: Word, suggestion: str | None = None) -> None:
        super().__init__(fault)
        self.where, self.suggestion = where, suggestion

    def corrected(self, search: str) -> str:
        before, after = search[: self.where.start], search[self.where.stop :]
        return (before + (self.suggestion + after if self.suggestion else after.lstrip(" ,"))).strip()

    def describe(self) -> str:
        guess = f" Did you mean {self.suggestion}?" if self.suggestion else ""
        return f"At character {self.where.start + 1}: {self}{guess}"


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def parse(search: str, columns: Collection[str] = ()) -> list[Term]:
    """`columns` are their names, case-folded."""
    if len(search) > MAX_LENGTH:
        rest = Word(search[MAX_LENGTH:], MAX_LENGTH, len(search))
        raise SearchError(f"A search has at most {MAX_LENGTH:,} characters.", rest)
    terms: list[Term] = []
    keys = {*FIELDS, "operator", *columns}
    at = _skip(search, 0)
    while at < len(search):
        term = _term(search, at, keys)
        stop = term.typed.stop
        terms.append(term)
        if len(terms) > MAX_TERMS or sum(len(each.values) for each in terms) > MAX_VALUES:
            limits = f"A search has at most {MAX_TERMS} terms and {MAX_VALUES} values."
            raise SearchError(f"{limits} Put a sentence in quotes.", Word(search[at:stop], at, stop))
        at = _skip(search, stop)
    _refuse_connectives(search, terms)
    return terms


def _refuse_connectives(search: str, terms: Sequence[Term]) -> None:
    """Only beside a field: these are also operators' names, and words of messages."""
    for before, term, after in zip([None, *terms], terms, terms[1:], strict=False):
        word = term.values[0]
        typed = search[word.start : word.stop].casefold()  # with its quotes, if any
        is_beside = after.key or (before and before.key and typed != "not")
        if typed in _CONNECTIVES and is_beside and term == Term(None, (word,), typed=word):
            fault = f"{_CONNECTIVES[typed].format(word.text)} As text, it needs quotes."
            if typed == "not" and not after.is_negated:
                raise SearchError(fault, word._replace(stop=after.typed.start), "-")
            if typed == "or" and before and not after.is_negated and after.field in (before.field, "text"):
                raise SearchError(fault, Word(word.text, before.typed.stop, after.values[0].start), ",")
            raise SearchError(fault, word, "" if typed == "and" else None)


def _skip(search: str, at: int) -> int:
    gap = _GAP.match(search, at)
    return gap.end() if gap else at


def _term(search: str, at: int, keys: Collection[str]) -> Term:
    is_negated = bool(_MINUS.match(search, at))
    at += is_negated
    for pattern, fault, instead in _FOREIGN:
        if found := pattern.match(search, at):
            raise SearchError(fault, Word(found[0][-1], found.end() - 1, found.end()), instead)
    key, start = None, at
    if (found := _key(search, at, keys)) and _BARE.match(search, found.end()):
        key, at = Word(found[1], *found.span(1)), found.end()
        is_negated ^= "!=" in found[0]
    elif found and found[1].casefold() in keys:
        unfinished = Word(found[0], *found.span())
        raise SearchError(f"{found[1]}: needs a value after it.", unfinished, None if is_negated else "")
    values = [_value(search, at)]
    while _goes_on(search, values[-1].stop, keys):
        values.append(_value(search, _skip(search, values[-1].stop)))
    stop = values[-1].stop
    return Term(key, tuple(values), is_negated, Word(search[start:stop], start, stop))


def _key(search: str, at: int, keys: Collection[str]) -> re.Match[str] | None:
    loose = LOOSE_KEY.match(search, at)
    return loose if loose and loose[1].casefold() in keys else _KEY.match(search, at)


def _goes_on(search: str, at: int, keys: Collection[str]) -> bool:
    """A comma brings another value, unless a new term follows it."""
    following = _skip(search, at)
    if "," not in search[at:following] or following == len(search):
        return False
    return not (_key(search, following, keys) or _MINUS.match(search, following))


def _value(search: str, at: int) -> Word:
    if search[at] not in _OPENING and (bare := _BARE.match(search, at)):
        return Word(bare[0], *bare.span())
    found = _QUOTED.match(search, at)
    if not found:
        rest = Word(search[at:], at, len(search))
        raise SearchError("This quote is never closed.", rest, rest.text[1:] and quoted(rest.text[1:]))
    word = Word(found[found.lastindex or 1].replace('""', '"'), *found.span())
    if not word.text:
        raise SearchError("There is nothing between these quotes.", word)
    return word
