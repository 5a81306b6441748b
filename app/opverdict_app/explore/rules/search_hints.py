"""Why a search that was understood finds nothing, and what to type instead."""

from collections.abc import Sequence

import numpy as np

from opverdict_app.base.spelling import nearest, nearest_operator
from opverdict_app.explore.rules.search import OUTCOMES, SYNONYMS, TRAITS, Matcher
from opverdict_app.explore.rules.search_grammar import FIELDS, LOOSE_KEY, SearchError, Term, Word, quoted
from opverdict_app.explore.rules.specification import DTYPES

_LIKENESS = 0.75  # any word is valid as text, so only a near miss is taken for a slip


def hint_for(matcher: Matcher, search: str, terms: Sequence[Term]) -> SearchError:
    met = [matcher.select([term]) for term in terms]
    barren = [term for term, lines in zip(terms, met, strict=True) if not lines.any()]
    # First, since `tract` alone may well be in some message.
    for term in terms:
        if _is_word(term) and (meant := _as_term(matcher, search, term, terms)):
            return meant
    for term in barren:
        if _is_word(term) and (meant := _respelt(matcher, term.typed)):
            return meant
    # Without a guess, offer the search without the term that stands in the way.
    for at in reversed(range(len(terms)) if terms[1:] else ()):
        if np.logical_and.reduce([*met[:at], *met[at + 1 :]]).any():
            where = _with_minus(search, terms[at])
            beside = "" if terms[at] in barren else " together with the other terms"
            return SearchError(f"No case here matches {where.text}{beside}.", where, "")
    if barren:
        where = _with_minus(search, barren[0])
        return SearchError(f"No case here matches {where.text}.", where, "")
    return SearchError("No case here matches all of these terms.", Word(search, 0, len(search)), "")


def _is_word(term: Term) -> bool:
    return not term.key and not term.is_negated and term.values == (term.typed,)


def _with_minus(search: str, term: Term) -> Word:
    start, stop = term.typed.start, term.typed.stop
    start -= term.is_negated != ("!=" in search[start : term.values[0].start])
    return Word(search[start:stop], start, stop)


def _as_term(matcher: Matcher, search: str, term: Term, terms: Sequence[Term]) -> SearchError | None:
    """`trcat: wrong`, `tract wrong` and `'two words'` are plain text, but were hardly meant as that."""
    word = term.typed
    closing = search.find("'", word.start + 1)
    if word.text.startswith("'") and closing > word.start + 1:
        where = Word(search[word.start : closing + 1], word.start, closing + 1)
        return SearchError("Only double quotes hold words together.", where, quoted(where.text[1:-1]))
    keys = [*FIELDS, "name", *matcher.columns.values()]
    if (loose := LOOSE_KEY.match(search, word.start)) and loose.end() < len(search):
        if not matcher.select([term]).any() and (key := nearest(loose[1], keys, _LIKENESS)):
            where = Word(loose[0], *loose.span())
            fault = f"“{loose[0].strip()}” was taken for text, which no case has."
            return SearchError(fault, where, f"{'-' * (loose[2] == '!=')}{key}:")
        return None
    after = next((each.typed for each in terms if each.typed.start > word.start), None)
    is_outcome = after and after.folded in (*OUTCOMES, *SYNONYMS)
    if after and (word.folded in FIELDS or (word.folded in matcher.columns and is_outcome)):
        where = Word(search[word.start : after.stop], word.start, after.stop)
        return SearchError("Without a colon, these words are only text.", where, f"{word.text}:{after.text}")
    return None


def _respelt(matcher: Matcher, word: Word) -> SearchError | None:
    meanings = {
        **{name: f"{name}:fail" for name in matcher.columns.values()},
        **{name: f"is:{name}" for name in TRAITS},
        **{name: f"outcome:{name}" for name in OUTCOMES},
        **{name: f"dtype:{name}" for name in DTYPES},
    }
    operators = {name for pack in matcher.grid.packs.values() for name in pack.operators}
    if operator := nearest_operator(word.text, operators, _LIKENESS):
        meanings[operator.rpartition(".")[2]] = operator
    meant = meanings.get(nearest(word.text, meanings, _LIKENESS) or "")
    fault = f"No name, operator or message here has “{word.text}”."
    return SearchError(fault, word, meant) if meant else None
