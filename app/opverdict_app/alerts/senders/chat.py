"""Slack, Teams, mail and the rest, through Apprise."""

import json
import logging
import re

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.conversion import convert_between
from apprise.plugins.workflows import NotifyWorkflows

from opverdict.core.errors import OpverdictError
from opverdict.core.text import shorten
from opverdict_app.alerts.destinations import Destination, expand
from opverdict_app.alerts.outbox import DeliveryAttempt
from opverdict_app.alerts.rules.formats import cut_to_fit, text_lines
from opverdict_app.alerts.rules.schema import Notice
from opverdict_app.alerts.senders.common import Undelivered, notice_in, refusal

logging.getLogger("apprise").propagate = False  # its warnings quote addresses

_ASSET = AppriseAsset(app_id="opverdict", app_desc="opverdict", image_url_mask="", image_url_logo="")
_TYPES = {"recovery": NotifyType.SUCCESS, "broken": NotifyType.WARNING}
# Apprise escapes a plain body, but not every title, bare mentions, a mail header's encoded words, or the
# {{DATE()}} of a card.
_ACTIVE = re.compile(
    r"@(?=everyone|here|channel)|<(?=[@!#]|/?at>|users/)|\](?=\()|=(?=\?)|\{(?=\{)", re.IGNORECASE
)
_TEAMS_LIMIT = 12_000  # characters of JSON; Teams takes 28 KB with the card, and may count them in UTF-16
_SHARE = 0.95  # of a limit; the rest is for what Apprise adds, such as the title's markup and pings


class Chat:
    def __init__(self, destination: Destination) -> None:
        self._services = Apprise(asset=_ASSET)  # one address may list several
        if not self._services.add(expand(destination.address, destination.label)):
            raise OpverdictError(f"{destination.label} is not a URL that Apprise can use")

    def __call__(self, attempt: DeliveryAttempt, address: str) -> None:
        notice = notice_in(attempt.payload, address)
        if faults := [fault for service in self._services if (fault := _send(service, notice))]:
            raise min(faults, key=lambda fault: fault.is_final)


def _send(service: NotifyBase, notice: Notice) -> Undelivered | None:
    if isinstance(service, NotifyWorkflows):
        form, (title, body) = NotifyFormat.MARKDOWN, _card_message(notice)
    else:
        form, (title, body) = NotifyFormat.TEXT, _plain_message(service, notice)
    kind = _TYPES.get(notice.kind, NotifyType.FAILURE)
    sender = Apprise(service, asset=_ASSET)
    with sender.notify(title=title, body=body, body_format=form, notify_type=kind) as result:
        if result:
            return None
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    return refusal(int(status[1])) if status else Undelivered("Apprise could not send it")


def _plain_message(service: NotifyBase, notice: Notice) -> tuple[str, str]:
    """Apprise would send it whole, to be refused, or else cut off the link."""
    limit, form = service.body_maxlen, service.resolve_format(NotifyFormat.TEXT)
    title = shorten(_inert(notice.title), max(service.title_maxlen or min(limit // 4, 250), 10))
    counted = [title] if service.overflow_amalgamate_title or not service.title_maxlen else []

    def fits(lines: list[str]) -> bool:
        if service.overflow_mode == OverflowMode.SPLIT or limit <= 0:
            return True
        sent = service.dialect_convert(_escaped("\n".join([*counted, *lines]), form), form)
        return bool(len(sent.encode("utf-16-le")) / 2 <= limit * _SHARE)  # an emoji may count as two

    lines = [*map(_inert, text_lines(notice))]
    return title, "\n".join(cut_to_fit(lines, f"The check: {notice.url}", fits))


def _card_message(notice: Notice) -> tuple[str, str]:
    """For Teams, whose title is neither escaped nor wrapped, and whose text breaks only at blank lines."""
    urls = (entry.url for section in notice.sections for entry in section.entries)
    links = {f"Details: {url}": f"[Details]({url})" for url in urls}
    lines = map(str.strip, [notice.title.removeprefix(f"{notice.gist}: "), *text_lines(notice)])
    blocks = [links.get(line) or _escaped(_inert(line), NotifyFormat.MARKDOWN) for line in lines]

    def fits(kept: list[str]) -> bool:
        return len(json.dumps("\n\n".join(kept))) <= _TEAMS_LIMIT

    return notice.gist, "\n\n".join(cut_to_fit(blocks, f"[The check]({notice.url})", fits))


def _escaped(text: str, form: NotifyFormat) -> str:
    return str(convert_between(NotifyFormat.TEXT, form, text))  # type: ignore[no-untyped-call]


def _inert(text: str) -> str:
    return _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
