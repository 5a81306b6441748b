"""From names on a command line to what will be run. Needs no database."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opverdict.core.errors import OpverdictError
from opverdict.process.child import never
from opverdict.suites.catalog import recipe_for
from opverdict.suites.pack import Pack
from opverdict.suites.shelf import Shelf
from opverdict_app.config import Config
from opverdict_app.rules.selection import Selection


@dataclass(frozen=True)
class Workload:
    suite: str
    pack: Pack
    positions: Sequence[int]
    selection: dict[str, Any]


def plan_workloads(
    home: Path,
    config: Config,
    suites: Sequence[str],
    selection: Selection,
    announce: Callable[[str], None],
    should_stop: Callable[[], bool] = never,
) -> list[Workload]:
    shelf = Shelf(home)
    recipes = {suite: recipe_for(suite) for suite in suites}
    packs = {}
    for suite, recipe in recipes.items():
        pack = shelf.find(recipe)
        if pack is None:
            announce(f"Building the pack of {suite}, once")
            pack = shelf.build(recipe, should_stop)
        packs[suite] = pack
    _refuse_unknown_names(selection, list(packs.values()))
    workloads = [
        Workload(suite, pack, positions, selection.to_json())
        for suite, pack in packs.items()
        if (positions := selection.positions(pack.infos))
    ]
    if not workloads:
        raise OpverdictError("no case is selected")
    return workloads


def _refuse_unknown_names(selection: Selection, packs: Sequence[Pack]) -> None:
    """A mistyped name must not shrink the run in silence."""
    names = [info.name for pack in packs for info in pack.infos]
    for unknown in selection.unknown_names(names):
        close = difflib.get_close_matches(unknown, names, n=1)
        raise OpverdictError(
            f"there is no case {unknown!r}" + (f"; did you mean {close[0]!r}?" if close else "")
        )
