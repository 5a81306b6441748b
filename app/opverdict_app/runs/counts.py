"""A number of cases and the address of their list, made together so that they cannot disagree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from opverdict_app.runs.rules.run import Run
from opverdict_app.runs.rules.scores import Cell, Kind
from opverdict_app.web.rendering import link


class Count(NamedTuple):
    """What the macro `count` draws."""

    size: int
    address: str


@dataclass(frozen=True)
class Counted:
    """A group of cases, any part of which can be counted and listed."""

    cell: Cell
    address: Callable[[Kind | None, str], str]

    def of(self, kind: Kind | None = "scored", outcome: str = "") -> Count:
        """Without a kind, every case. Beside the outcomes there are `failing` and `pending`."""
        return Count(self.cell.size(kind, outcome), self.address(kind, str(outcome)))


def _extended(address: str, **parameters: object) -> str:
    path, hash_sign, anchor = address.partition("#")
    more = link("", **parameters)
    return path + (more.replace("?", "&") if "?" in path else more) + hash_sign + anchor


def listed_at(address: str, cell: Cell) -> Counted:
    """For a list that takes `kind` and `outcome`, as a run's and an operator's do."""
    return Counted(cell, lambda kind, outcome: _extended(address, outcome=outcome, kind=kind))


def found_at(address: str, run_id: int, cell: Cell) -> Counted:
    """For one column of a search."""
    return Counted(
        cell,
        lambda *words: _extended(address, only=[f"{run_id}:{word}" for word in words if word]),
    )


def run_cases(run: Run, cell: Cell) -> Counted:
    """A run's page has only results, so cases that lack one are listed by a search."""
    results, cases = (
        listed_at(f"/runs/{run.id}#results", cell),
        found_at(f"/search?run={run.id}", run.id, cell),
    )

    def address(kind: Kind | None, outcome: str) -> str:
        lacks_results = run.done < run.total and outcome in ("", "pending")
        return (cases if lacks_results else results).address(kind, outcome)

    return Counted(cell, address)
