"""The words of a command that stand for paths."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

_OF_A_MODEL = ("model", "build", "threads", "python")
KNOWN = {
    "command": (*_OF_A_MODEL, "inputs", "outputs"),
    "compile_command": _OF_A_MODEL,
    "version_command": ("python",),
}
# Other braces are plain text, such as JSON's, or those of ${HOME} for a shell on the far side.
PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|(?<!\$)\{([A-Za-z_]\w*)\}", re.ASCII)


def check(setting: str, words: Sequence[str]) -> None:
    """Raises ValueError."""
    if not words or not words[0]:
        raise ValueError("must begin with a program")
    named = [found[2] for word in words for found in PLACEHOLDER.finditer(word) if found[2]]
    for name in named:
        if name not in KNOWN[setting]:
            choices = ", ".join(f"{{{each}}}" for each in KNOWN[setting])
            raise ValueError(
                f"{{{name}}} is no placeholder here; choose from {choices}, "
                f"or write {{{{{name}}}}} for that very text"
            )
    if setting == "command" and "outputs" not in named:
        raise ValueError("needs {outputs}, the folder for the program's answer, in one of its arguments")


def filled(words: Sequence[str], values: Mapping[str, object]) -> list[str]:
    return [PLACEHOLDER.sub(lambda found: found[1] or str(values[found[2]]), word) for word in words]
