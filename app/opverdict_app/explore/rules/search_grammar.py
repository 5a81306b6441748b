"""Reads a search, such as `op:Conv,Gemm cuda:wrong -is:flaky "out of memory"`, into terms."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_LENGTH = 1000  # characters
MAX_TERMS = 20
MAX_VALUES = 60  # in all terms together: a value of text costs a pass over every name and message

# A minus before a digit is a sign, `a::b` is a C++ name, and `Error: ` is prose.
_MINUS = re.compile(r"-(?=[^\s\d,-])")
_KEY = re.compile(r'((?:[^\W\d]|#)[^\s:,"“”]*):(?!:)')
_BARE = re.compile(r"[^\s,]+")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"|“([^”"]*)[”"]')  # the second, as phones type it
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
    (re.compile(r"(op|opset|outcome)=(?=\S)", re.IGNORECASE), "A field takes a colon.", ":"),
]


class Word(NamedTuple):
    text: str
    start: int = 0  # where the search has it
    stop: int = 0

    @property
    def folded(self) -> str:
        return self.text.casefold()


@dataclass(frozen=True)
class Term:
    """A case meets it by meeting any of the values. Without a key, they are free text."""

    key: Word | None
    values: tuple[Word, ...]
    is_negated: bool = False

    @property
    def field(self) -> str:
        """One of FIELDS, or else the name of a column."""
        return _ALIASES.get(self.key.folded, self.key.folded) if self.key else "text"

    @classmethod
    def of(cls, key: str, value: str) -> "Term":
        return cls(Word(key), (Word(value),))


class SearchError(ValueError):
    def __init__(self, fault: str, where: Word, suggestion: str | None = None) -> None:
        super().__init__(fault)
        self.where, self.suggestion = where, suggestion

    def corrected(self, search: str) -> str:
        return f"{search[: self.where.start]}{self.suggestion}{search[self.where.stop :]}"

    def describe(self) -> str:
        guess = f" Did you mean {self.suggestion}?" if self.suggestion else ""
        return f"At character {self.where.start + 1}: {self}{guess}"


def nearest(word: Word, known: Iterable[str]) -> str | None:
    spelling = {name.casefold(): name for name in sorted(known)}
    begun = [name for name in spelling if name.startswith(word.folded)]
    close = difflib.get_close_matches(word.folded, begun, 1, 0) or difflib.get_close_matches(
        word.folded, spelling, 1
    )
    return spelling[close[0]] if close else None


def parse(search: str) -> list[Term]:
    if len(search) > MAX_LENGTH:
        rest = Word(search[MAX_LENGTH:], MAX_LENGTH, len(search))
        raise SearchError(f"A search has at most {MAX_LENGTH:,} characters.", rest)
    terms: list[Term] = []
    at = _skip(search, 0)
    while at < len(search):
        term, stop = _term(search, at)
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
        if typed in _CONNECTIVES and is_beside and term == Term(None, (word,)):
            raise SearchError(f"{_CONNECTIVES[typed].format(word.text)} As text, it needs quotes.", word)


def _skip(search: str, at: int) -> int:
    gap = _GAP.match(search, at)
    return gap.end() if gap else at


def _term(search: str, at: int) -> tuple[Term, int]:
    is_negated = bool(_MINUS.match(search, at))
    at += is_negated
    for pattern, fault, instead in _FOREIGN:
        if found := pattern.match(search, at):
            raise SearchError(fault, Word(found[0][-1], found.end() - 1, found.end()), instead)
    key = None
    if found := _KEY.match(search, at):
        named = Word(found[1], *found.span(1))
        if _BARE.match(search, found.end()):
            key, at = named, found.end()
        elif Term(named, ()).field in FIELDS:
            raise SearchError(f"{named.text}: needs a value straight after the colon.", named)
    values = [_value(search, at)]
    while _goes_on(search, values[-1].stop):
        values.append(_value(search, _skip(search, values[-1].stop)))
    return Term(key, tuple(values), is_negated), values[-1].stop


def _goes_on(search: str, at: int) -> bool:
    """A comma brings another value, unless a new term follows it."""
    following = _skip(search, at)
    if "," not in search[at:following] or following == len(search):
        return False
    return not (_KEY.match(search, following) or _MINUS.match(search, following))


def _value(search: str, at: int) -> Word:
    if search[at] not in '"“' and (bare := _BARE.match(search, at)):
        return Word(bare[0], *bare.span())
    quoted = _QUOTED.match(search, at)
    if not quoted:
        raise SearchError("This quote is never closed.", Word(search[at:], at, len(search)))
    word = Word(quoted[2] or (quoted[1] or "").replace('""', '"'), *quoted.span())
    if not word.text:
        raise SearchError("There is nothing between these quotes.", word)
    return word
