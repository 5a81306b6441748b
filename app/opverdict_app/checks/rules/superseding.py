"""Which checks a new push to a pull request makes pointless."""

from collections.abc import Callable, Collection, Sequence

from opverdict_app.checks.rules.check import Check

_QUEUE_BRANCHES = "gh-readonly-queue/"  # GitHub's, which tells even where a request does not


def is_of_a_push(check: Check) -> bool:
    """To a pull request. A branch's every commit counts, and a merge queue waits for each of its own."""
    is_queued = check.in_merge_queue or (check.branch or "").startswith(_QUEUE_BRANCHES)
    return check.pull_request is not None and not is_queued


def superseded(
    new: Check, earlier: Sequence[Check], descendants: Callable[[str], Collection[str]]
) -> list[Check]:
    """`earlier` are the other checks of its project's pull request, ended or not, the oldest first."""
    pushes = [each for each in earlier if is_of_a_push(each)] if is_of_a_push(new) else []
    tips = [each.tip for each in pushes]
    seen_before = set(tips[: tips.index(new.tip)] if new.tip in tips else tips)
    alike = [
        each
        for each in pushes
        if (set(each.backends), set(each.suites)) == (set(new.backends), set(new.suites))
    ]
    if any(each.tip == new.tip for each in alike):
        return []  # a re-run is no push, and the request may have been forced back since
    stale = [each for each in alike if each.is_open and each.tip in seen_before]
    # The job of an older commit may be slower to build it, and so be the second to ask.
    newer = descendants(new.tip) if stale else ()
    return [each for each in stale if not (each.tip in newer or _is_dated_after(each, new))]


def _is_dated_after(check: Check, other: Check) -> bool:
    """Ancestry says nothing of a commit that was amended or rebased away."""
    return bool(check.committed_at and other.committed_at and check.committed_at > other.committed_at)
