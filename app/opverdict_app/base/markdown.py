"""Users' text inside Markdown. It is only ever put in code, where nothing is active."""

import re

from opverdict.core.text import printable, shorten, visible

_SPAN = re.compile(r"(`+) ?(.+?) ?(?<!`)\1(?!`)")


def flat(text: str, limit: int = 200) -> str:
    return shorten(visible(" ".join(printable(text).split())), limit)


def code(text: str, limit: int = 200) -> str:
    text = flat(text, limit)
    fence, pad = fence_for(text, 1), " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}" if text else ""


def plain(prose: str) -> str:
    return _SPAN.sub(r"\2", prose)


def fence_for(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
