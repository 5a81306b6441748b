"""Which commit is under test: from what the user says, then the CI job's variables, then git."""

import logging
import os
import re
from collections.abc import Sequence
from typing import Any

from opverdict.core.errors import OpverdictError
from opverdict.core.text import plural
from opverdict.fleet import git
from opverdict.fleet.platforms import Job, PullRequest, job_in
from opverdict.fleet.requests import Commit, checked

_log = logging.getLogger(__name__)
_TIP_SECONDS = 10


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
    """It may fetch into the checkout, and warns of any ancestry that it could not learn."""
    remote, job, head = git.Remote(_fetch_seconds()), job_in(os.environ), git.resolve("HEAD")
    commit = _default_commit(job, head) if commit is None else commit
    known = git.identify(commit)
    commit = known or commit
    project = project or job.project or (git.project_name() if known else None)
    if project is None:
        reason = git.refusal() or f"{commit} is not a commit of a checkout in this folder"
        raise OpverdictError(f"give --project: {reason}")
    if known and remote.deepen(known):
        job = job_in(os.environ)  # git can now vouch for more
    history = git.history(known) if known else {}
    found = _standing(commit, job, head)
    found |= {"project": project, "commit": commit, "parents": history.pop(commit, None), "history": history}
    given = {
        "branch": branch,
        "parents": [git.identify(parent) or parent for parent in parents or ()],
        "pull_request": pull_request,
        "target": target,
        "merge_base": merge_base,
    }
    found |= {name: value for name, value in given.items() if value}
    subject = checked(Commit, found)
    if known and merge_base:
        base, named = _base_given(known, merge_base, remote)
        found |= {"merge_base": base or merge_base, "target": target or named or subject.target}
    elif known and subject.pull_request and subject.target and not subject.merge_base:
        remote.update(subject.target)  # a reused checkout's copy may be stale, and put the base too early
        found["merge_base"] = git.merge_base(known, git.tip_of(subject.target))
    if known and subject.pull_request:
        found["committed_at"] = git.committed_at(subject.head or known)
    subject = checked(Commit, found)
    if gap := _gap(subject, job, remote, is_known=known is not None):
        _log.warning("warning: %s", gap)
    return subject


def is_tip(subject: Commit) -> bool:
    """Only the remote can tell a push that forces a branch back from a retried job of the old commit."""
    refs = [f"refs/heads/{subject.branch}"] if subject.branch else []
    if subject.pull_request:
        refs += [f"refs/{kind}/{subject.pull_request}/head" for kind in ("pull", "merge-requests")]
    tip = git.identify(subject.head or subject.commit) if refs else None
    return tip is not None and tip in git.remote_tips(refs, min(_fetch_seconds(), _TIP_SECONDS))


def _fetch_seconds() -> int:
    text = os.environ.get("OPVERDICT_FETCH_SECONDS") or "30"
    if not re.fullmatch(r"[0-9]{1,4}", text):
        raise OpverdictError("OPVERDICT_FETCH_SECONDS must be a whole number from 0 to 9999")
    return int(text)


def _default_commit(job: Job, head: str | None) -> str:
    if head and job.request and _belongs(head, job.request):  # the job chose which side to check out
        return head
    if commit := job.commit or head:
        return commit
    if reason := git.refusal():
        raise OpverdictError(f"give --commit: {reason}")
    if job != Job():
        raise OpverdictError("give --commit: the CI job names none, and git finds no checkout here")
    raise OpverdictError("give --commit: this is no CI job, and git finds no checkout here")


def _belongs(commit: str, request: PullRequest) -> bool:
    """A job may also make a trial merge of its own, either way round."""
    if commit in (request.head, request.merge):
        return True
    sides = git.parents(commit)
    return len(sides) == 2 and request.head in sides


def _standing(commit: str, job: Job, head: str | None) -> dict[str, Any]:
    """The job's branch, or the checkout's, says nothing of any other commit."""
    if (request := job.request) and _belongs(commit, request):
        tip, base = _sides(commit, request)
        place = {"branch": request.branch, "pull_request": request.number, "target": request.target}
        return place | {"head": tip, "merge_base": base, "in_merge_queue": request.is_queued or None}
    if commit == job.commit:
        return {"branch": job.branch}
    return {"branch": git.current_branch() if commit == head else None}


def _sides(commit: str, request: PullRequest) -> tuple[str | None, str | None]:
    """The request's tip, if the commit is a trial merge, and the last of the target that the commit holds."""
    sides = git.parents(commit)
    if request.is_queued and commit == request.merge:  # rebased there, it may be several commits long
        return None, request.target_tip or next(iter(sides), None)
    if commit == request.head:
        return None, request.fork_point or git.merge_base(commit, request.target_tip)
    if len(sides) != 2:
        return request.head, request.target_tip
    # The commit knows best: the variables may be older than the merge.
    return (sides[0], sides[1]) if sides[0] == request.head else (sides[1], sides[0])


def _base_given(commit: str, text: str, remote: git.Remote) -> tuple[str | None, str | None]:
    """The merge base that `--merge-base` means, and the target if it names a branch."""
    if base := git.merge_base(commit, text):
        return base, git.branch_named(text)
    if git.is_hash(text):
        return None, None
    name = git.branch_named(text) or text.removeprefix(f"{git.remote_name()}/")
    remote.update(name)
    tip = git.tip_of(name)
    return git.merge_base(commit, tip), name if tip else None


def _gap(subject: Commit, job: Job, remote: git.Remote, *, is_known: bool) -> str | None:
    if not is_known:
        if subject.parents or not (git.is_hash(subject.commit) or subject.commit == job.commit):
            return None  # a label has no ancestry to lose
        reason = git.refusal() or (job.commit and "it is not in a checkout in this folder")
        return f"the commit's ancestry is unknown: {reason}" if reason else None
    cause = f" ({remote.fault})" if remote.fault else ""
    if subject.pull_request and subject.target and not subject.merge_base:
        return f"the pull request's merge base is unknown{cause}; fetch its target, or give --merge-base"
    if remote.is_shallow:
        return f"the clone is shallow, with only {plural(len(subject.history) + 1, 'commit')}{cause}"
    return f"the pull request's target may be out of date here{cause}" if cause else None
