"""The list of alerts, as a page and as an Atom feed."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from opverdict_app.access.callers import needs
from opverdict_app.alerts import outbox
from opverdict_app.alerts.api import address_of, try_again
from opverdict_app.alerts.destinations import destinations_of
from opverdict_app.alerts.rules.formats import as_text
from opverdict_app.alerts.rules.schema import Notice
from opverdict_app.alerts.store import count_alerts, list_alerts
from opverdict_app.base.markdown import plain
from opverdict_app.runs.counts import Count
from opverdict_app.web.paging import PageNumber, Pager
from opverdict_app.web.parameters import Store, Text, TheService
from opverdict_app.web.rendering import link, render

router = APIRouter()

_PER_PAGE, _IN_FEED = 20, 50


def _counts_in(notice: Notice) -> Iterator[tuple[Count, str]]:
    """Its gist has a number and some words for each section."""
    parts = re.findall(r"(\d[\d,]*) ([^,]+)", notice.gist)
    for (number, words), section in zip(parts, notice.sections, strict=False):
        yield Count(int(number.replace(",", "")), f"{notice.url}/cases?{section.name}=new"), words


@router.get("/alerts")
def alerts_page(
    request: Request, service: TheService, project: Text = "", branch: Text = "", page: PageNumber = 1
) -> HTMLResponse:
    with service.database.read() as connection:
        pager = Pager.at(page, _PER_PAGE, count_alerts(connection, project=project, branch=branch))
        alerts = list_alerts(connection, project=project, branch=branch, limit=pager.size, offset=pager.start)
        deliveries = outbox.deliveries_of(connection, [alert.id for alert in alerts])
        failing, counts = outbox.failing(connection, limit=_PER_PAGE), outbox.count_failing(connection)
    return render(
        request,
        "alerts/alerts.html",
        alerts=alerts,
        pager=pager,
        deliveries=deliveries,
        failing=failing,
        failing_count=sum(counts.values()),
        has_destinations=bool(destinations_of(service.config.alerts)),
        feed=link("/alerts.atom", project=project, branch=branch),
        plain=plain,
        counts_in=_counts_in,
        live=counts["pending"] > 0,
    )


@router.post("/deliveries/{delivery_id}/retry", dependencies=[needs("trigger")])
def retry_button(service: TheService, delivery_id: int) -> RedirectResponse:
    try_again(service, delivery_id)  # if it has arrived meanwhile, the page says so
    return RedirectResponse("/alerts", 303)


@router.get("/alerts.atom")
def alerts_feed(request: Request, database: Store, project: Text = "", branch: Text = "") -> Response:
    with database.read() as connection:
        alerts = list_alerts(connection, project=project, branch=branch, limit=_IN_FEED)
    address = address_of(request)
    own = address + link("/alerts.atom", project=project, branch=branch)
    updated = max((alert.created_at for alert in alerts), default=datetime.fromtimestamp(0, UTC))
    feed = Element("feed", xmlns="http://www.w3.org/2005/Atom")
    _fill(feed, id=own, title="opverdict alerts", updated=updated.isoformat())
    _fill(SubElement(feed, "author"), name="opverdict")
    SubElement(feed, "link", rel="self", href=own)
    for alert in alerts:
        notice, entry = alert.notice.at(address), SubElement(feed, "entry")
        _fill(entry, id=f"urn:uuid:{alert.uuid}", title=notice.title, content=as_text(notice))
        _fill(entry, updated=alert.created_at.isoformat())
        SubElement(entry, "link", href=notice.url)
        SubElement(entry, "category", term=notice.kind)
    return Response(tostring(feed, "utf-8", xml_declaration=True), media_type="application/atom+xml")


def _fill(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = text
