"""Which commit a job is of, from real repositories and the variables that GitHub and GitLab document."""

import json
from types import SimpleNamespace

import pytest

from opverdict.core.errors import OpverdictError
from opverdict.fleet.ci import describe_commit

pytestmark = pytest.mark.slow


@pytest.fixture
def shas(repository, monkeypatch):
    """`topic` left `main` at `fork`, and `main` went on to `tip`. Their trial merge is checked out."""
    monkeypatch.chdir(repository.folder)
    first, fork = repository.commit("first"), repository.commit("fork")
    repository.git("switch", "-c", "topic")
    head = repository.commit("head")
    repository.git("switch", "main")
    tip = repository.commit("tip")
    repository.git("switch", "--detach")
    repository.git("merge", "--no-edit", "topic")
    return SimpleNamespace(first=first, fork=fork, head=head, tip=tip, merge=repository.git("rev-parse", "@"))


@pytest.fixture
def standing(monkeypatch):
    def standing(variables, **given):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        found = describe_commit(**given)
        return found.project, found.commit, found.branch, found.pull_request, found.merge_base

    return standing


def github(folder, sha, ref, **request):
    (event := folder / "event.json").write_text(json.dumps({"pull_request": request} if request else {}))
    names = {"ACTIONS": "true", "REPOSITORY": "acme/rt", "SHA": sha, "REF": ref, "EVENT_PATH": event}
    return {f"GITHUB_{name}": value for name, value in names.items()}


def gitlab(sha, **request):
    job = {"GITLAB_CI": "true", "CI_PROJECT_PATH": "acme/rt", "CI_COMMIT_SHA": sha}
    return job | {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}


def test_a_checkout_gives_its_commit_branch_and_history(repository, shas):
    repository.git("switch", "main")
    found = describe_commit()
    assert (found.project, found.commit, found.branch) == ("cwd", shas.tip, "main")
    assert (found.parents, found.history) == ([shas.fork], {shas.fork: [shas.first], shas.first: []})
    other = describe_commit(commit=shas.head[:9], merge_base="main")
    assert (other.commit, other.branch, other.merge_base) == (shas.head, None, shas.fork)


@pytest.mark.parametrize(
    "origin",
    ["git@example.com:acme/rt.git", "https://ci:secret@example.com/acme/rt.git/", "ssh://h:22/acme/rt"],
)
def test_the_project_is_named_as_ci_would_name_it(repository, shas, origin):
    repository.git("remote", "add", "origin", origin)
    assert describe_commit().project == "acme/rt"


def test_a_shallow_clone_still_knows_its_parents(repository, shas, tmp_path, monkeypatch):
    repository.git("clone", "--depth=1", "--branch=main", repository.folder.as_uri(), tmp_path / "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert describe_commit().parents == [shas.fork]


def test_without_a_checkout_the_user_must_say(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OpverdictError, match="give --commit"):
        describe_commit()
    with pytest.raises(OpverdictError, match="give --project"):
        describe_commit(commit="v1")
    with pytest.raises(OpverdictError, match="branch: must be one line"):
        describe_commit(project="p", commit="v1", branch="a\nb")
    assert describe_commit(project="p", commit="v2", parents=["v1"]).parents == ["v1"]


@pytest.mark.parametrize(("ref", "branch"), [("refs/heads/rel/1", "rel/1"), ("refs/tags/v1", None)])
def test_github_push(shas, standing, tmp_path, ref, branch):
    assert standing(github(tmp_path, shas.tip, ref)) == ("acme/rt", shas.tip, branch, None, None)


def test_github_pull_request(repository, shas, standing, tmp_path):
    request = {"number": 7, "head": {"sha": shas.head, "ref": "topic"}, "base": {"sha": shas.tip}}
    job = github(tmp_path, shas.merge, "refs/pull/7/merge", **request)
    assert standing(job) == ("acme/rt", shas.merge, "topic", 7, shas.tip)
    repository.git("switch", "--detach", shas.head)
    assert standing(job) == ("acme/rt", shas.head, "topic", 7, shas.fork)
    # pull_request_target names the target's commit, whichever side the job checks out.
    job = github(tmp_path, shas.tip, "refs/heads/main", **request)
    assert standing(job) == ("acme/rt", shas.head, "topic", 7, shas.fork)
    repository.git("switch", "--detach", shas.tip)
    assert standing(job) == ("acme/rt", shas.tip, "main", None, None)


@pytest.mark.parametrize(
    "event", ["{", "[]", '{"pull_request": 3}', '{"pull_request": {"number": 1, "head": "x"}}']
)
def test_a_damaged_github_event_is_named(shas, standing, tmp_path, event):
    job = github(tmp_path, shas.tip, "refs/heads/main")
    job["GITHUB_EVENT_PATH"].write_text(event)
    with pytest.raises(OpverdictError, match="GITHUB_EVENT_PATH"):
        standing(job)


def test_gitlab_push_and_merge_requests(repository, shas, standing):
    push = gitlab(shas.tip) | {"CI_COMMIT_BRANCH": "main"}
    assert standing(push) == ("acme/rt", shas.tip, "main", None, None)
    assert standing(push, branch="other", project="mine") == ("mine", shas.tip, "other", None, None)
    request = {"IID": 7, "SOURCE_BRANCH_NAME": "topic", "DIFF_BASE_SHA": shas.fork}
    merged = gitlab(shas.merge, **request, SOURCE_BRANCH_SHA=shas.head, TARGET_BRANCH_SHA=shas.tip)
    assert standing(merged | {"CI_COMMIT_BRANCH": ""}) == ("acme/rt", shas.merge, "topic", 7, shas.tip)
    repository.git("switch", "--detach", shas.head)
    plain = gitlab(shas.head, **request, SOURCE_BRANCH_SHA="", TARGET_BRANCH_SHA="")
    assert standing(plain) == ("acme/rt", shas.head, "topic", 7, shas.fork)
