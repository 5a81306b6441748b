"""Makes a check of runs that were made elsewhere."""

import logging

from opverdict.fleet.requests import Build
from opverdict.fleet.uploads import Submission
from opverdict_app.services.service import Service
from opverdict_app.services.trigger import Refused, identify, repeated
from opverdict_app.services.uploads import uploaded_pack
from opverdict_app.store import checks
from opverdict_app.store.packs import store_pack
from opverdict_app.store.uploads import insert_ended_run

_log = logging.getLogger(__name__)


def submit(service: Service, submission: Submission, idempotency_key: str | None = None) -> int:
    """All of it or nothing. A full queue does not refuse it: the work is done, and needs no worker."""
    runs = submission.runs
    packs = {digest: uploaded_pack(service, digest) for digest in sorted({run.pack for run in runs})}
    for run in runs:
        size = len(packs[run.pack].infos)
        if run.positions[-1] >= size or (not run.selection and len(run.positions) < size):
            raise Refused(422, f"the run of {run.suite} on {run.backend} does not match its pack's cases")
    key, digest = identify(submission, idempotency_key)
    with service.database.write() as connection:
        if earlier := repeated(connection, key, digest):
            return earlier
        check_id = checks.insert_check(
            connection,
            submission,
            [run.backend for run in runs],
            [run.suite for run in runs],
            Build(),
            is_planned=True,
            idempotency_key=key,
            request_digest=digest,
        )
        check = checks.get_check(connection, check_id)
        assert check is not None
        pack_ids = {name: store_pack(connection, pack) for name, pack in packs.items()}
        for run in runs:
            insert_ended_run(connection, check, run, pack_ids[run.pack])
    _log.info("check %d submitted: %s at %s", check_id, submission.project, submission.commit)
    service.wake()
    return check_id
