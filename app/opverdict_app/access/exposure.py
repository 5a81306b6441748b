"""Who can reach the service, and what follows from that for reading and for the Host header."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request

from opverdict_app.access.store import has_had_tokens
from opverdict_app.base.config import ServiceOptions
from opverdict_app.base.database import Database

_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


@dataclass(frozen=True)
class Exposure:
    options: ServiceOptions
    listens_on_loopback: bool

    @property
    def _is_local(self) -> bool:
        # A URL on another host means that a proxy brings others here, whatever Host it sends.
        url = self.options.url
        return self.listens_on_loopback and (url is None or is_loopback(_host_of(url)))

    def is_personal(self, database: Database) -> bool:
        """A bare proxy makes anyone look local. A token, or `public`, shows that there are other users."""
        if self.options.public or not self._is_local:
            return False
        with database.glance() as connection:  # each time, since another process makes the first token
            return not has_had_tokens(connection)

    def is_from_owner(self, request: Request) -> bool:
        is_proxied = any(name in request.headers for name in _PROXY_HEADERS)
        return not is_proxied and self.is_personal(request.app.state.database)

    def require_known_host(self, request: Request) -> None:
        """Any web page could otherwise read a local service, by pointing its own name at 127.0.0.1."""
        if not self.listens_on_loopback:
            return
        host = _host_of("//" + request.headers.get("host", ""))
        if not host or not (is_loopback(host) or host == _host_of(self.options.url or "")):
            raise HTTPException(400, "Unknown host. To serve under this name, set url under [service].")
