"""Today's code opens what each release wrote. A migration that fails here would cost users their history.

Each `format-N/` is frozen: mend the code, not the recording.
"""

import hashlib
import json
import re
from html import unescape
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from released.opening import bearer, content_of, serving, unpack

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
WITH_A_PAGE = re.compile(r"(runs|checks)/\w+|case|diff|search|speed|timings|trends")
RELEASED_MIGRATIONS = {"0001_initial.py": "ff171a02659179113d8a5c4336561b772f59f9c03ac0696e516230bce0934766"}

# A summary is worded when it is asked for, and its command is now one that works on any machine.
FORMER_COMMAND = re.compile(r"opverdict (run|bench) \w+ -e toy [-\w. ]+")


def with_todays_commands(answers):
    """Only in summaries. A stored alert keeps the command that it was sent with."""

    def reworded(check, answer):
        commands = {
            "run": f"opverdict replay {check}",
            "bench": f"opverdict replay {check} --findings slowdowns",
        }
        text = FORMER_COMMAND.sub(lambda found: commands[found[1]], json.dumps(answer))
        # A check that was compared with nothing is no longer called free of regressions.
        has_baseline = all(each["base_run"] for each in answers[f"checks/{check}"]["baselines"])
        return json.loads(text if has_baseline else text.replace("no regressions", "no baseline"))

    summaries = filter(None, (re.fullmatch(r"checks/(\d+)/summary(\.md)?", address) for address in answers))
    return answers | {found[0]: reworded(found[1], answers[found[0]]) for found in summaries}


def differences(recorded, found, place=""):
    """What `found` has lost or changed. It may have more fields, but not more items in a list."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            if key in found:
                yield from differences(value, found[key], f"{place} > {key}")
            else:
                yield f"{place} > {key} is gone"
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for index, pair in enumerate(zip(recorded, found, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif json.dumps(recorded) != json.dumps(found):  # in which true is not 1
        yield f"{place} was {recorded!r}, and is {found!r}"


def test_only_new_fields_are_no_difference():
    recorded = {"runs": [{"id": 1, "flaky": True, "reason": None}]}
    [run] = recorded["runs"]

    assert not list(differences(recorded, {"runs": [run | {"new": 2}], "more": 3}))
    for runs in ([], [run, run], [run | {"id": 2}], [run | {"flaky": 1}], [{"id": 1, "flaky": True}]):
        assert len(list(differences(recorded, {"runs": runs}))) == 1, runs


@pytest.mark.parametrize("name", RELEASED_MIGRATIONS)
def test_a_released_migration_is_never_edited(name, pytestconfig):
    text = (pytestconfig.rootpath / "migrations/versions" / name).read_text(encoding="utf-8")

    assert hashlib.sha256(text.encode()).hexdigest() == RELEASED_MIGRATIONS[name], "add a revision instead"


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_released_data_reads_the_same_and_can_be_built_on(folder, database, cli, request):
    """One test, because its steps share a server and the later ones write."""
    tokens = json.loads((folder / f"{database}-tokens.json").read_text())
    answers = json.loads((folder / f"{database}-answers.json").read_text())
    # An upload keeps no model, so an inventory without sizes cannot be brought up to date.
    uploads = [address for address in answers if address.startswith("models/")]
    answers = {address: answer for address, answer in answers.items() if address not in uploads}
    unpack(folder, cli, request.getfixturevalue("postgres_url") if database == "postgresql" else None)

    with serving(cli, tokens["root"]) as (client, received):
        found = {address: content_of(client.get(f"/api/v1/{address}")) for address in answers}
        changed = list(differences(with_todays_commands(answers), found))
        assert not changed, "\n".join(changed)
        assert {client.get(f"/api/v1/{address}").status_code for address in uploads} == {410}
        assert_tokens_keep_their_scopes(client, tokens)
        assert_pages_render(client, answers)
        assert_only_what_nobody_accepted_fails_a_check(cli, client, answers)
        assert_a_new_check_continues_the_history(cli, client, tokens, answers)
        assert received.get(timeout=60)["commit"] == "E"  # no old alert is sent again before it
    assert_the_expectations_still_hold(cli)
    assert "Traceback" not in cli.logs()


def test_released_data_reads_the_same_after_a_copy_to_postgresql(cli, postgres_url):
    folder = FORMATS[0]
    tokens, answers = (json.loads((folder / f"sqlite-{n}.json").read_text()) for n in ("tokens", "answers"))
    # The others start a child process, and read no other rows.
    answers = {key: each for key, each in answers.items() if not re.search("^models/|reproducer|^case", key)}
    unpack(folder, cli)

    copied = cli("database", "copy", postgres_url)

    assert copied.returncode == 0, copied.stderr
    (cli.home / "opverdict.sqlite3").unlink()
    cli.env["OPVERDICT_DATABASE_URL"] = postgres_url
    with serving(cli, tokens["root"]) as (client, received):
        found = {address: content_of(client.get(f"/api/v1/{address}")) for address in answers}
        assert not list(differences(with_todays_commands(answers), found))
        assert_tokens_keep_their_scopes(client, tokens)
        commit = {"project": "acme/rt", "branch": "main", "commit": "E", "parents": ["D"]}
        client.post("/api/v1/checks", json={**commit, "backends": ["toy"], "suites": ["ops"]})
        assert received.get(timeout=300)["commit"] == "E"
        check = client.get(f"/api/v1/checks/{answers['checks']['total'] + 1}").json()
        assert (check["conclusion"], check["baselines"][0]["base_commit"]) == ("success", "D")


def assert_tokens_keep_their_scopes(client, tokens):
    def statuses(token):
        return (
            client.get("/api/v1/runs", headers=bearer(token)).status_code,
            client.post("/api/v1/checks/999/cancel", headers=bearer(token)).status_code,
            client.get("/api/v1/worker/offers?backend=toy", headers=bearer(token)).status_code,
        )

    assert {name: statuses(token) for name, token in tokens.items()} == {
        "viewer": (200, 403, 403),
        "ci": (200, 404, 403),
        "host": (403, 403, 200),
        "root": (200, 404, 200),
        "former": (401, 401, 401),
    }


def assert_pages_render(client, answers):
    """The lists, and the page of everything that was recorded."""
    pages = {
        "/?suite=ops": "Floor",
        "/runs": "absent",
        "/checks": "acme/npu",
        "/regressions": "slower",
        "/regressions?show=accepted": "Mended upstream – soon",
        "/timeline?project=acme/rt&branch=main": "toy",
        "/alerts": "acme/rt",
        "/alerts.atom": "acme/rt",
        "/operators/Abs": "float32",
        "/badges/branch.svg?project=acme/rt&branch=main": "main",
    }
    for address in answers:
        if WITH_A_PAGE.fullmatch(urlsplit(address).path):
            pages[f"/{address}"] = "</html>"
    for address, words in pages.items():
        assert words in unescape(client.get(address).raise_for_status().text), address


def assert_only_what_nobody_accepted_fails_a_check(cli, client, answers):
    """The release let D pass. Its idempotency key still names that check."""
    [old] = [each for each in answers["checks"]["checks"] if each["commit"] == "D"]
    request = {name: old[name] for name in ("project", "commit", "branch", "backends", "suites")}
    request |= {"parents": ["C"], **old["build"]}
    assert (
        client.post("/api/v1/checks", json=request, headers={"Idempotency-Key": "job-3"}).json()["id"]
        == old["id"]
    )

    assert cli("rerun", old["id"], "--wait", "--json", "again.json").returncode == 1

    check = json.loads((cli.cwd / "again.json").read_text())
    assert [[each["case"] for each in check[kind]] for kind in ("regressions", "accepted")] == [
        ["abs"],
        ["neg"],
    ]


def assert_a_new_check_continues_the_history(cli, client, tokens, answers):
    """Without a build, the toy runtime has no faults, and nothing is installed."""
    commit = ("--project", "acme/rt", "--branch", "main", "--commit", "E", "--parent", "D")
    as_ci = {"OPVERDICT_TOKEN": tokens["ci"]}

    process = cli("trigger", "ops", "-e", "toy", *commit, "--wait", "--json", "check.json", env=as_ci)

    assert process.returncode == 0, process.stdout + process.stderr
    check = json.loads((cli.cwd / "check.json").read_text())
    assert check["id"] == answers["checks"]["total"] + 2
    assert [each["base_commit"] for each in check["baselines"]] == ["D"]
    assert sorted(each["case"] for each in check["recovered"]) == ["abs", "neg"]
    fixed = client.get("/api/v1/regressions?state=fixed").json()["regressions"]
    assert {each["case"]: each["ticket"] for each in fixed} == {"abs": None, "neg": "BUG-2", "floor": None}
    [slowdown] = answers["slowdowns"]["slowdowns"]
    client.put(f"/api/v1/slowdowns/{slowdown['id']}/acceptance").raise_for_status()
    assert client.get("/api/v1/slowdowns?state=accepted").json()["total"] == 2


def assert_the_expectations_still_hold(cli):
    process, report = cli.run_json("ops.py", "-e", "cpu", "--strict")

    assert process.returncode == 0, process.stdout + process.stderr
    expected = {each["case"]: each["expectation"] for each in report["runs"][0]["results"]}
    assert [expected["mistaken"][key] for key in ("status", "ticket")] == ["expected", "BUG-1"]
