"""One case in one run, with its evidence."""

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from opverdict.core.result import plain_message
from opverdict_app.diagnose.case_view import AskedCase
from opverdict_app.diagnose.graph_layout import HEIGHT, draw
from opverdict_app.runs.results import timing_of
from opverdict_app.web.rendering import render

router = APIRouter()


@router.get("/case")
def case_page(request: Request, view: AskedCase) -> HTMLResponse:
    found = view.evidence
    windows = found.inputs | {each.place: each.expected for each in found.outputs if each.expected}
    types = {name: f"{window.dtype} {window.shape}" for name, window in windows.items()}
    return render(
        request,
        "diagnose/case.html",
        view=view,
        message=plain_message(view.result),
        timing=timing_of(view.result),
        drawing=found.graph and draw(found.graph, found.input_names, found.output_names, types),
        box_height=HEIGHT,
    )
