"""Packs and wheels, fetched from the service once and verified against their digests."""

import hashlib
import tempfile
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path

from opverdict.core.errors import OpverdictError
from opverdict.fleet.http import ServiceClient
from opverdict.fleet.transfer import pack_from_tar
from opverdict.process.locks import locked
from opverdict.suites.pack import Pack
from opverdict.suites.pack_cache import PackCache


@dataclass(frozen=True)
class Downloads:
    client: ServiceClient
    routes: str  # the address that has `packs/` and `wheels/` under it
    home: Path

    def pack(self, digest: str) -> Pack:
        pack_cache = PackCache(self.home)
        with locked(pack_cache.folder / "fetching" / f"{digest}.lock"):  # once for all of a host's slots
            if pack := pack_cache.get(digest):
                return pack
            with tempfile.TemporaryFile(dir=pack_cache.folder) as archive:
                self.client.download(f"{self.routes}/packs/{digest}", archive)
                return pack_from_tar(archive, pack_cache, digest)

    def wheel(self, digest: str) -> Path:
        folder = self.home / "wheels" / digest
        for path in folder.glob("*.whl"):
            return path
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="incoming-", dir=folder.parent) as scratch:
            draft = Path(scratch) / "wheel"
            with draft.open("w+b") as file:
                headers = self.client.download(f"{self.routes}/wheels/{digest}", file)
                if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                    raise OpverdictError(f"the service's copy of the wheel {digest} is damaged")
            name = _file_name(headers.get("content-disposition", ""))
            folder.mkdir(exist_ok=True)
            return draft.replace(folder / name)


def _file_name(disposition: str) -> str:
    header = EmailMessage()
    header["content-disposition"] = disposition
    name = Path(header.get_filename("")).name
    if not name.endswith(".whl"):
        raise OpverdictError(f"the service sent a wheel under the name {name!r}")
    return name
