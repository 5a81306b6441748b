"""Slack, Teams, mail and the rest, through Apprise."""

import logging
import re

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from opverdict.core.errors import OpverdictError
from opverdict_app.alerts.destinations import Destination, expand
from opverdict_app.alerts.outbox import DeliveryAttempt
from opverdict_app.alerts.rules.formats import as_text
from opverdict_app.alerts.senders.common import Undelivered, notice_in, refusal

logging.getLogger("apprise").propagate = False  # its warnings quote addresses

_ASSET = AppriseAsset(app_id="opverdict", app_desc="opverdict", image_url_mask="", image_url_logo="")
_TYPES = {"recovery": NotifyType.SUCCESS, "broken": NotifyType.WARNING}
# Apprise escapes a plain body, but not every title, bare mentions, or a mail header's encoded words.
_ACTIVE = re.compile(r"@(?=everyone|here|channel)|<(?=[@!#]|/?at>)|\](?=\()|=(?=\?)", re.IGNORECASE)


class Chat:
    def __init__(self, destination: Destination) -> None:
        self._apprise = Apprise(asset=_ASSET)
        if not self._apprise.add(expand(destination.address, destination.label)):
            raise OpverdictError(f"{destination.label} is not a URL that Apprise can use")

    def __call__(self, attempt: DeliveryAttempt, address: str) -> None:
        notice = notice_in(attempt.payload, address)
        with self._apprise.notify(
            title=_inert(notice.title),
            body=_inert(as_text(notice)),
            body_format=NotifyFormat.TEXT,
            notify_type=_TYPES.get(notice.kind, NotifyType.FAILURE),
        ) as result:
            if result:
                return
            status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        raise refusal(int(status[1])) if status else Undelivered("Apprise could not send it")


def _inert(text: str) -> str:
    return _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
