"""The shards that workers hold: taking them, and taking them back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, Row, and_, case, select, update

from opverdict.core.spans import positions_in, spans_of
from opverdict.runner.shards import Claim
from opverdict_app.base.database import clock
from opverdict_app.fleet.store import FOR_WORKERS
from opverdict_app.runs import lifecycle
from opverdict_app.runs.rules.run import RunState
from opverdict_app.runs.tables import runs, shards

_HELD = and_(~shards.c.is_done, shards.c.ticket.is_not(None))
_DONE = shards.alias()


class Loss(NamedTuple):
    """A shard whose worker has vanished before."""

    positions: list[int]
    failures: int
    host: str


class Grant(NamedTuple):
    claim: Claim | None
    starts_run: bool = False


def lock_for_workers(connection: Connection, run_id: int) -> bool:
    """Whether the run is active and is theirs. It stays so until the transaction ends."""
    return _locked_run(connection, run_id) is not None


def _locked_run(connection: Connection, run_id: int) -> Row[str, dict[str, str], bool] | None:
    """Takes the lock of `lifecycle.lock_run`, and reads in the same statement."""
    # A timed run keeps the same shards every time, and each shard of a probe starts many processes.
    is_divisible = and_(~runs.c.is_timed, runs.c.probe.is_(None)).label("is_divisible")
    query = select(runs.c.state, runs.c.environment, is_divisible).where(runs.c.id == run_id, FOR_WORKERS)
    return connection.execute(query.with_for_update(key_share=True)).first()


def claim_for_worker(
    connection: Connection,
    run_id: int,
    environment: Mapping[str, str],
    host: str,
    ticket: str,
    lease_seconds: float,
    most: int | None = None,
) -> Grant:
    """A repeated ticket gets the shard that it got before."""
    run = _locked_run(connection, run_id)
    if run is None or (run.state == RunState.RUNNING and run.environment != environment):
        return Grant(None)
    if claim := _granted_before(connection, run_id, ticket, lease_seconds):
        return Grant(claim)
    claim = lifecycle.claim_shard(connection, run_id, host, ticket=ticket, lease_seconds=lease_seconds)
    if claim and most and len(claim.positions) > most and run.is_divisible:
        claim = _divide(connection, claim, most)
    if claim and run.state == RunState.QUEUED:
        lifecycle.start_run(connection, run_id, environment)
        return Grant(claim, starts_run=True)
    return Grant(claim)


def _divide(connection: Connection, claim: Claim, size: int) -> Claim:
    kept, rest = claim.positions[:size], claim.positions[size:]
    connection.execute(update(shards).where(shards.c.id == claim.shard_id).values(spans=spans_of(kept)))
    lifecycle.add_shards(connection, claim.run_id, [spans_of(rest)])
    return replace(claim, positions=kept)


def claim_next(connection: Connection, done: Claim, ticket: str, *, is_repeat: bool) -> Claim | None:
    """For the worker whose shard has been recorded, and which so has the run's environment."""
    if is_repeat and (claim := _granted_before(connection, done.run_id, ticket, done.lease_seconds)):
        return claim
    host = select(_DONE.c.host).where(_DONE.c.id == done.shard_id).scalar_subquery()
    return lifecycle.claim_shard(
        connection, done.run_id, host, ticket=ticket, lease_seconds=done.lease_seconds
    )


def _granted_before(connection: Connection, run_id: int, ticket: str, lease_seconds: float) -> Claim | None:
    renewed = update(shards).where(shards.c.run_id == run_id, _HELD, shards.c.ticket == ticket)
    renewed = renewed.values(lease_until=clock(connection) + lease_seconds)
    row = connection.execute(renewed.returning(shards.c.id, shards.c.attempt, shards.c.spans)).first()
    return Claim(row.id, row.attempt, run_id, positions_in(row.spans), lease_seconds) if row else None


def find_claim(connection: Connection, shard_id: int, attempt: int, lease_seconds: float) -> Claim | None:
    """A worker's claim that is current, or that was completed."""
    query = select(shards.c.run_id, shards.c.spans).where(
        shards.c.id == shard_id, shards.c.attempt == attempt, shards.c.ticket.is_not(None)
    )
    row = connection.execute(query).first()
    return Claim(shard_id, attempt, row.run_id, positions_in(row.spans), lease_seconds) if row else None


def was_recorded(connection: Connection, claim: Claim) -> bool:
    query = select(shards.c.is_done).where(shards.c.id == claim.shard_id, shards.c.attempt == claim.attempt)
    return bool(connection.scalar(query))


def excuse_held_shards(connection: Connection, lease_seconds: float) -> None:
    """After an outage, give workers a whole lease to call again, and do not count it if they fail to."""
    held = select(shards.c.id).where(_HELD, ~shards.c.is_excused).with_for_update(skip_locked=True)
    excused = update(shards).where(shards.c.id.in_(held))
    connection.execute(excused.values(is_excused=True, lease_until=clock(connection) + lease_seconds))


def runs_with_expired_leases(connection: Connection) -> list[int]:
    query = select(runs.c.id).join_from(runs, shards).distinct()
    return list(connection.scalars(query.where(FOR_WORKERS, _HELD, shards.c.lease_until < clock(connection))))


def free_expired_shards(connection: Connection, run_id: int) -> int:
    """How many there were. Their workers' claims are stale from now on."""
    expired = update(shards).where(shards.c.run_id == run_id, _HELD, shards.c.lease_until < clock(connection))
    failures = shards.c.failures + case((shards.c.is_excused, 0), else_=1)
    freed = expired.values(failures=failures, attempt=shards.c.attempt + 1, **lifecycle.UNHELD)
    return connection.execute(freed).rowcount


def losses(connection: Connection, run_id: int) -> list[Loss]:
    query = select(shards.c.spans, shards.c.failures, shards.c.host).order_by(shards.c.id)
    query = query.where(shards.c.run_id == run_id, ~shards.c.is_done, shards.c.failures > 0)
    return [Loss(positions_in(spans), failures, host) for spans, failures, host in connection.execute(query)]


def unattended_runs(connection: Connection) -> list[int]:
    """Those that workers have begun, and of which none holds a shard."""
    held = select(shards.c.id).where(shards.c.run_id == runs.c.id, _HELD)
    query = select(runs.c.id).where(FOR_WORKERS, runs.c.state == RunState.RUNNING, ~held.exists())
    return list(connection.scalars(query))


def unattended_probes(connection: Connection) -> list[int]:
    held = select(shards.c.id).where(shards.c.run_id == runs.c.id, _HELD)
    query = select(runs.c.id).where(FOR_WORKERS, runs.c.probe.is_not(None), ~held.exists())
    return list(connection.scalars(query))


def hosts_of(connection: Connection, run_id: int) -> set[str]:
    query = select(shards.c.host).distinct().where(shards.c.run_id == run_id, shards.c.host.is_not(None))
    return set(connection.scalars(query))


def state_of(connection: Connection, run_id: int) -> str | None:
    state: str | None = connection.scalar(select(runs.c.state).where(runs.c.id == run_id))
    return state
