"""What a mistyped name was meant to be."""

import difflib
from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """In any letter case. A name that begins with the word comes before one that is only like it."""
    word, spelling = word.casefold(), {name.casefold(): name for name in sorted(known)}
    begun = [name for name in spelling if name.startswith(word)]
    close = difflib.get_close_matches(word, begun, 1, 0) or difflib.get_close_matches(
        word, spelling, 1, likeness
    )
    return spelling[close[0]] if close else None


def nearest_operator(word: str, operators: Iterable[str], likeness: float = 0.6) -> str | None:
    """Whatever domain either is given. Of namesakes, it takes the one with the shortest."""
    by_own = {name.rpartition(".")[2]: name for name in sorted(operators, key=lambda n: (-len(n), n))}
    return by_own.get(nearest(word.rpartition(".")[2] or word, by_own, likeness) or "")
