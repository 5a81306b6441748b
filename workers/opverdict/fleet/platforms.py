"""What each CI platform's variables say of the job's commit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from opverdict.core.errors import OpverdictError
from opverdict.fleet import git
from opverdict.fleet.requests import faults_of

Variables = Mapping[str, str]

_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/(?P<target>.+)/pr-(?P<number>[0-9]+)-(?P<base>[0-9a-f]+)")
_JENKINS = "nobody@nowhere"  # the committer of its trial merges


@dataclass(frozen=True)
class PullRequest:
    number: int | str
    branch: str | None
    target: str | None
    head: str | None = None  # the tip of its branch
    merge: str | None = None  # the trial merge or the queue's commit, where the job is for that
    target_tip: str | None = None  # in a queue, the commit that it stands on
    fork_point: str | None = None
    is_queued: bool = False


@dataclass(frozen=True)
class Job:
    project: str | None = None
    commit: str | None = None
    branch: str | None = None  # None for a tag
    request: PullRequest | None = None


class _GitHubSide(BaseModel):
    sha: str | None = None
    ref: str | None = None


class _GitHubRequest(BaseModel):
    number: int | None = None
    merged: bool | None = None
    head: _GitHubSide = _GitHubSide()
    base: _GitHubSide = _GitHubSide()


class _GitHubGroup(BaseModel):
    base_sha: str | None = None


class _GitHubEvent(BaseModel):
    pull_request: _GitHubRequest | None = None
    merge_group: _GitHubGroup | None = None


def job_in(environment: Variables) -> Job:
    variables = {name: value for name, value in environment.items() if value}
    return next((read(variables) for sign, read in _PLATFORMS.items() if sign in variables), Job())


def _with_queue(job: Job, base: str | None = None) -> Job:
    """GitHub's merge queue shows in the name of the branch, whichever platform builds it."""
    if job.request or not (found := _QUEUE_BRANCH.fullmatch(job.branch or "")):
        return job
    # GitHub does not document the hash in the name, so git has to vouch for it.
    if not base and job.commit and (named := git.identify(found["base"])) and named != job.commit:
        base = named if git.merge_base(job.commit, named) == named else None
    request = PullRequest(
        found["number"], job.branch, found["target"], None, job.commit, base, is_queued=True
    )
    return replace(job, request=request)


def _branch_of(ref: str | None) -> str | None:
    if ref is None or (ref.startswith("refs/") and not ref.startswith("refs/heads/")):
        return None
    return ref.removeprefix("refs/heads/")


def _github(variables: Variables) -> Job:
    commit, ref, event = variables.get("GITHUB_SHA"), variables.get("GITHUB_REF"), _github_event(variables)
    about, merging = event.pull_request or _GitHubRequest(), re.fullmatch(r"refs/pull/(\d+)/merge", ref or "")
    request = None
    # For pull_request_target the job's own commit and ref are the target's.
    if number := merging[1] if merging else not about.merged and about.number:
        branch = variables.get("GITHUB_HEAD_REF") or about.head.ref
        target = variables.get("GITHUB_BASE_REF") or about.base.ref
        request = PullRequest(
            number, branch, target, about.head.sha, commit if merging else None, about.base.sha
        )
    job = Job(variables.get("GITHUB_REPOSITORY"), commit, _branch_of(ref), request)
    return _with_queue(job, event.merge_group.base_sha if event.merge_group else None)


def _github_event(variables: Variables) -> _GitHubEvent:
    path = variables.get("GITHUB_EVENT_PATH")
    try:
        return _GitHubEvent.model_validate_json(Path(path).read_bytes()) if path else _GitHubEvent()
    except FileNotFoundError:  # a container may be given the variables alone
        return _GitHubEvent()
    except OSError as error:
        raise OpverdictError(f"GITHUB_EVENT_PATH, {path}, cannot be read: {error.strerror}") from None
    except ValidationError as error:
        raise OpverdictError(f"GITHUB_EVENT_PATH, {path}, holds no event: {faults_of(error)}") from None


def _gitlab(variables: Variables) -> Job:
    def of_request(name: str) -> str | None:
        return variables.get(f"CI_MERGE_REQUEST_{name}")

    commit, request = variables.get("CI_COMMIT_SHA"), None
    if number := of_request("IID"):
        tip = of_request("TARGET_BRANCH_SHA")  # only for merged results; in a train, the car ahead
        is_queued = of_request("EVENT_TYPE") == "merge_train"
        head, merge = (of_request("SOURCE_BRANCH_SHA"), commit) if tip or is_queued else (commit, None)
        branch, target = of_request("SOURCE_BRANCH_NAME"), of_request("TARGET_BRANCH_NAME")
        request = PullRequest(
            number, branch, target, head, merge, tip, of_request("DIFF_BASE_SHA"), is_queued
        )
    project = of_request("PROJECT_PATH") or variables.get("CI_PROJECT_PATH")  # the former, for a fork
    return Job(project, commit, variables.get("CI_COMMIT_BRANCH"), request)


def _azure(variables: Variables) -> Job:
    def of_request(name: str) -> str | None:
        return variables.get(f"SYSTEM_PULLREQUEST_{name}")

    commit, ref = variables.get("BUILD_SOURCEVERSION"), variables.get("BUILD_SOURCEBRANCH")
    merging, request = re.fullmatch(r"refs/pull/(\d+)/merge", ref or ""), None
    # For a repository on GitHub, the ID is not the number that people see.
    if number := of_request("PULLREQUESTNUMBER") or (merging[1] if merging else of_request("PULLREQUESTID")):
        head, merge = (of_request("SOURCECOMMITID"), commit) if merging else (commit, None)
        branch, target = _branch_of(of_request("SOURCEBRANCH")), _branch_of(of_request("TARGETBRANCH"))
        request = PullRequest(number, branch, target, head, merge)
    project = git.project_at(variables.get("BUILD_REPOSITORY_URI", ""))
    return _with_queue(Job(project, commit, _branch_of(ref), request))


def _jenkins(variables: Variables) -> Job:
    commit, request = variables.get("GIT_COMMIT") or git.resolve("HEAD"), None
    if number := variables.get("CHANGE_ID"):
        # Jenkins merges the target into the request, in the workspace, and no variable tells of it.
        commit = git.resolve("HEAD") or commit
        sides = git.parents(commit) if commit and git.committer(commit) == _JENKINS else []
        head, merge, tip = (sides[0], commit, sides[1]) if len(sides) == 2 else (commit, None, None)
        branch, target = variables.get("CHANGE_BRANCH"), variables.get("CHANGE_TARGET")
        request = PullRequest(number, branch, target, head, merge, tip)
    tracked = re.sub(r"^(refs/remotes/)?origin/", "", variables.get("GIT_BRANCH", ""))
    branch = variables.get("BRANCH_NAME") or _branch_of(tracked) or git.current_branch()
    project = git.project_at(variables.get("GIT_URL", ""))
    return _with_queue(Job(project, commit, None if "TAG_NAME" in variables else branch, request))


def _buildkite(variables: Variables) -> Job:
    commit, request = variables.get("BUILDKITE_COMMIT", "HEAD"), None
    own = git.identify(commit) or (None if commit == "HEAD" else commit)  # a build may be made of "HEAD"
    branch = None if "BUILDKITE_TAG" in variables else variables.get("BUILDKITE_BRANCH")
    number = variables.get("BUILDKITE_PULL_REQUEST", "false")
    if number != "false" and not _QUEUE_BRANCH.fullmatch(branch or ""):
        head, merge = own, None
        if variables.get("BUILDKITE_PULL_REQUEST_USING_MERGE_REFSPEC") == "true":
            merge = git.resolve("HEAD") or own
            head = variables.get("BUILDKITE_PULL_REQUEST_HEAD_COMMIT") or (own if own != merge else None)
        request = PullRequest(
            number, branch, variables.get("BUILDKITE_PULL_REQUEST_BASE_BRANCH"), head, merge
        )
    job = Job(git.project_at(variables.get("BUILDKITE_REPO", "")), own, branch, request)
    return _with_queue(job, variables.get("BUILDKITE_MERGE_QUEUE_BASE_COMMIT"))


_PLATFORMS: dict[str, Callable[[Variables], Job]] = {
    "GITHUB_ACTIONS": _github,
    "GITLAB_CI": _gitlab,
    "TF_BUILD": _azure,
    "BUILDKITE": _buildkite,
    "JENKINS_URL": _jenkins,
}
