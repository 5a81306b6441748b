"""Gathers what is known of one backend, for its page and the API alike."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException
from sqlalchemy import Connection

from opverdict_app.explore.lookups import DEFAULT_SUITE, choose_columns
from opverdict_app.explore.rules.standings import Standing
from opverdict_app.explore.standings import description_of, standings_of
from opverdict_app.fleet.store import reported_backends
from opverdict_app.publish.rules import Troubles
from opverdict_app.runs.api import Focused
from opverdict_app.runs.results import unpassed_of
from opverdict_app.runs.store import Choices, default_columns, list_runs
from opverdict_app.web.parameters import Text, TheService


class Briefing(NamedTuple):
    description: str
    choices: Choices
    suites: list[str]  # on which it has a column
    standings: list[Standing]  # on those that were asked for
    troubles: Troubles  # of the finished runs among them


@dataclass
class BriefingRequest:
    service: TheService
    focus: Focused
    name: Text
    suite: Text = ""

    def resolve(self, connection: Connection) -> Briefing:
        """Each suite speaks through the run that its matrix shows."""
        configured = self.service.config.backends
        description = description_of(self.name, configured)
        is_known = description or (self.name and list_runs(connection, limit=1, backend=self.name))
        if not is_known and self.name not in reported_backends(connection):
            raise HTTPException(404, f"There is no backend {self.name}.")
        columns = choose_columns(connection, self.focus, self.suite, ())
        runs = [
            run
            for suite in sorted(columns.suites, key=lambda suite: (suite != DEFAULT_SUITE, suite))
            for run in (
                columns.runs if suite == columns.suite else default_columns(connection, self.focus, suite)
            )
            if run.backend == self.name
        ]
        shown = [run for run in runs if self.suite in ("", run.suite)]
        unpassed = {run.id: [*unpassed_of(connection, run).values()] for run in shown if not run.is_active}
        standings = sorted(
            standings_of(connection, shown, configured), key=lambda each: shown.index(each.run)
        )
        return Briefing(
            description, columns.choices, [run.suite for run in runs], standings, Troubles(unpassed)
        )


Briefed = Annotated[BriefingRequest, Depends()]
