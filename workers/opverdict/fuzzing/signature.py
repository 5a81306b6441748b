"""The name of a cause, which is the same whatever graph it was first seen in."""

import re
from collections.abc import Collection

from opverdict.core.causes import cause_of, normalise
from opverdict.core.result import Outcome, Result, plain_message

_UNSHRUNK = "unshrunk"  # in place of the operators
_MOST_WORDS = 12  # from the end of a message, where it is most particular
_VALUES_DIFFER = "values differ"


def optimisers_of(result: Result) -> list[str]:
    blamed = result.evidence.optimization
    return sorted(blamed.optimizers) if blamed else []


def signature_of(result: Result, operators: Collection[str] | None) -> str:
    """OUTCOME/OPERATORS/OPTIMISER, with the gist of the message where no optimiser is to blame."""
    named = _UNSHRUNK if operators is None else "+".join(sorted(operators)) or "any"
    return f"{result.outcome}/{named}/{'+'.join(optimisers_of(result)) or _gist(result, operators or ())}"


def is_located(result: Result, operators: Collection[str]) -> bool:
    """Whether its message says where the fault lies."""
    key = cause_of(result.outcome, sorted(operators), plain_message(result))
    return result.outcome is not Outcome.WRONG and not key.operators


def _gist(result: Result, operators: Collection[str]) -> str:
    """Words alone, so that it can be typed. Numbers go, since each release moves its lines of source."""
    message = plain_message(result)
    if result.outcome is Outcome.WRONG:
        gist = _VALUES_DIFFER if _VALUES_DIFFER in message.partition("\n")[0] else normalise(message)
    else:
        gist = cause_of(result.outcome, sorted(operators), message).gist
    words = [word for word in re.findall(r"\w(?:[\w.]*\w)?", gist) if word not in ("N", "NAME", "PATH")]
    return " ".join(words[-_MOST_WORDS:])
