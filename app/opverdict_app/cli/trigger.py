"""`opverdict trigger`, `register-build`, `rerun` and `cancel`. They talk to the service at OPVERDICT_URL."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict_app.cli import run_options
from opverdict_app.cli import trigger_options as flag
from opverdict_app.cli.conventions import STDOUT, JsonFile, write_json
from opverdict_app.cli.expect import expectations_for_run

if TYPE_CHECKING:
    from opverdict_app.cli.remote import Document, Remote

Suites = Annotated[
    list[str] | None,
    typer.Argument(metavar="SUITE", help="A suite of the service. Default: onnx.", show_default=False),
]
CheckId = Annotated[int, typer.Argument(metavar="CHECK", min=1, help="A check's number.")]


def trigger(
    suites: Suites = None,
    backends: run_options.Backends = None,
    project: flag.Project = None,
    commit: flag.Commit = None,
    branch: flag.Branch = None,
    parents: flag.Parents = None,
    pull_request: flag.PullRequest = None,
    merge_base: flag.MergeBase = None,
    target: flag.Target = None,
    packages: flag.Packages = None,
    wheels: flag.Wheels = None,
    expectations_file: run_options.ExpectationsFile = None,
    no_expectations: run_options.NoExpectations = False,
    priority: flag.Priority = None,
    idempotency_key: flag.IdempotencyKey = None,
    wait: flag.Wait = False,
    wait_limit: flag.WaitLimit = None,
    json_file: JsonFile = None,
    markdown: flag.MarkdownFile = None,
) -> None:
    """Ask the service at OPVERDICT_URL to check a commit.

    With --wait, exits with 1 if a regression is open that nobody has accepted, with 2 if the check is broken,
    cancelled or superseded, and otherwise with 0.
    """
    from opverdict.fleet.ci import describe_commit, is_tip
    from opverdict.fleet.requests import CheckRequest, checked
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.remote import Remote

    remote = Remote.from_environment()
    subject = describe_commit(
        project=project,
        commit=commit,
        branch=branch,
        parents=parents,
        pull_request=pull_request,
        merge_base=merge_base,
        target=target,
    )
    wanted = {"backends": backends or ["cpu"], "suites": suites or ["onnx"], "packages": packages or []}
    settings = Settings.from_environment()
    known = expectations_for_run(expectations_file, no_expectations, settings.home, load_config(settings))
    request = checked(
        CheckRequest, {**dict(subject), **wanted, "priority": priority, "expectations": known and known.text}
    )
    body = {
        **request.model_dump(exclude_none=True),
        "wheels": [remote.send_wheel(wheel, request.project) for wheel in wheels or ()],
    }
    if is_tip(subject):  # asked last, since a push may come during an upload
        body["is_tip"] = True
    _finish(
        remote,
        remote.create_check("/checks", idempotency_key, json=body),
        wait,
        wait_limit,
        json_file,
        markdown,
    )


def register_build(
    project: flag.Project = None,
    commit: flag.Commit = None,
    parents: flag.Parents = None,
    packages: flag.Packages = None,
    wheels: flag.Wheels = None,
) -> None:
    """Give the service a commit's build, to be tested only if a later commit regresses."""
    from opverdict.fleet.ci import describe_commit
    from opverdict.fleet.requests import BuildRequest, checked
    from opverdict_app.cli.remote import Remote

    remote = Remote.from_environment()
    subject = describe_commit(
        project=project, commit=commit, branch=None, parents=parents, pull_request=None, merge_base=None
    )
    request = checked(BuildRequest, {**dict(subject), "packages": packages or []})
    body = {
        **request.model_dump(exclude_none=True),
        "wheels": [remote.send_wheel(wheel, request.project) for wheel in wheels or ()],
    }
    remote.call("POST", "/builds", json=body)
    print(f"The build of {request.project} at {request.commit} is registered")


def rerun(
    check_id: CheckId,
    idempotency_key: flag.IdempotencyKey = None,
    wait: flag.Wait = False,
    wait_limit: flag.WaitLimit = None,
    json_file: JsonFile = None,
    markdown: flag.MarkdownFile = None,
) -> None:
    """Make a new check of the same commit and build."""
    from opverdict_app.cli.remote import Remote

    remote = Remote.from_environment()
    check = remote.create_check(f"/checks/{check_id}/rerun", idempotency_key)
    _finish(remote, check, wait, wait_limit, json_file, markdown)


def cancel(check_id: CheckId) -> None:
    """Cancel a check that has not finished."""
    from opverdict_app.cli.remote import Remote

    Remote.from_environment().call("POST", f"/checks/{check_id}/cancel")
    print(f"Check {check_id} is cancelled")


def _finish(
    remote: "Remote",
    check: "Document",
    wait: bool,
    wait_limit: int | None,
    json_file: Path | None,
    markdown: Path | None,
) -> None:
    from opverdict_app.cli.following import follow

    wait, to_stderr = wait or markdown is not None, STDOUT in (json_file, markdown)
    check, status = follow(remote, check, wait, wait_limit, to_stderr=to_stderr, markdown=markdown)
    write_json(json_file, check)
    raise typer.Exit(status)
