"""Commit statuses, and the one comment on a pull request."""

import httpx2

from opverdict.core.errors import OpverdictError
from opverdict_app.alerts.destinations import expand
from opverdict_app.alerts.outbox import DeliveryAttempt
from opverdict_app.alerts.rules.formats import as_markdown
from opverdict_app.alerts.rules.schema import Notice
from opverdict_app.alerts.senders.common import notice_in, web_address, web_client
from opverdict_app.base.config import GitHubOptions

_STATES = {None: "pending", "success": "success", "failure": "failure", "broken": "error"}
_MARK = "<!-- opverdict -->\n"
_DESCRIPTION_LIMIT = 140  # GitHub's
_PAGE_SIZE, _PAGES = 100, 30


class GitHub:
    def __init__(self, options: GitHubOptions) -> None:
        setting = "alerts.github.api_url"
        self._api = str(web_address(expand(options.api_url, setting), setting)).rstrip("/")
        token = expand(options.token, "alerts.github.token")
        if not (token and token.isascii() and token.isprintable()):
            raise OpverdictError("alerts.github.token is empty, or holds characters that no token has")
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def __call__(self, attempt: DeliveryAttempt, address: str) -> None:
        notice = notice_in(attempt.payload["notice"], address)
        repository = f"{self._api}/repos/{attempt.payload['repository']}"
        with web_client(self._headers) as client:
            if context := attempt.payload.get("context"):
                status = {
                    "state": _STATES[notice.conclusion],
                    "description": notice.gist[:_DESCRIPTION_LIMIT],
                    "target_url": notice.url,
                    "context": context,
                }
                commit = attempt.payload.get("head") or notice.commit
                client.post(f"{repository}/statuses/{commit}", json=status)
            else:
                others = [notice_in(each, address) for each in attempt.payload.get("others", ())]
                _comment(client, repository, [notice, *others])


def _comment(client: httpx2.Client, repository: str, notices: list[Notice]) -> None:
    """It is looked up each time, so that a lost answer makes no second one. A clean request gets none."""
    comments = f"{repository}/issues/{notices[0].pull_request}/comments"
    body = _MARK + "\n".join(as_markdown(each, len(notices)) for each in notices)
    if own := _find_own(client, comments):
        client.patch(f"{repository}/issues/comments/{own}", json={"body": body})
    elif any(each.name != "less_accurate" for notice in notices for each in notice.sections):
        client.post(comments, json={"body": body})


def _find_own(client: httpx2.Client, comments: str) -> int | None:
    for page in range(1, _PAGES + 1):
        found = client.get(comments, params={"per_page": _PAGE_SIZE, "page": page}).json()
        for comment in found:
            if (comment.get("body") or "").startswith(_MARK.strip()):
                return int(comment["id"])
        if len(found) < _PAGE_SIZE:
            break
    return None
