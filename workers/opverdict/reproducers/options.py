"""Which of a backend's options may be given away."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from opverdict.process.secrecy import is_secret


def without_secrets(
    options: Mapping[str, Any], is_public: Callable[[str], bool], left_out: list[str], prefix: str = ""
) -> dict[str, Any]:
    """`is_public` is asked of each text. The names of the other options are added to `left_out`."""
    kept = {}
    for name, value in options.items():
        words = re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name)
        items = value if isinstance(value, list | tuple) else [value]
        if is_secret(words, ""):
            left_out.append(prefix + name)
        elif isinstance(value, Mapping):
            kept[name] = without_secrets(value, is_public, left_out, f"{prefix}{name}.")
        elif all(is_public(x) if isinstance(x, str) else isinstance(x, int | float | None) for x in items):
            kept[name] = value
        else:
            left_out.append(prefix + name)
    return kept
