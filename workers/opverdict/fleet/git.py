"""What the checkout in the working directory knows of a commit. Without one, nothing is known."""

import re
import subprocess
from pathlib import Path

from opverdict.fleet.requests import MAX_HISTORY

_SHA = re.compile(r"[0-9a-fA-F]{7,64}")


def _git(*arguments: str) -> str:
    try:
        ended = subprocess.run(["git", "--no-replace-objects", *arguments], capture_output=True)
    except FileNotFoundError:
        return ""
    return "" if ended.returncode else ended.stdout.decode(errors="replace").strip()


def resolve(revision: str) -> str | None:
    return _git("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}") or None


def identify(commit: str) -> str | None:
    """Only from a SHA or from HEAD: a label such as v1.2 may be a tag of some other project's checkout."""
    return resolve(commit) if _SHA.fullmatch(commit) or re.fullmatch(r"HEAD([~^]\d*)*", commit) else None


def parents(sha: str) -> list[str]:
    """From the commit itself, which names them even at the edge of a shallow clone."""
    header = _git("cat-file", "commit", sha).partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def history(sha: str) -> dict[str, list[str]]:
    lines = _git("rev-list", "--parents", f"--max-count={MAX_HISTORY}", sha, "--").splitlines()
    return {commit: shown or parents(commit) for commit, *shown in map(str.split, lines)}


def merge_base(commit: str, target: str) -> str | None:
    return _git("merge-base", "--end-of-options", commit, target) or None


def current_branch() -> str | None:
    return _git("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/") or None


def project_name() -> str | None:
    """`owner/name` from the origin, as a CI job would say it, or else the folder's name."""
    origin = _git("config", "remote.origin.url")
    if hosted := re.fullmatch(r"(?:(?!file:)\w+://[^/]+/|[^/:]+:(?!//))(.+?)(?:\.git)?/?", origin):
        return hosted[1]
    return Path(_git("rev-parse", "--show-toplevel")).name or None
