"""What the terms of a search mean: which cases of some runs they choose."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from opverdict.core.result import FAILURES, Outcome
from opverdict_app.base.spelling import nearest, nearest_operator
from opverdict_app.explore.rules.search_grammar import FIELDS, SearchError, Term, Word, quoted
from opverdict_app.explore.rules.search_index import Grid, Mask, Messages, containing
from opverdict_app.explore.rules.specification import DTYPES, ONNX_DTYPE_NAMES, Specification
from opverdict_app.explore.rules.support import Slice
from opverdict_app.runs.rules.outcome_index import CaseGroup
from opverdict_app.runs.rules.scores import CODES

OUTCOMES = (*(outcome.value for outcome in Outcome), "fail", "flaky", "absent")
TRAITS = ("failing", "different", "flaky", "disputed", "expanded", "scored")
SYNONYMS = {
    **dict.fromkeys(["failing", "failed", "fails", "failure"], "fail"),
    **dict.fromkeys(["passing", "passed", "passes"], "pass"),
    "differing": "different",
}
_DTYPE_NAMES = {**ONNX_DTYPE_NAMES, "half": "float16", "fp16": "float16", "fp32": "float32"}
_OPSETS = re.compile(r"(<=|>=|<|>)?([0-9]{1,3})|([0-9]{1,3})(?:-|\.\.)([0-9]{1,3})")
_BEYOND_OPSETS = 1000


@dataclass
class Matcher:
    """The callables are slow, and are called only for the terms that need them."""

    grid: Grid
    messages: Callable[[], Sequence[Messages]]  # by column
    flaky: Callable[[], Sequence[Sequence[int]]]  # by column, the positions
    specification: Callable[[], Specification]
    roles: Mapping[str, int] = field(default_factory=dict)  # other names of columns, such as `base`
    shows_attributes: bool = False  # so that any text is looked for in them, and not only `name=value`

    @cached_property
    def columns(self) -> dict[str, str]:
        """Every name of a column, by its case-folded form."""
        runs = [indexed.run for indexed in self.grid.runs]
        names = (name for run in runs for name in (f"#{run.id}", run.backend.partition("@")[0], run.backend))
        return {name.casefold(): name for name in (*self.roles, *names)}

    def select(self, terms: Iterable[Term]) -> Mask:
        """The lines of the grid that meet every term."""
        chosen: Mask = np.asarray(self.grid.codes.any(axis=0))
        for term in terms:
            chosen &= self._either(term) ^ term.is_negated
        return chosen

    def named(self, terms: Iterable[Term]) -> list[int]:
        """The runs whose columns the terms ask about."""
        keys = ((term.key, term) for term in terms if term.key and term.field not in FIELDS)
        return [
            self.grid.runs[self._column(key, term)].run.id for key, term in keys if key.folded in self.columns
        ]

    def of_operator(self, name: str, *, anywhere: bool = False) -> Mask:
        """For a parameter rather than a term: an operator that nobody knows has no cases."""
        return self._operators(lambda known: known.casefold() == name.casefold(), anywhere)

    def in_slice(self, wanted: Slice) -> Mask:
        return self.grid.where(
            lambda index, pack: pack.mask(
                positions
                for name, groups in index.groups.items()
                if not (wanted.opset and "." in name)
                for positions in CaseGroup.of(groups[place] for place in wanted.places(name, groups))
            )
        )

    def _either(self, term: Term) -> Mask:
        """`dtype=1` is no term, but it is an attribute."""
        try:
            return self._meeting(term)
        except SearchError:
            is_loose = term.key and term.typed.text[len(term.key.text) :].startswith("=")
            if is_loose and (as_text := self._meeting(Term(None, (term.typed,)))).any():
                return as_text
            raise

    def _meeting(self, term: Term) -> Mask:
        words = [value.folded.strip("*") or "*" for value in term.values]  # text matches anywhere as it is
        match term.field:
            case "text":
                named = self._operators(lambda name: any(word in name.casefold() for word in words), True)
                return named | self._in_names(words) | self._in_messages(words) | self._in_attributes(words)
            case "case":
                return self._in_names(words)
            case "message":
                return self._in_messages(words)
            case "op" | "uses":
                return self._any(self._operator(value, term.field == "uses") for value in term.values)
            case "dtype":
                return self._any(map(self._dtype, term.values))
            case "opset":
                return self._any(map(self._opset, term.values))
            case "is":
                return self._any(self._trait(term, value) for value in term.values)
        every = range(len(self.grid.runs))
        columns = [self._column(term.key, term)] if term.key and term.field != "outcome" else every
        outcomes = {_choice(term, value, OUTCOMES, "an outcome") for value in term.values}
        return self._any(self._outcome(column, outcome) for column in columns for outcome in outcomes)

    def _any(self, masks: Iterable[Mask]) -> Mask:
        found = np.zeros(self.grid.size, bool)
        for mask in masks:
            found |= mask
        return found

    def _in_names(self, words: Sequence[str]) -> Mask:
        return self.grid.where(lambda _, pack: containing(pack.names, words))

    def _in_attributes(self, words: Sequence[str]) -> Mask:
        words = [word for word in words if self.shows_attributes or "=" in word]
        if not words:
            return self._any([])
        return self.grid.where(
            lambda _, pack: pack.mask(
                at for text, at in pack.settings.items() if any(w in text for w in words)
            )
        )

    def _in_messages(self, words: Sequence[str]) -> Mask:
        return self._any(self.grid.spread(at, said.containing(words)) for at, said in enumerate(self._said))

    @cached_property
    def _said(self) -> Sequence[Messages]:
        return self.messages()

    @cached_property
    def _flaky(self) -> Sequence[Sequence[int]]:
        return self.flaky()

    def _operators(self, is_wanted: Callable[[str], bool], anywhere: bool) -> Mask:
        return self.grid.where(
            lambda _, pack: pack.mask(
                at
                for name, at in (pack.operators if anywhere else pack.implicated).items()
                if is_wanted(name)
            )
        )

    def _operator(self, value: Word, anywhere: bool) -> Mask:
        pattern = re.sub(r"[\[?]", r"[\g<0>]", value.folded)  # only `*` is special

        def is_wanted(name: str) -> bool:
            return fnmatchcase(name.casefold(), pattern)

        known = {name for pack in self.grid.packs.values() for name in pack.operators}
        if not any(map(is_wanted, known)):
            known.update(self.specification().operators)
            if not any(map(is_wanted, known)):
                guess = nearest_operator(value.text, known)
                raise SearchError(f"No operator is named {value.text}.", value, guess)
        return self._operators(is_wanted, anywhere)

    def _dtype(self, value: Word) -> Mask:
        name = _DTYPE_NAMES.get(value.folded, value.folded)
        known = {*DTYPES, *(dtype for pack in self.grid.packs.values() for dtype in pack.dtypes)}
        if name not in known:
            fault = f"{value.text} is not a dtype, such as float32, bfloat16, int64 or bool."
            raise SearchError(fault, value, nearest(value.text, known))
        return self.grid.where(lambda _, pack: pack.mask([pack.dtypes.get(name, [])]))

    def _opset(self, value: Word) -> Mask:
        wanted = _opsets(value)
        in_force = {
            (name, version.since)
            for name, versions in self.specification().operators.items()
            for version in versions
            if version.since < wanted.stop and wanted.start <= version.until
        }
        return self.grid.where(
            lambda _, pack: (
                pack.mask(at for opset, at in pack.opsets.items() if opset in wanted)
                | pack.mask(at for version, at in pack.versions.items() if version in in_force)
            )
        )

    def _trait(self, term: Term, value: Word) -> Mask:
        if value.folded in OUTCOMES:
            return self._meeting(Term.of("outcome", value.text))
        trait = _choice(term, value, TRAITS, "one of")
        if trait == "disputed":
            return self.grid.where(lambda _, pack: pack.disputed)
        if trait == "expanded":
            return self.grid.where(lambda _, pack: pack.expanded)
        if trait == "different":
            seen = sum((self.grid.codes == code).any(axis=0).astype(np.uint8) for code in CODES.values())
            return np.asarray(seen) > 1
        if trait == "scored":
            return self._any(map(self.grid.scored, range(len(self.grid.runs))))
        outcome = "fail" if trait == "failing" else trait
        return self._any(self._outcome(column, outcome) for column in range(len(self.grid.runs)))

    def _outcome(self, column: int, outcome: str) -> Mask:
        codes, pack = self.grid.codes[column], self.grid.packs[self.grid.runs[column].index]
        if outcome == "flaky":
            return self.grid.spread(column, pack.mask([self._flaky[column]]))
        if outcome == "absent":
            return ~self._any(codes == code for code in CODES.values())
        if outcome == "fail":
            failed = self._any(codes == CODES[each] for each in FAILURES)
            return failed & self.grid.scored(column)
        return self._any([codes == CODES[Outcome(outcome)]])

    def _column(self, key: Word, term: Term) -> int:
        """By role, run id or backend; `cpu` also names a release of cpu where nothing else is `cpu`."""
        if key.folded in self.roles:
            return self.roles[key.folded]
        runs = [indexed.run for indexed in self.grid.runs]
        named = [at for at, run in enumerate(runs) if key.folded in (f"#{run.id}", run.backend.casefold())]
        named = named or [
            at for at, r in enumerate(runs) if r.backend.casefold().startswith(f"{key.folded}@")
        ]
        if len({runs[at].id for at in named}) == 1:
            return named[0]
        if named:
            choices = " or ".join(f"#{runs[at].id}" for at in named)
            fault = f"{key.text} has {len(named)} columns here. Name one by its run: {choices}."
            raise SearchError(fault, key, f"#{max(runs[at].id for at in named)}")
        columns = [
            name for name in dict.fromkeys([*self.roles, *(r.backend for r in runs)]) if name[0] != "#"
        ]
        fault = f"{key.text} is neither a field nor a column here ({', '.join(columns) or 'there is none'})."
        value = term.values[0]
        if guess := nearest(key.text, [*FIELDS, *columns]):
            raise SearchError(fault, key, guess)
        if value.folded in self.columns:  # as in `backend:tract`
            raise SearchError(f"{fault} A column takes an outcome.", term.typed, f"{value.text}:fail")
        if field := {**dict.fromkeys(OUTCOMES, "outcome"), **dict.fromkeys(DTYPES, "dtype")}.get(
            value.folded
        ):
            raise SearchError(fault, key, field)
        raise SearchError(
            f"{fault} To look for text with a colon, quote it.", term.typed, quoted(term.typed.text)
        )


def _choice(term: Term, value: Word, known: Collection[str], what: str) -> str:
    for name in (value.folded, SYNONYMS.get(value.folded)):
        if name and name in known:
            return name
    if value.text.startswith(("-", "!")):  # the nearest word would mean the opposite
        turned = None if term.is_negated or term.values[1:] else f"-{term.field}:{value.text[1:]}"
        raise SearchError("To leave out what matches, put a minus before the whole term.", term.typed, turned)
    raise SearchError(f"{value.text} is not {what}: {', '.join(known)}.", value, nearest(value.text, known))


def _opsets(value: Word) -> range:
    wanted = range(0)
    if found := _OPSETS.fullmatch(value.text):
        low, high = (int(found[2]),) * 2 if found[2] else (int(found[3]), int(found[4]))
        starts, stops = (
            {">": low + 1, "<": 1, "<=": 1},
            {"<": high, ">": _BEYOND_OPSETS, ">=": _BEYOND_OPSETS},
        )
        wanted = range(max(1, starts.get(found[1], low)), stops.get(found[1], high + 1))
    if not wanted:
        raise SearchError(f"{value.text} is not an opset or a range, such as 18, 13-17 or >=18.", value)
    return wanted
