"""JSON webhooks, signed as the Standard Webhooks specification says."""

import base64
import hmac
import json
import time

from opverdict.core.errors import OpverdictError
from opverdict_app.alerts.destinations import Destination, expand
from opverdict_app.alerts.outbox import DeliveryAttempt
from opverdict_app.alerts.senders.common import notice_in, web_address, web_client


class Webhook:
    def __init__(self, destination: Destination) -> None:
        label, secret = destination.label, destination.secret
        self._url = web_address(expand(destination.address, label), label)
        self._key = _key_of(expand(secret, f"the secret of {label}"), label) if secret else None

    def __call__(self, attempt: DeliveryAttempt, address: str) -> None:
        notice = notice_in(attempt.payload, address).model_dump(mode="json")
        body, now = json.dumps({"delivery": attempt.uuid, **notice}), str(int(time.time()))
        headers = {"Content-Type": "application/json", "Webhook-Id": attempt.uuid, "Webhook-Timestamp": now}
        if self._key is not None:
            digest = hmac.digest(self._key, f"{attempt.uuid}.{now}.{body}".encode(), "sha256")
            headers["Webhook-Signature"] = f"v1,{base64.b64encode(digest).decode()}"
        with web_client(headers) as client, client.stream("POST", self._url, content=body):
            pass  # the answer's body, which may be endless, is not read


def _key_of(secret: str, label: str) -> bytes:
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        raise OpverdictError(
            f"the secret of {label} starts with whsec_, so the rest must be base64"
        ) from None
