"""Reads in a session's verbose log who got the nodes, and why the provider declined some."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from opverdict.core.providers import CPU
from opverdict.core.text import shorten

_REASONS_GIVEN = 2
_LONGEST = 160  # characters of one reason
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HEADER = re.compile(r"^[\d :.-]+\[[VIWEF]:onnxruntime:[^\]\n]*?(\S+)\] ", re.MULTILINE)
_PLACED = re.compile(r"placed on \[(\w+)\]")

# The first that matches an entry gives its operator, if it names one, and a template of the reason.
_RULES = [
    (re.compile(pattern, re.DOTALL), reason)
    for pattern, reason in [
        # CUDA, WebGPU, and the others that have a registry of kernels
        (r"kernel not found in registries for Op type: (?P<op>\w+)", "no kernel for this version and type"),
        (r"Dropping the (?P<op>\w+) node.*? because (?P<why>.*)", r"\g<why>"),
        (r"kernel not supported\. Fallback.*? Op type: (?P<op>\w+)", "its kernel does not take this form"),
        (r"Force fallback to CPU execution for node", "onnxruntime deems the CPU faster"),
        # QNN
        (r"Validation FAILED for [^\n]*\((?P<op>\w+)\).*?REASON : (?P<why>[^\n]*)", r"\g<why>"),
        # TensorRT
        (r"No importer registered for op: (?P<op>\w+)", "no importer for the operator"),
        (r"\[\d+\] Assertion failed: (?P<why>[^\n]*)", r"\g<why>"),
    ]
]
# These two leave the reason in the entry before.
_NOT_ADDED = "Failed to add node"  # QNN
_INVALID = re.compile(r"backendValidateOpConfig\(\) failed.* with error code (\d+)")
_NOT_SUPPORTED = re.compile(r"Operator type: \[(\w+)\].* supported: \[0\]")  # CoreML and NNAPI
_CHECK = re.compile(r"(Is|Has|Check)\w*Supported")  # their functions that test a node

_PARTICULARS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\w+ node `[^`]*` will not be assigned.*", ""),
        (r"^\S+\.(?:cc|h):\d+ \S+ (.*? was (?:false|true)\. )?", ""),
        (r"(?<!type )(?<![\w`])`[^`]*`|\[[^\]]*\]", "…"),
        (r"\b([Nn]ode(?: name)?:|name:|input:) ?\S+", r"\1 …"),
    ]
]


def is_left_to_cpu(log: str, has_loaded: bool) -> bool:
    """A load can also fail before any provider is given a node."""
    places = set(_PLACED.findall(log))
    return places == {CPU} or not (places or has_loaded)


def reasons_in(log: str, operators: Collection[str]) -> str:
    """For nodes of these operators if it names any, since a function is declined before it is expanded."""
    found = [(operator, _without_names(reason)) for operator, reason in _declines(log)]
    own = [reason for operator, reason in found if operator in operators]
    reasons = own or [reason for operator, reason in found if operator is None] or [why for _, why in found]
    return "; ".join(sorted(set(filter(None, reasons)))[:_REASONS_GIVEN])


def _declines(log: str) -> Iterator[tuple[str | None, str]]:
    parts = _HEADER.split(_COLOUR.sub("", log))
    last_function = last = ""
    for function, entry in zip(parts[1::2], parts[2::2]):
        if (declined := _NOT_SUPPORTED.search(entry)) and _CHECK.search(last_function):
            yield declined[1], last
        for pattern, template in _RULES:
            if found := pattern.search(entry):
                reason = found.expand(template)
                if _NOT_ADDED in reason and (invalid := _INVALID.search(last)):
                    reason = f"QNN's backend rejects the node's types or settings (error {invalid[1]})"
                yield found.groupdict().get("op"), reason
                break
        last_function, last = function, entry


def _without_names(reason: str) -> str:
    """Or each node would be a cause of its own."""
    reason = reason.strip().partition("\n")[0]
    for pattern, replacement in _PARTICULARS:
        reason = pattern.sub(replacement, reason)
    return shorten(reason.strip(" .!"), _LONGEST)
