"""The real image and compose file, used as docs/deployment.md says."""

import json
import re
import shutil
from pathlib import Path

import pytest

from image.deployment import documented
from opverdict.backends.catalog import BUILT_IN
from support.faults import wait_until

COUNTS = {"pass": 2, "wrong": 1}  # without the locale, one would be `skipped`
CONFIGURATION = """
[backends.reference]  # a name that the compose file's worker serves
adapter = "looking_adapter.py"

[alerts]
webhooks = ["http://127.0.0.1:8000/no-such-hook"]
secret = "${HOOK_SECRET}"
"""
LIBRARIES = (
    "import ctypes; [ctypes.CDLL(f'lib{each}') for each in ('vulkan.so.1', 'gomp.so.1', 'quadmath.so.0')]"
)


def counts(check):
    return [run["counts"] for run in check["runs"]]


def test_it_needs_both_passwords_and_keeps_workers_from_the_database(deployment):
    passwords = [f"{name}=x" for name in deployment.secrets]
    for given, lacking in (passwords, passwords[::-1]):
        refused = deployment.attempt(f"{given} docker compose config")
        assert refused.returncode
        assert lacking.removesuffix("=x") in refused.stderr

    (deployment.folder / ".env").write_text("\n".join(passwords))
    plain, whole = (
        json.loads(deployment.sh(f"docker compose {options} config --format json"))["services"]
        for options in ("", "--profile gpu")
    )
    assert whole.keys() - plain.keys() == {"gpu-worker"}
    gpu, worker = whole["gpu-worker"], whole["worker"]
    assert gpu["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert BUILT_IN[gpu["command"][3]].needs_nvidia
    assert gpu["command"][-2:] == worker["command"][-2:]  # the file that the health check reads
    assert {key for key in gpu if gpu[key] != worker.get(key)} == {"command", "deploy", "profiles", "volumes"}
    assert gpu["volumes"][1:] == worker["volumes"][1:]
    assert not worker["networks"].keys() & whole["postgres"]["networks"].keys()
    assert [port["host_ip"] for each in whole.values() for port in each.get("ports", [])] == ["127.0.0.1"]


def test_a_new_service_checks_keeps_its_secrets_and_survives_the_loss_of_its_volumes(deployment):
    config = deployment.folder / "config"
    (config / "opverdict.toml").write_text(CONFIGURATION)
    shutil.copy(Path(__file__).with_name("looking_adapter.py"), config)
    deployment.secrets["HOOK_SECRET"] = "only-for-the-web-container"  # which does not start without it
    deployment.first_start()
    deployment.push_suite()
    first = deployment.concluded(deployment.trigger("c1", ["cpu", "reference"]))
    assert (first["conclusion"], counts(first)) == ("success", [COUNTS] * 2)

    def in_worker(script):
        return deployment.sh(f"docker compose exec -T worker sh -e <<'END'\n{script}\nEND")

    seen = in_worker("cat seen.json")
    for proof in ("PATH=/opt/opverdict", "--heartbeat-file", "-newermt", "${HOOK_SECRET}"):
        assert proof in seen
    assert [name for name, secret in deployment.secrets.items() if secret in seen] == []
    assert re.fullmatch(
        r"v\d\S+\n\d\S+", in_worker(f'node --version; npm --version; python -c "{LIBRARIES}"')
    )
    orphan = in_worker("sleep 0.5 & echo $!")
    wait_until(lambda: in_worker(f"test -e /proc/{orphan} || echo reaped"), pause=0.5)

    wait_until(lambda: deployment.state("worker")["Health"]["Status"] == "healthy", pause=0.5)
    deployment.sh("docker compose stop worker")
    assert deployment.state("worker")["ExitCode"] == 0
    deployment.start_remote_worker()
    assert counts(deployment.concluded(deployment.trigger("c2"))) == [COUNTS]
    deployment.sh(f"docker stop {deployment.name}")

    logs = deployment.sh("docker compose logs")
    for event in ("Dashboard: http://localhost:8000", "check 1 concluded: success", "is taking work"):
        assert event in logs
    assert [name for name, secret in deployment.secrets.items() if secret in logs] == []

    saved = json.dumps(deployment.api("checks"))
    backup, restore = documented("Backup and restore")
    deployment.sh(backup)
    deployment.sh("docker compose down --volumes")
    (config / "opverdict.toml").write_text('service.url = "https://edited.example"')
    deployment.sh(restore)
    assert json.dumps(deployment.api("checks")) == saved.replace(deployment.url, "https://edited.example")
    assert counts(deployment.concluded(deployment.trigger("c3"))) == [COUNTS]  # with the restored pack
    assert "Dashboard: https://edited.example" in deployment.sh("docker compose logs web")


def test_the_first_release_is_upgraded_with_its_history_settings_and_waiting_work(deployment, release, today):
    if not release:
        pytest.skip("this clone lacks the first release's commit; `git fetch --unshallow` gets it")

    def check_out(tree):
        for path in deployment.folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
        shutil.copytree(tree, deployment.folder, dirs_exist_ok=True)

    check_out(release)
    deployment.first_start(OPVERDICT_KEEP_DAYS=0, OPVERDICT_PUBLIC_URL="https://team.example")
    deployment.push_suite()
    old = deployment.concluded(deployment.trigger("c1"))
    deployment.sh("docker compose stop worker")
    waiting = deployment.trigger("c2")

    check_out(today)
    deployment.sh(*documented("Upgrading"))
    kept, new = deployment.api(f"checks/{old['id']}"), deployment.concluded(waiting)
    assert (kept["conclusion"], counts(kept)) == ("success", counts(old)) == ("success", [COUNTS])
    assert (new["conclusion"], counts(new)) == ("success", [COUNTS])
    assert "Dashboard: https://team.example" in deployment.sh("docker compose logs web")
    assert "keep_days is 0" in deployment.sh("docker compose exec web opverdict prune --dry-run 2>&1")
