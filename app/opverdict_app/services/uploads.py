"""Keeps uploaded wheels and packs. They are stored as data: nothing in them is run or imported here."""

import hashlib
import shutil
import tempfile
import zipfile
from pathlib import Path

from opverdict.core.errors import OpverdictError
from opverdict.fleet.transfer import pack_from_tar
from opverdict.fleet.uploads import PushedSuite
from opverdict.suites.catalog import Catalog
from opverdict.suites.pack import Pack
from opverdict.suites.shelf import Shelf
from opverdict_app.services.service import Service
from opverdict_app.services.trigger import Refused
from opverdict_app.store.packs import store_pack
from opverdict_app.store.uploads import name_pack


def scratch_folder(service: Service) -> tempfile.TemporaryDirectory[str]:
    """Beside the wheels, so that a finished upload needs only a rename."""
    (folder := service.settings.home / "wheels").mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="incoming-", dir=folder)


def has_wheel(service: Service, digest: str) -> bool:
    return any((service.settings.home / "wheels" / digest).glob("*.whl"))


def has_pack(service: Service, digest: str) -> bool:
    return (Shelf(service.settings.home).folder / digest).is_dir()


def keep_wheel(service: Service, upload: Path, digest: str, name: str) -> None:
    with upload.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise Refused(422, "the wheel does not match its digest")
    if not zipfile.is_zipfile(upload):
        raise Refused(422, f"{name} is not a zip archive, as every wheel is")
    (draft := upload.with_name(digest)).mkdir()
    shutil.move(upload, draft / name)
    try:
        draft.rename(service.settings.home / "wheels" / digest)
    except OSError:
        if not has_wheel(service, digest):  # else its twin came first
            raise


def keep_pack(service: Service, upload: Path, digest: str) -> None:
    with upload.open("rb") as file:
        try:
            pack_from_tar(file, Shelf(service.settings.home), digest)
        except OpverdictError as error:
            raise Refused(422, str(error)) from error


def uploaded_pack(service: Service, digest: str) -> Pack:
    if pack := Shelf(service.settings.home).get(digest):
        return pack
    raise Refused(422, f"no pack with the digest {digest} has been uploaded")


def push_suite(service: Service, suite: PushedSuite) -> None:
    if Catalog(service.settings.home, service.config.suites).is_name(suite.name):
        raise Refused(409, f"{suite.name} is a built-in or configured suite; choose another name")
    pack = uploaded_pack(service, suite.pack)
    with service.database.write() as connection:
        name_pack(connection, suite.name, store_pack(connection, pack))
