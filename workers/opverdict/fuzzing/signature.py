"""The name of a cause, which is the same whatever graph it was first seen in."""

import itertools
import re
from collections.abc import Collection

from opverdict.core.causes import cause_of
from opverdict.core.result import Outcome, Result, plain_message
from opverdict.reducing.sameness import kind_of_wrong

_MOST_WORDS = 12  # from the end of a message, where it is most particular


def optimisers_of(result: Result) -> list[str]:
    blamed = result.evidence.optimization
    return sorted(blamed.optimizers) if blamed else []


def signature_of(result: Result, operators: Collection[str], is_shrunk: bool = True) -> str:
    """OUTCOME/OPERATORS/OPTIMISER, with the gist of the message where no optimiser is to blame."""
    named = ("" if is_shrunk else "unshrunk ") + ("+".join(sorted(operators)) or "any")
    return f"{result.outcome}/{named}/{'+'.join(optimisers_of(result)) or _gist(result, operators)}"


def is_located(result: Result, operators: Collection[str]) -> bool:
    """Whether its message says where the fault lies."""
    key = cause_of(result.outcome, sorted(operators), plain_message(result))
    return result.outcome is not Outcome.WRONG and not key.operators


def _gist(result: Result, operators: Collection[str]) -> str:
    """Words alone, so that it can be typed. Numbers go, since each release moves its lines of source."""
    if result.outcome is Outcome.WRONG:
        gist = kind_of_wrong(result)
    else:
        gist = cause_of(result.outcome, sorted(operators), plain_message(result)).gist
    words = [word for word in re.findall(r"\w(?:[\w.]*\w)?", gist) if word not in ("N", "NAME", "PATH")]
    words = [word for word, _ in itertools.groupby(words)]  # a list may have any length
    return " ".join(words[-_MOST_WORDS:])
