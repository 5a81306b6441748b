"""What an unfinished check waits for. Other checks and projects are only counted, never named."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from opverdict.core.text import plural
from opverdict.fleet.requests import Priority
from opverdict_app.checks.rules.check import Check
from opverdict_app.runs.rules.environments import HOST


class Wait(BaseModel):
    kind: Literal["suites", "worker", "environment", "install", "turn", "running", "confirmation", "baseline"]
    text: str
    backend: str | None = None
    checks_ahead: int | None = Field(
        default=None, description="For `turn`: at most so many of its own project."
    )


class ActiveRun(NamedTuple):
    id: int
    check_id: int | None
    project: str | None
    priority: str
    is_probe: bool
    is_held: bool  # a worker has one of its shards
    environment: dict[str, str]
    is_plain: bool  # without a build or options, so its whole environment is one that workers report


class Server(NamedTuple):
    """A live worker, as it serves one backend."""

    environment: dict[str, str]
    preparing: Sequence[int]
    has_fault: bool


class BackendLoad(NamedTuple):
    runs: list[ActiveRun]
    servers: list[Server]
    is_whole: bool = True  # False for a caller who sees only some projects' runs


def waits_of(check: Check, loads: dict[str, BackendLoad], *, has_broker: bool) -> list[Wait]:
    """Without a broker the service serves every backend itself, whether or not it has said so yet."""
    if not check.is_planned:
        return [Wait(kind="suites", text=f"Preparing the suites: {', '.join(check.suites)}")]
    own = {name: [run for run in load.runs if run.check_id == check.id] for name, load in loads.items()}
    waits = [_on_backend(name, runs, loads[name], has_broker) for name, runs in own.items() if runs]
    if probes := sum(run.is_probe for runs in own.values() for run in runs):
        text = f"Some cases have changed, and the verdict waits for {plural(probes, 'follow-up run')}"
        return [Wait(kind="confirmation", text=text), *waits]
    return waits or [Wait(kind="baseline", text="Its runs have ended, and its verdict is being worked out")]


def _on_backend(backend: str, own: Sequence[ActiveRun], load: BackendLoad, has_broker: bool) -> Wait:
    servers = [each for each in load.servers if not each.has_fault]
    if any(run.is_held for run in own):
        return Wait(kind="running", backend=backend, text=f"Running on {backend}")
    if has_broker and not servers:
        why = ": it does not work on those that have it" if load.servers else ""
        return Wait(kind="worker", backend=backend, text=f"No worker serves {backend}{why}")
    is_starting = has_broker and not any(each.environment for each in servers)
    if is_starting or any(run.id in each.preparing for run in own for each in servers):
        return Wait(
            kind="install", backend=backend, text=f"A worker is installing what it needs for {backend}"
        )
    if servers and not any(_may_join(each, run) for run in own for each in servers):
        text = f"It needs a worker for {backend} with the environment that it began in, and none has that"
        return Wait(kind="environment", backend=backend, text=text)
    mine = min(own, key=_place)
    earlier = (run for run in load.runs if run.project == mine.project and _place(run) < _place(mine))
    ahead, others = len({run.check_id for run in earlier}), len({run.project for run in load.runs}) - 1
    reasons = [f"behind at most {plural(ahead, 'check')} of this project"] if ahead else []
    if not load.is_whole:
        reasons.append("taking turns with any other projects")
    elif others:
        reasons.append(f"taking turns with {plural(others, 'other project')}")
    text = f"Queued on {backend}, {', and '.join(reasons) or 'until a core or device is free'}"
    return Wait(kind="turn", backend=backend, text=text, checks_ahead=ahead)


def _place(run: ActiveRun) -> tuple[int, int]:
    """A short check may do better than this."""
    return -1 if run.is_probe else get_args(Priority).index(run.priority), run.id


def _may_join(server: Server, run: ActiveRun) -> bool:
    shared = server.environment.keys() & run.environment.keys()
    return all(
        server.environment[name] == run.environment[name] for name in shared if run.is_plain or name in HOST
    )
