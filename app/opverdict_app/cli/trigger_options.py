"""The options that say which commit a check is of, and how to wait for it."""

from pathlib import Path
from typing import Annotated, Literal

from opverdict_app.cli.conventions import writable
from opverdict_app.cli.run_options import option

_WEEK = 7 * 86_400

Project = Annotated[str | None, option("--project", metavar="NAME", help="Default: from CI or git.")]
Commit = Annotated[str | None, option("--commit", metavar="SHA", help="Default: from CI, or HEAD.")]
Branch = Annotated[str | None, option("--branch", metavar="NAME", help="Default: from CI or git.")]
Parents = Annotated[
    list[str] | None, option("--parent", metavar="SHA", help="Repeatable. Default: from git.")
]
PullRequest = Annotated[int | None, option("--pull-request", metavar="N", min=1, help="Default: from CI.")]
MergeBase = Annotated[
    str | None, option("--merge-base", metavar="SHA", help="Of the pull request; or its target's name.")
]
Target = Annotated[
    str | None, option("--target", metavar="NAME", help="The pull request's target branch. Default: from CI.")
]
IdempotencyKey = Annotated[
    str | None, option("--idempotency-key", metavar="TEXT", help="The same key makes no second check.")
]
Priority = Annotated[
    Literal["high", "normal", "low"] | None,
    option("--priority", metavar="LEVEL", help="high, normal or low, among the project's checks."),
]
Wait = Annotated[bool, option("--wait", help="Wait for the check, and exit with its conclusion.")]
WaitLimit = Annotated[
    int | None,
    option(
        "--wait-limit", metavar="SECONDS", min=1, max=_WEEK, help="Wait, but exit with 2 after this long."
    ),
]
MarkdownFile = Annotated[
    Path | None,
    option("--markdown", metavar="FILE", callback=writable, help="Wait, and write a summary here."),
]
Packages = Annotated[
    list[str] | None,
    option("--package", metavar="REQUIREMENT", help="Test this, such as onnxruntime==1.26.0."),
]
Wheels = Annotated[
    list[Path] | None,
    option("--wheel", metavar="FILE", exists=True, dir_okay=False, help="Test this wheel."),
]
