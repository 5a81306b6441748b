"""Alerts, their deliveries, and a check's summary."""

from datetime import datetime

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from opverdict_app.access.callers import needs
from opverdict_app.alerts import outbox
from opverdict_app.alerts.announcing import report_of
from opverdict_app.alerts.outbox import Delivery
from opverdict_app.alerts.rules.formats import as_markdown
from opverdict_app.alerts.rules.notices import summary_of
from opverdict_app.alerts.rules.schema import Notice
from opverdict_app.alerts.store import count_alerts, list_alerts
from opverdict_app.base.service import Service
from opverdict_app.checks.api import require_check
from opverdict_app.web.paging import Paged, Paging
from opverdict_app.web.parameters import Store, Text, TheService

router = APIRouter(tags=["alerts"])


class AlertDocument(Notice):
    id: int
    created_at: datetime
    deliveries: list[Delivery]


class AlertList(Paged):
    alerts: list[AlertDocument]


class DeliveryList(Paged):
    deliveries: list[Delivery] = Field(description="`pending` ones are still being tried.")


def address_of(request: Request) -> str:
    return str(request.app.state.service.config.service.url or request.base_url).rstrip("/")


def try_again(service: Service, delivery_id: int) -> tuple[Delivery, bool]:
    with service.database.write() as connection:
        is_queued = bool(outbox.get_delivery(connection, delivery_id)) and outbox.retry(
            connection, delivery_id
        )
        delivery = outbox.get_delivery(connection, delivery_id)
    if delivery is None:
        raise HTTPException(404, f"There is no delivery {delivery_id}.")
    service.wake()
    return delivery, is_queued


@router.get("/alerts")
def find_alerts(
    request: Request, database: Store, window: Paging, project: Text = "", branch: Text = ""
) -> AlertList:
    """The newest first."""
    with database.read() as connection:
        total = count_alerts(connection, project=project, branch=branch)
        found = list_alerts(connection, project=project, branch=branch, **vars(window))
        sent = outbox.deliveries_of(connection, [alert.id for alert in found])
    alerts = [
        {**vars(alert), **dict(alert.notice.at(address_of(request))), "deliveries": sent[alert.id]}
        for alert in found
    ]
    return AlertList.model_validate({**window.describe(total), "alerts": alerts})


@router.get("/deliveries/failing")
def find_failing_deliveries(database: Store, window: Paging) -> DeliveryList:
    with database.read() as connection:
        total = sum(outbox.count_failing(connection).values())
        found = outbox.failing(connection, **vars(window))
    return DeliveryList.model_validate({**window.describe(total), "deliveries": found})


@router.post("/deliveries/{delivery_id}/retry", dependencies=[needs("trigger")])
def retry_delivery(service: TheService, delivery_id: int) -> Delivery:
    delivery, is_queued = try_again(service, delivery_id)
    if not is_queued:
        raise HTTPException(409, f"Delivery {delivery_id} is not failing.")
    return delivery


@router.get("/checks/{check_id}/summary")
def read_summary(request: Request, service: TheService, check_id: int) -> Notice:
    """All that the check found, by cause."""
    with service.database.read() as connection:
        check = require_check(connection, check_id)
    return summary_of(report_of(check)).at(address_of(request))


@router.get(
    "/checks/{check_id}/summary.md",
    response_class=Response,
    responses={200: {"content": {"text/markdown": {"schema": {"type": "string"}}}}},
)
def read_summary_as_markdown(request: Request, service: TheService, check_id: int) -> Response:
    return Response(as_markdown(read_summary(request, service, check_id)), media_type="text/markdown")
