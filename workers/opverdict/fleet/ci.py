"""Which commit is under test: from what the user says, then the CI job's variables, then git."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from opverdict.core.errors import OpverdictError
from opverdict.fleet import git
from opverdict.fleet.requests import Commit, checked, faults_of


@dataclass(frozen=True)
class PullRequest:
    number: int | str
    branch: str | None
    head: str | None  # the tip of its branch
    merge: str | None  # the trial merge into its target, where the job is for that
    target: str | None  # the tip of its target
    fork_point: str | None = None

    def has(self, commit: str) -> bool:
        return commit in (self.head, self.merge) or git.parents(commit)[1:] == [self.head]

    def base_of(self, commit: str) -> str | None:
        """A trial merge holds all of its target, whose later commits must not be blamed on the request."""
        if commit != self.head:
            return next(iter(git.parents(commit)), self.target)
        return self.fork_point or (git.merge_base(commit, self.target) if self.target else None)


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


class _GitHubEvent(BaseModel):
    pull_request: _GitHubRequest | None = None


def describe_commit(
    *,
    project: str | None = None,
    commit: str | None = None,
    branch: str | None = None,
    parents: Sequence[str] | None = None,
    pull_request: int | None = None,
    merge_base: str | None = None,
    target: str | None = None,
) -> Commit:
    job, head = _job(os.environ), git.resolve("HEAD")
    commit = _default_commit(job, head) if commit is None else commit
    known = git.identify(commit)
    commit = known or commit
    history = git.history(known) if known else {}
    project = project or job.project or (git.project_name() if known else None)
    if project is None:
        raise OpverdictError(f"give --project: {commit} is not a commit of a checkout in this folder")
    found = {"project": project, "commit": commit, "parents": history.pop(commit, None), "history": history}
    found |= _standing(commit, job, head)
    given = {
        "branch": branch,
        "parents": [git.identify(parent) or parent for parent in parents or ()],
        "pull_request": pull_request,
        "target": target,
        "merge_base": merge_base and ((known and git.merge_base(known, merge_base)) or merge_base),
    }
    return checked(Commit, found | {name: value for name, value in given.items() if value})


def _default_commit(job: Job, head: str | None) -> str:
    if head and job.request and job.request.has(head):  # the job chose which side to check out
        return head
    if commit := job.commit or head:
        return commit
    raise OpverdictError("give --commit: this is no CI job, and git finds no checkout here")


def _standing(commit: str, job: Job, head: str | None) -> dict[str, Any]:
    """The job's branch, or the checkout's, says nothing of any other commit."""
    if (request := job.request) and request.has(commit):
        base = request.base_of(commit)
        return {"branch": request.branch, "pull_request": request.number, "merge_base": base}
    if commit == job.commit:
        return {"branch": job.branch}
    return {"branch": git.current_branch() if commit == head else None}


def _job(environment: Mapping[str, str]) -> Job:
    variables = {name: value for name, value in environment.items() if value}
    if "GITHUB_ACTIONS" in variables:
        return _github_job(variables)
    return _gitlab_job(variables) if "GITLAB_CI" in variables else Job()


def _github_job(variables: Mapping[str, str]) -> Job:
    commit, ref = variables.get("GITHUB_SHA"), variables.get("GITHUB_REF", "")
    event, merging = _github_request(variables), re.fullmatch(r"refs/pull/(\d+)/merge", ref)
    request = None
    # For pull_request_target the job's own commit and ref are the target's.
    if number := merging[1] if merging else not event.merged and event.number:
        branch = variables.get("GITHUB_HEAD_REF") or event.head.ref
        request = PullRequest(number, branch, event.head.sha, commit if merging else None, event.base.sha)
    branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    return Job(variables.get("GITHUB_REPOSITORY"), commit, branch, request)


def _github_request(variables: Mapping[str, str]) -> _GitHubRequest:
    path = variables.get("GITHUB_EVENT_PATH")
    if not (path and Path(path).exists()):  # a container may be given the variables alone
        return _GitHubRequest()
    try:
        return _GitHubEvent.model_validate_json(Path(path).read_bytes()).pull_request or _GitHubRequest()
    except ValidationError as error:
        raise OpverdictError(f"GITHUB_EVENT_PATH, {path}, holds no event: {faults_of(error)}") from None


def _gitlab_job(variables: Mapping[str, str]) -> Job:
    def of_request(name: str) -> str | None:
        return variables.get(f"CI_MERGE_REQUEST_{name}")

    commit, request = variables.get("CI_COMMIT_SHA"), None
    if number := of_request("IID"):
        target = of_request("TARGET_BRANCH_SHA")  # set only in pipelines for merged results
        head, merge = (of_request("SOURCE_BRANCH_SHA"), commit) if target else (commit, None)
        branch = of_request("SOURCE_BRANCH_NAME")
        request = PullRequest(number, branch, head, merge, target, of_request("DIFF_BASE_SHA"))
    project = of_request("PROJECT_PATH") or variables.get("CI_PROJECT_PATH")  # the former, for a fork
    return Job(project, commit, variables.get("CI_COMMIT_BRANCH"), request)
