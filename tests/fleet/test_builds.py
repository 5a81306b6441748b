"""A check's own build, on a service without a broker."""

import dataclasses
import io
import json
import tarfile
from pathlib import Path

import httpx2
import pytest

from opverdict.backends.catalog import BUILT_IN
from opverdict.backends.definition import Backend
from opverdict.fleet.builds import with_build
from opverdict.fleet.requests import Build
from support.faults import faulty_section, wait_until
from support.wheels import publish, toy_wheel, upload

pytestmark = pytest.mark.slow

CONFIG = """
[backends.cpu]
allow_builds = true

[backends.toy]
adapter = "onnx-backend"
module = "toy_runtime"
packages = ["toy-runtime==1.0"]
allow_builds = true
env.FAULTY_NOTES = {notes}

[backends.absent]
adapter = "onnx-backend"
module = "no_such_runtime"
"""


@dataclasses.dataclass
class Embedded:
    cli: object
    api: httpx2.Client
    index: Path

    def ask(self, backend, **build):
        body = {"project": "runtime", "commit": "a" * 40, "backends": [backend], "suites": ["tiny"]}
        return self.api.post("/checks", json=body | build)

    def run(self, backend, **build):
        path = f"/checks/{self.ask(backend, **build).raise_for_status().json()['id']}"
        wait_until(lambda: self.api.get(path).json()["conclusion"], 300, pause=0.1)
        [run] = self.api.get(path).json()["runs"]
        return run

    def environments(self):
        return {path.parent: path.stat().st_ino for path in self.cli.home.glob("environments/toy*/*.cfg")}


@pytest.fixture(scope="module")
def service(new_cli, tiny_section):
    with new_cli() as cli:
        index = cli.folder / "index"
        stuck = faulty_section({"*": "hang"}, cli.folder, "stuck")
        cli.configure(tiny_section + stuck + CONFIG.format(notes=json.dumps(str(cli.folder))))
        token = cli("token", "create", "ci", "--scope", "trigger").stdout.strip()
        url = cli.listen(env=publish(index, toy_wheel(cli.folder, "1.0")))
        with httpx2.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}) as api:
            yield Embedded(cli, api, index)
        assert "Traceback" not in cli.logs()


def test_cancelling_a_check_frees_the_cores_that_wait_for_its_canary(service):
    check_id = service.ask("stuck").raise_for_status().json()["id"]
    wait_until((service.cli.folder / "hanging").exists)

    service.api.post(f"/checks/{check_id}/cancel").raise_for_status()

    wait_until(lambda: "no longer needs this worker" in service.cli.logs(), 60)  # a canary has 120 s
    assert service.run("cpu")["counts"] == {"pass": 8}


def test_a_release_takes_the_place_of_the_built_in_runtime(service):
    run = service.run("cpu", packages=["onnxruntime==1.23.2"])

    assert (run["state"], run["counts"]["pass"]) == ("finished", 8)
    assert run["environment"]["onnxruntime"] == "1.23.2"


def test_wheels_of_one_name_are_told_apart_and_installed_once(service, tmp_path):
    good = upload(service.api, toy_wheel(tmp_path / "good", "2.0", then="__version__ = '2.0+really'"))
    bad = upload(service.api, toy_wheel(tmp_path / "bad", "2.0", then="FAULTS['case_3'] = 'add_fifty'"))

    first, second = service.run("toy", wheels=[good]), service.run("toy", wheels=[bad])
    installed = service.environments()
    again = service.run("toy", wheels=[good])

    assert [run["counts"]["pass"] for run in (first, second, again)] == [8, 7, 8]
    assert [run["environment"]["toy_runtime"] for run in (first, second)] == ["2.0+really", "2.0"]
    assert len(installed) >= 2
    assert service.environments() == installed


def test_a_range_means_the_newest_release_of_the_moment(tmp_path, monkeypatch):
    toy = Backend("toy", "onnx-backend", packages=("toy-runtime",))
    for version in ("3.0", "3.1"):
        monkeypatch.setenv("UV_INDEX", publish(tmp_path, toy_wheel(tmp_path, version))["UV_INDEX"])

        built = with_build(toy, Build(packages=["toy-runtime>=3,<4"]), find_wheel=None)

        assert built.packages == (f"toy-runtime=={version}",)


def test_a_failed_install_breaks_the_run_with_the_installers_words(service, tmp_path):
    wheel = upload(service.api, toy_wheel(tmp_path, "4.0", requires=["numpy==0.0.1"]))

    run = service.run("toy", wheels=[wheel])

    assert (run["state"], run["done"]) == ("broken", 0)
    assert "could not install toy-runtime" in run["reason"]
    assert "numpy==0.0.1" in run["reason"]


def test_a_source_distribution_is_not_built(service, tmp_path):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')".encode()
    with tarfile.open(source := tmp_path / "toy_runtime-5.0.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("toy_runtime-5.0/setup.py")
        member.size = len(setup)
        archive.addfile(member, io.BytesIO(setup))
    publish(service.index, source)

    run = service.run("toy", packages=["toy-runtime==5.0"])

    assert run["state"] == "broken"
    assert "no usable wheels" in run["reason"]
    assert not (tmp_path / "ran").exists()


def test_a_backend_that_does_not_start_breaks_its_run_since_no_other_worker_will_come(service):
    run = service.run("absent")

    assert run["state"] == "broken"
    assert "no_such_runtime" in run["reason"]


def test_builds_need_the_backends_permission(service):
    answer = service.ask("reference", packages=["onnx==1.20.0"])

    assert answer.status_code == 422
    assert "allow_builds" in answer.text


@pytest.mark.parametrize(
    "package",
    ["--no-deps", "-r more.txt", "toy-runtime; true", "toy-runtime @ file:///toy", "./toy", "toy.whl"],
)
def test_a_package_is_only_a_name_and_versions(service, package):
    assert service.ask("toy", packages=[package]).status_code == 422


@pytest.mark.parametrize(
    ("backend", "package", "installed"),
    [
        (BUILT_IN["cuda"], "onnxruntime-gpu==1.26.0", {"onnxruntime-gpu[cuda,cudnn]==1.26.0"}),
        (BUILT_IN["cpu"], "onnxruntime-gpu==1.26.0", {"onnxruntime-gpu==1.26.0"}),
        (BUILT_IN["webgpu"], "onnxruntime-ep-webgpu==0.4.0", {"onnxruntime-ep-webgpu==0.4.0", "onnxruntime"}),
        (BUILT_IN["qnn"], "onnxruntime==1.32.0", {"onnxruntime==1.32.0", "onnxruntime-qnn"}),
        (BUILT_IN["qnn"], "onnxruntime-qnn==2.7.0", {"onnxruntime-qnn==2.7.0", "onnxruntime"}),
        (BUILT_IN["qnn"], "onnxruntime-qnn==1.23.0", {"onnxruntime-qnn==1.23.0"}),
        (Backend("b", "onnx-backend", packages=("My_Lib<2", "onnx")), "my-lib==2", {"my-lib==2", "onnx"}),
    ],
)
def test_a_build_replaces_only_its_like(backend, package, installed):
    assert set(with_build(backend, Build(packages=[package]), find_wheel=None).packages) == installed
