"""What the service tells of a backend, and what a developer's machine makes of it."""

import dataclasses
import hashlib

import pytest

from opverdict.backends.catalog import find_backend
from opverdict.backends.definition import Backend, ListFile
from opverdict.backends.environments import Environments
from opverdict.core.errors import OpverdictError
from opverdict.core.result import Outcome
from opverdict.fleet.portable import PortableBackend
from opverdict.fleet.worker import Worker
from opverdict_app.diagnose.replay.backends import stand_in_for
from opverdict_app.diagnose.replay.cases import wanted_findings
from opverdict_app.diagnose.replay.documents import FetchedCheck, FetchedRun, ListedCase
from opverdict_app.fleet.coordinator import DatabaseCoordinator
from support.checked import CheckedHistory
from support.house import open_house
from support.wheels import toy_wheel

SECRETIVE = Backend(
    "npu",
    "onnx-backend",
    {"module": "npu", "arguments": {"apiKey": "s3cret", "farm": "https://s3cret/", "level": 2}},
    packages=("onnx", "sdk @ https://me:s3cret@localhost/sdk.whl"),
    env={"LICENCE": "s3cret"},
    lists=(ListFile("/s3cret/skips.toml"),),
)


def check_of(backend=None, **fields):
    known = {"id": 1, "project": "p", "commit": "c", "pull_request": None, "conclusion": "failure"}
    known |= {"build": {}, "fail_on_new": False, "runs": [], "findings": {}, "is_submitted": False}
    known["backends"] = {backend.name: PortableBackend.of(backend)} if backend else {}
    return FetchedCheck(**known | fields)


def stand_in(check, name, **options):
    run = FetchedRun(backend=name, suite="onnx", pack_digest="0" * 64, environment={}, options=options)
    return stand_in_for(check, run, {}, None, {})


def test_a_definition_leaves_its_secrets_behind():
    portable = PortableBackend.of(SECRETIVE)
    assert "s3cret" not in portable.model_dump_json()
    assert portable.options == {"module": "npu", "arguments": {"level": 2}}
    assert portable.left_out == ["env.LICENCE", "lists", "arguments.apiKey", "arguments.farm"]

    own = PortableBackend.of(Backend("own", "mine:Adapter", {"licence": "s3cret", "cores": [1, 2]}))
    assert (own.options, own.left_out) == ({"cores": [1, 2]}, ["licence"])


@pytest.mark.parametrize(
    ("check", "name", "message"),
    [
        (check_of(Backend("a", "/srv/mine.py")), "a", "since its adapter is the file mine.py; define it"),
        (check_of(Backend("a", "onnxruntime", {"custom_ops": ["/x.so"]})), "a", "loads a library"),
        (check_of(Backend("a", "onnxruntime", python="/opt/python")), "a", "installed only where"),
        (check_of(SECRETIVE), "npu", "takes sdk from a file or an address"),
        (check_of(), "a", "neither the service nor a worker"),
        (check_of(is_submitted=True), "a", "was submitted, so the service does not know a"),
        (check_of(is_submitted=True), "cpu", "installed only where the check ran.*give it with --wheel"),
    ],
)
def test_a_backend_that_cannot_be_had_is_refused(check, name, message):
    with pytest.raises(OpverdictError, match=message):
        stand_in(check, name).without_build({}, "--wheel")


@pytest.mark.parametrize("adapter", ["command", "opverdict.runtimes.command.adapter:CommandAdapter"])
def test_a_services_command_is_refused_under_any_name(adapter):
    sent = PortableBackend(adapter=adapter, options={"command": ["run", "{outputs}"], "cwd": "."})

    with pytest.raises(OpverdictError, match="runs a program of its own host"):
        stand_in(check_of(backends={"a": sent}), "a")


def test_without_a_build_the_runtime_is_the_release_that_ran():
    cpu = stand_in(check_of(find_backend("cpu", {})), "cpu")
    assert cpu.without_build({"onnxruntime": "1.20.1", "numpy": "2.0"}, "").packages == (
        "onnxruntime==1.20.1",
    )
    assert cpu.without_build({"onnxruntime": "1.my-own"}, "").packages == ()


def test_a_submitted_run_cannot_name_code():
    made = stand_in(check_of(is_submitted=True), "cpu", python="/bin/sh", optimization=0)
    assert (made.backend.python, made.backend.options["optimization"], made.left_out) == (None, 0, ["python"])


@pytest.mark.parametrize(
    ("standard", "mended_by"),
    [
        ("pass", {"pass"}),
        ("fallback", {"pass", "fallback"}),
        ("unsupported", {"pass", "fallback", "unsupported"}),
    ],
)
def test_what_mends_a_finding(standard, mended_by):
    finding = ListedCase(case="a", backend="b", suite="s", standard=standard)
    assert {outcome for outcome in Outcome if not finding.recurs_as(outcome)} == mended_by | {
        "inexact",
        "acceptable",
    }


def test_the_default_is_what_failed_the_check():
    def wanted(*lists, fields=(), **options):
        findings = {name: [{"case": name, "backend": "b", "suite": "s"}] for name in lists}
        return [each.case for each in wanted_findings(check_of(findings=findings, **options), fields)]

    lists = ("regressions", "new_failures", "inherited", "slowdowns")
    assert wanted(*lists) == ["regressions"]
    assert wanted(*lists, fail_on_new=True) == ["regressions", "new_failures"]
    assert wanted(*lists[1:]) == ["slowdowns"]
    assert wanted(*lists, fields=["inherited"]) == ["inherited"]


def test_a_workers_definition_reaches_only_those_with_a_token(tmp_path):
    with open_house(tmp_path, public=True) as house:
        settings = dataclasses.replace(house.service.settings, broker_url="redis://localhost")
        house.app.state.service = service = dataclasses.replace(house.service, settings=settings)
        worker = Worker(DatabaseCoordinator(service), Environments(tmp_path), 1)
        worker.add(SECRETIVE)
        worker.report()
        check = CheckedHistory(house.database).check(backends=["npu", "cpu", "unknown"])
        address = f"/api/v1/checks/{check}/backends"

        backends = house.client.get(address, headers=house.bearer("read")).json()["backends"]

        assert (list(backends), backends["npu"]["options"]["module"]) == (["npu", "cpu"], "npu")
        assert house.client.get(address).json()["backends"] == {}
        assert "module" not in house.client.get("/api/v1/workers").text


def test_a_public_service_gives_a_wheel_only_for_a_token_and_only_of_that_check(tmp_path):
    wheel = toy_wheel(tmp_path, "1.0")
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    kept = toy_wheel(tmp_path / "wheels" / digest, "1.0")
    with open_house(tmp_path, public=True) as house:
        history, reader = CheckedHistory(house.database), house.bearer("read")
        own, other = (f"/api/v1/checks/{history.check(wheels=w)}/wheels/{digest}" for w in ([digest], []))

        assert house.client.get(own, headers=reader).content == wheel.read_bytes()
        assert house.client.get(own).status_code == 401
        assert house.client.get(other, headers=reader).status_code == 404
        kept.unlink()
        assert "no longer on the service" in house.client.get(own, headers=reader).json()["detail"]


@pytest.mark.parametrize("had_constants", [False, True])
def test_constants_are_as_the_run_had_them_whatever_the_definition_says_by_now(had_constants):
    now = Backend("npu", "onnxruntime", precision="float16", constants=not had_constants)
    environment = {"numpy": "2.0", **({"constants": "true"} if had_constants else {})}
    run = FetchedRun(backend="npu", suite="onnx", pack_digest="0" * 64, environment=environment, options={})
    for configured in ({}, {"npu": now}):
        found = stand_in_for(check_of(now), run, configured, None, {})
        assert (found.backend.constants, found.backend.precision) == (had_constants, "float16")
        assert not found.left_out
