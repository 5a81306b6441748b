"""What the page of trends and its API route are asked, and what they answer."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query
from sqlalchemy import Connection

from opverdict_app.store.trends import Standing, standings
from opverdict_app.web.lookups import Columns, choose_columns
from opverdict_app.web.parameters import MAX_COLUMNS, Text

USUAL_RUNS, MOST_RUNS = 50, 200


@dataclass
class TrendRequest:
    suite: Text = ""
    backend: Text = ""
    project: Text = ""
    branch: Text = ""
    last: Annotated[int, Query(ge=2, le=MOST_RUNS, description="Runs for each backend.")] = USUAL_RUNS

    def resolve(self, connection: Connection) -> tuple[Columns, dict[str, list[Standing]]]:
        columns = choose_columns(connection, self.suite, ())
        names = [run.backend for run in columns.runs if self.backend in ("", run.backend)][:MAX_COLUMNS]
        return columns, standings(
            connection, columns.suite or "", names, self.last, self.project, self.branch
        )


Trends = Annotated[TrendRequest, Depends()]
