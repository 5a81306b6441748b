"""The comparisons that `opverdict compare` has stored."""

from fastapi import APIRouter, HTTPException

from opverdict_app.models.comparing.store import (
    ComparisonSummary,
    StoredComparison,
    count_comparisons,
    get_comparison,
    list_comparisons,
)
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import Store

router = APIRouter(prefix="/comparisons", tags=["models"])


class ComparisonList(Paged):
    comparisons: list[ComparisonSummary]


@router.get("")
def find_comparisons(database: Store, window: Paging) -> ComparisonList:
    """The newest first."""
    with database.read() as connection:
        total, found = (
            count_comparisons(connection),
            list_comparisons(connection, window.limit, window.offset),
        )
    return ComparisonList.model_validate({**window.describe(total), "comparisons": found})


@router.get("/{comparison_id}")
def read_comparison(database: Store, comparison_id: int) -> StoredComparison:
    """One model on a base and a head."""
    with database.read() as connection:
        if (comparison := get_comparison(connection, comparison_id)) is None:
            raise HTTPException(404, f"There is no comparison {comparison_id}.")
    return comparison
