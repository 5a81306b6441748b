"""The commands as a reproducer may show them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.process.child import is_secret
from opverdict.runtimes.command.placeholders import PLACEHOLDER

_LEFT_OUT = "LEFT_OUT"
_SETTING = re.compile(r"(-*([\w-]+)=).*", re.DOTALL)


def template_variables(backend: Backend, environment: Mapping[str, str]) -> dict[str, Any]:
    commands = {name: list(_shown(backend.options.get(name, ()))) for name in ("command", "compile_command")}
    return {"placeholder": PLACEHOLDER.pattern, **commands}


def _shown(words: Sequence[str]) -> Iterator[str]:
    """Without what looks like a credential: `--token X`, `PASSWORD=X`, or an address with a user."""
    for before, word in zip(["", *words], words):
        setting = _SETTING.fullmatch(word)
        if setting and _names_a_secret(setting[2]):
            yield setting[1] + _LEFT_OUT
        elif is_secret("", word) or (re.fullmatch(r"-[\w-]+", before) and _names_a_secret(before)):
            yield _LEFT_OUT
        else:
            yield word


def _names_a_secret(name: str) -> bool:
    return is_secret(name.replace("-", "_"), "")
