"""The service, as the commands of a CI job see it."""

import os
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx2

from opverdict.core.errors import OpverdictError
from opverdict.fleet.http import ServiceClient, ServiceError, Unreachable
from opverdict.fleet.requests import checked
from opverdict.fleet.transfer import file_chunks, pack_to_tar
from opverdict.fleet.uploads import Wheel
from opverdict.fleet.wheels import digest_of
from opverdict.suites.pack import Pack
from opverdict_app.cli.terminal import announce

Document = dict[str, Any]

_FIRST_PATIENCE = 3  # seconds of silence before saying so
_DEFAULT_PATIENCE = 30
_LONGEST_WAIT = 600  # seconds that one request may spend obeying Retry-After
_SLOW = httpx2.Timeout(600, connect=5)  # the service verifies or records an upload before it answers


@dataclass(frozen=True)
class Remote:
    client: ServiceClient

    @classmethod
    def from_environment(cls, scope: str = "trigger") -> Self:
        seconds = os.environ.get("OPVERDICT_RETRY_SECONDS") or str(_DEFAULT_PATIENCE)
        if not (seconds.isdecimal() and len(seconds) < 7):
            raise OpverdictError("OPVERDICT_RETRY_SECONDS must be a whole number below a million")
        client = ServiceClient.from_environment(patience=int(seconds))
        if not os.environ.get("OPVERDICT_TOKEN", "").strip():
            raise OpverdictError(
                f"set OPVERDICT_TOKEN; `opverdict token create NAME --scope {scope}` makes one"
            )
        return cls(client)

    def call(self, method: str, path: str, patience: float | None = None, **options: Any) -> Document:
        """Waits whenever the service, or a proxy, asks it to slow down."""
        waited = 0
        while True:
            try:
                return self._call(method, path, patience, **options)
            except ServiceError as error:
                if error.status != 429 or error.retry_after is None:
                    raise
                pause = max(1, error.retry_after)
                if (waited := waited + pause) > _LONGEST_WAIT:
                    raise
                announce(f"{error}; waiting {pause} s")
            time.sleep(pause)

    def _call(self, method: str, path: str, patience: float | None, **options: Any) -> Document:
        path, patience = f"/api/v1{path}", self.client.patience if patience is None else patience
        try:
            response = self.client.request(method, path, patience=min(patience, _FIRST_PATIENCE), **options)
        except Unreachable as error:
            if patience <= _FIRST_PATIENCE:
                raise
            announce(f"{error}; trying for up to {patience:.0f} s")
            response = self.client.request(method, path, patience=patience - _FIRST_PATIENCE, **options)
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise OpverdictError(f"{self.client.url} does not answer as an opverdict service") from None

    def create_check(self, path: str, idempotency_key: str | None, **options: Any) -> Document:
        """Always with a key, so that a retry after a lost answer makes no second check."""
        key = quote(os.fsencode(idempotency_key), safe="/:") if idempotency_key else uuid.uuid4().hex
        return self.call("POST", path, headers={"Idempotency-Key": key}, timeout=_SLOW, **options)

    def send_wheel(self, path: Path, project: str) -> str:
        name = checked(Wheel, {"name": path.name}, f"--wheel {path}: ").name
        digest, params = digest_of(path), {"name": name, "project": project}
        self._send(f"wheels/{digest}", name, params=params, content=lambda: file_chunks(path))
        return digest

    def send_pack(self, pack: Pack, suite: str, project: str | None) -> None:
        params = {"project": project} if project else {}
        self._send(
            f"packs/{pack.digest}", f"the pack of {suite}", params=params, content=lambda: pack_to_tar(pack)
        )

    def _send(self, place: str, title: str, **options: Any) -> None:
        if not self.call("GET", f"/uploads/{place}", params=options["params"]).get("is_stored"):
            announce(f"Uploading {title}")
            self.call("PUT", f"/uploads/{place}", timeout=_SLOW, **options)
