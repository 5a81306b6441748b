"""Wheels, packs and runs from elsewhere, at the API."""

import io
import json
import tarfile

import pytest

from checks.things import CASES, WHEEL_NAME, wheel
from opverdict.fleet.caches import tidy
from opverdict.fleet.transfer import pack_to_tar
from opverdict.process.holds import mark_of
from opverdict.suites.catalog import Catalog
from opverdict_app.checks.service import plan_checks
from opverdict_app.checks.store import name_pack
from opverdict_app.runs.packs import store_pack
from opverdict_app.runs.store import runs_of_checks


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    (folder / "tiny.py").write_text(CASES)
    return Catalog(folder, {}).provide(str(folder / "tiny.py"), print)


def put_pack(api, pack, content=None):
    return api.put(f"/uploads/packs/{pack.digest}", content=content or b"".join(pack_to_tar(pack)))


def with_member(pack, name):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in filter(lambda path: path.is_file(), pack.folder.iterdir()):
            archive.add(path, path.name)
        archive.addfile(tarfile.TarInfo(name))
    return content.getvalue()


def test_a_wheel_is_kept_under_its_digest(api, tmp_path):
    content, digest = wheel()
    place = f"/uploads/wheels/{digest}"
    for name, body, status, words in [
        (WHEEL_NAME, content[:-1], 422, "does not match its digest"),
        (f"../{WHEEL_NAME}", content, 422, "a wheel's file name"),
        ("setup.py", content, 422, "a wheel's file name"),
        (WHEEL_NAME, bytes(2**20 + 1), 413, "1 MB"),
        (WHEEL_NAME, iter([bytes(2**20), b"x"]), 413, "1 MB"),
    ]:
        answer = api.put(place, params={"name": name}, content=body)
        assert (answer.status_code, words in answer.text) == (status, True), answer.text
    assert api.get(place).json() == {"is_stored": False}
    for _ in range(2):
        assert api.put(place, params={"name": WHEEL_NAME}, content=content).json() == {"is_stored": True}
    [kept] = (tmp_path / "wheels").glob("*/*.whl")
    assert (kept.parent.name, kept.name, kept.read_bytes()) == (digest, WHEEL_NAME, content)
    for ask in (api.get, lambda place: api.put(place, params={"name": WHEEL_NAME}, content=content)):
        mark_of(kept.parent).touch()  # as in a data folder that was a worker's
        assert ask(place).json() == {"is_stored": True}
        tidy(tmp_path, most_mb=0, keep_days=0)
        assert kept.exists()


def test_only_the_pack_that_the_digest_names_is_kept(api, pack, tmp_path):
    whole = b"".join(pack_to_tar(pack))
    for content, words in [
        (whole[:700], "ends too early"),
        (CASES.encode() * 9, "refused"),
        (whole.replace(b"Relu", b"Tanh", 1), "does not match its digest"),
        (with_member(pack, "../../outside"), "leaves the pack"),
        (with_member(pack, "cases.py"), "no case uses"),
    ]:
        answer = put_pack(api, pack, content)
        assert (answer.status_code, words in answer.text) == (422, True), answer.text
    assert not list((tmp_path / "packs").iterdir())
    suite = {"name": "mine", "pack": pack.digest}
    assert api.post("/uploads/suites", json=suite).status_code == 422
    assert put_pack(api, pack).status_code == 200
    assert api.post("/uploads/suites", json=suite | {"name": "onnx"}).status_code == 409
    mark_of(kept := tmp_path / "packs" / pack.digest).touch()
    assert api.post("/uploads/suites", json=suite).status_code == 200
    tidy(tmp_path, most_mb=0, keep_days=0)
    assert kept.exists()
    request = {"project": "p", "commit": "c", "backends": ["cpu"], "suites": ["nine"]}
    assert "mine" in api.post("/checks", json=request).json()["detail"]


def test_a_suite_keeps_its_name_when_a_release_builds_one_in_under_it(api, service, pack, tmp_path):
    def push(name, pack):
        return api.post("/uploads/suites", json={"name": name, "pack": pack.digest}).status_code

    def checked(commit):
        request = {"project": "p", "commit": commit, "backends": ["cpu"], "suites": ["ml"]}
        number = api.post("/checks", json=request).raise_for_status().json()["id"]
        plan_checks(service)
        with service.database.read() as connection:
            return [run.pack_digest for run in runs_of_checks(connection, [number])[number]]

    (tmp_path / "edited.py").write_text(CASES.replace("Relu", "Abs"))
    edited = Catalog(tmp_path / "elsewhere", {}).provide(str(tmp_path / "edited.py"), print)
    for each in (pack, edited):
        put_pack(api, each).raise_for_status()
    assert push("ml", pack) == 409
    with service.database.write() as connection:  # as an earlier release did
        name_pack(connection, "ml", store_pack(connection, pack))

    assert checked("a") == [pack.digest]
    assert (push("ml", edited), push("graphs", edited)) == (200, 409)
    assert checked("b") == [edited.digest] != [pack.digest]


def test_a_submission_is_recorded_whole_and_once_or_not_at_all(api, pack):
    odd = "<b>\0=1+1"
    details = {"log": odd, "x": float("nan")}
    results = [{"outcome": "pass"}, {"outcome": "wrong", "message": odd, "details": details}]
    run = {"backend": "npu", "suite": "tiny", "pack": pack.digest, "state": "finished", "positions": [0, 1]}
    run |= {"results": results, "environment": {odd: odd}}

    def submit(*runs):
        body = json.dumps({"project": "p", "commit": "c", "runs": runs})
        return api.post("/uploads/runs", content=body, headers={"Idempotency-Key": "k"})

    assert "has been uploaded" in submit(run).text
    build = {"project": "p", "commit": "c", "wheels": ["0" * 64]}
    assert "removed since; upload it again" in api.post("/builds", json=build).text
    put_pack(api, pack)
    for changes in [
        {"backend": "npu"},
        {"positions": [0, 2]},
        {"positions": [1, 0]},
        {"positions": [0], "results": results[:1]},  # part of a suite, passing for all of it
        {"results": results[:1]},
        {"results": [{"outcome": "great"}] * 2},
        {"results": [{"outcome": "pass", "run_ms": float("nan")}] * 2},
        {"results": [{"outcome": "wrong", "details": {"log": [1]}}] * 2},
    ]:
        assert submit(run, run | {"backend": "other"} | changes).status_code == 422, changes
    assert api.get("/runs").json()["total"] == 0
    narrowed = run | {"backend": "other", "selection": {"patterns": [odd]}, "options": {"x": details}}
    assert [submit(run, narrowed).json()["id"] for _ in range(2)] == [1, 1]
    runs = api.get("/checks/1").json()["runs"]
    assert [(run["state"], run["counts"]["pass"], run["counts"]["wrong"]) for run in runs] == [
        ("finished", 1, 1)
    ] * 2
    for number in (1, 2):
        assert api.get(f"/runs/{number}/results").json()["total"] == 2
        page = api.get(f"http://localhost/runs/{number}")
        assert (page.status_code, "<b>\0" in page.text, "&lt;b&gt;" in page.text) == (200, False, True)
