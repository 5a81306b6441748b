"""What every format is read into: entries, indexed so that a case meets only those that may match it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opverdict.core.case import CaseInfo, Tolerance

Action = Literal["include", "skip", "tolerance"]
Test = Callable[[str, CaseInfo], object]  # of the name as the list's format spells it, and the case

_PREFIX = "test_"
_KEY_LENGTH = len(_PREFIX) + 3
_LEADING_WORD = re.compile(r"\^?((?:\w(?![*?{]))*)")


@dataclass(frozen=True, eq=False)
class Entry:
    action: Action
    place: str  # a line or a field
    text: str  # as written
    test: Test
    needle: str = ""  # text that the name must hold for `test` to be true
    exact: bool = False  # the needle is the whole name
    reason: str = ""
    adjust: Callable[[Tolerance], Tolerance] = lambda tolerance: tolerance
    hint: str = ""  # added when it is reported as unmatched
    implied: bool = False  # by the format; nobody wrote it, so it is never reported


class CaseList:
    def __init__(
        self,
        path: Path,
        entries: Sequence[Entry],
        spell: Callable[[CaseInfo], str] = lambda info: info.name,
        allow_list: str | None = None,  # its name in a skip's reason, if it skips what it does not include
    ) -> None:
        self.path, self.entries, self.allow_list, self._spell = path, entries, allow_list, spell
        self._actions = {entry.action for entry in entries}
        self._by_name: dict[str, list[int]] = defaultdict(list)
        self._by_key: dict[str, list[int]] = defaultdict(list)
        self._others: list[int] = []
        for position, entry in enumerate(entries):
            if entry.exact:
                self._by_name[with_prefix(entry.needle)].append(position)
            elif entry.needle.startswith(_PREFIX) and len(entry.needle) >= _KEY_LENGTH:
                self._by_key[entry.needle[:_KEY_LENGTH]].append(position)
            else:
                self._others.append(position)

    def matching(self, info: CaseInfo, action: Action) -> Iterator[Entry]:
        """In the order of the file."""
        if action in self._actions:
            name = self._spell(info)
            yield from (
                each for each in self._candidates(name) if each.action == action and each.test(name, info)
            )

    def unmatched(self, infos: Sequence[CaseInfo]) -> list[Entry]:
        left = {entry for entry in self.entries if not entry.implied}
        for info in infos:
            name = self._spell(info)
            left -= {entry for entry in self._candidates(name) if entry in left and entry.test(name, info)}
        return [entry for entry in self.entries if entry in left]

    def _candidates(self, name: str) -> list[Entry]:
        positions = [*self._others, *self._by_name.get(with_prefix(name), ())]
        start = -1
        while (start := name.find(_PREFIX, start + 1)) >= 0:
            positions += self._by_key.get(name[start : start + _KEY_LENGTH], ())
        entries = self.entries
        return [entries[at] for at in sorted({at for at in positions if entries[at].needle in name})]


def needle_of(pattern: str) -> str:
    """Text that every match of a regex holds: its leading word, unless `|` offers a way round it."""
    outside = re.sub(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", "", pattern, flags=re.DOTALL)
    depth = 0
    for character in outside:
        depth += (character == "(") - (character == ")")
        if character == "|" and depth == 0:
            return ""
    word = _LEADING_WORD.match(pattern)
    # A comment may hold an unpaired bracket, or stand between a letter and its `*`.
    return word[1] if word and "#" not in pattern else ""


def searching(pattern: re.Pattern[str]) -> Test:
    return lambda name, info: pattern.search(name)


def folders_of(info: CaseInfo) -> list[str]:
    """The case's folder, last, after any parents that its name holds. Empty for a case of an operator file.

    A data root's case is named by its folder or, where that repeats, by its path or its model's. Cases of
    operator files are named FILE_STEM/GROUP/CASE; other projects' regexes were not written for those.
    """
    parts = info.name.split("/")
    if len(parts) > 1 and parts[-1].lower().endswith((".onnx", ".ort")):
        return parts[:-1]
    return parts if len(parts) < 3 or parts[-1].startswith(_PREFIX) else []


def with_prefix(name: str) -> str:
    return _PREFIX + name.removeprefix(_PREFIX)


def backend_test_name(info: CaseInfo, suffix: str) -> str:
    """As ONNX's Python runner names the case, given a suffix such as `_cpu`. Empty if it has no folder."""
    folders = folders_of(info)
    return with_prefix(folders[-1]) + suffix if folders else ""


def opset_label(info: CaseInfo) -> str:
    """The `opset<N>` folder that the case's name shows, or else its model's opset in that form."""
    labels = [folder for folder in folders_of(info)[:-1] if re.fullmatch(r"opset\d+", folder)]
    return labels[-1] if labels else f"opset{info.opset}"
