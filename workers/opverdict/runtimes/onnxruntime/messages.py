"""Reads onnxruntime's exceptions."""

from __future__ import annotations

import re

from opverdict.executor.adapter import reads_as_refusal

_REFUSAL = re.compile(
    r"NOT_IMPLEMENTED|is not a registered function/op|No Op registered for|only \*guarantees\* support"
    r"|Provider type for .* is not set|Unrecognized attribute|fallback to CPU EP has been explicitly disabled"
    r"|is not currently registered or supported"
)
_MISSING_LOCALE = re.compile(r"Failed to construct locale with name:([^:]+):")
_STATUS = re.compile(r"^\[ONNXRuntimeError\] : \d+ : (\w+) : ")
# A path on the build machine, a line, and the signature of the C++ function that threw.
_THROWN_AT = re.compile(
    r"/\S*/(?P<place>[\w.]+:\d+) [^()\n]*(?:\((?:[^()\n]|\([^()\n]*\))*\)(?:::[^()\n]*)?>?)+"
    r"(?: const)?(?: \[with [^\]\n]*\])? "
)


def is_refusal(error: BaseException) -> bool:
    return lacks_kernel(error) or reads_as_refusal(error)


def lacks_kernel(error: BaseException) -> bool:
    """A refusal of the model, as opposed to one of an option."""
    return bool(_REFUSAL.search(str(error)))


def missing_locale(error: BaseException) -> str | None:
    found = _MISSING_LOCALE.search(str(error))
    return found[1] if found else None


def tidy(error: BaseException) -> str | None:
    """The message without the C++ that hides its cause. None if it is not one of the runtime's own."""
    text, is_ours = _STATUS.subn(r"\1: ", str(error).strip())
    return _THROWN_AT.sub(r"\g<place>: ", text) if is_ours else None
