"""The list of checks, and how a commit stands by all of them."""

from collections.abc import Sequence

from fastapi import APIRouter, Request
from pydantic import Field
from sqlalchemy import Connection

from opverdict_app.checks.api import CheckDocument, check_documents
from opverdict_app.checks.rules.check import Conclusion
from opverdict_app.checks.rules.current import Current, current_checks
from opverdict_app.checks.store import count_checks, list_checks
from opverdict_app.gate.store.history import left_open
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import Store, Text

router = APIRouter(tags=["checks"])


class CheckList(Paged):
    checks: list[CheckDocument]
    conclusion: Conclusion | None = Field(
        default=None,
        description="With `commit`: the worst of its checks, but for what was run again, or "
        "`failure` if its branch had an open regression or slowdown there. "
        "Null without any, or if one that is unfinished may yet fail.",
    )


def _conclusion(connection: Connection, current: Sequence[Current]) -> Conclusion | None:
    worst = current[0].conclusion if current else None
    if worst is Conclusion.SUCCESS:
        for line in {(each.check.project, each.check.line) for each in current}:
            own = [each for each in current if (each.check.project, each.check.line) == line]
            if left_open(connection, own).unfixed:
                return Conclusion.FAILURE
    return worst


@router.get("/checks")
def find_checks(
    request: Request,
    database: Store,
    window: Paging,
    project: Text = "",
    branch: Text = "",
    commit: Text = "",
) -> CheckList:
    """The newest first."""
    with database.read() as connection:
        total = count_checks(connection, project=project, branch=branch, commit=commit)
        found = list_checks(connection, project=project, branch=branch, commit=commit, **vars(window))
        every = (
            list_checks(connection, project=project, branch=branch, commit=commit, limit=total)
            if commit
            else []
        )
        worst = _conclusion(connection, current_checks(every))
        return CheckList.model_validate(
            {
                **window.describe(total),
                "checks": check_documents(request, connection, found),
                "conclusion": worst,
            }
        )
