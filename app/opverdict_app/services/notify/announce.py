"""Writes alerts and their deliveries, inside the transaction that changed the check."""

import json
import re

from sqlalchemy import Connection

from opverdict_app.rules.alerts import alerts_of, summary_of
from opverdict_app.rules.checks import Check
from opverdict_app.rules.findings import Findings
from opverdict_app.rules.wording import Subject
from opverdict_app.services.notify.destinations import GITHUB, Destination, destinations_of
from opverdict_app.services.service import Service
from opverdict_app.store import outbox
from opverdict_app.store.alerts import insert_alert
from opverdict_app.store.checks import get_check


def announce(service: Service, connection: Connection, check_id: int) -> None:
    """Call once when a check is accepted, and once when it ends."""
    check = get_check(connection, check_id)
    assert check is not None
    subject = subject_of(service, check)
    _queue_alerts(service, connection, subject)
    _queue_for_github(service, connection, subject)


def subject_of(service: Service, check: Check) -> Subject:
    def name_of(digest: str) -> str:
        files = (service.settings.home / "wheels" / digest).glob("*.whl")
        return next((path.name for path in files), f"{digest}.whl")

    findings = Findings.model_validate(check.findings)
    bases = {digest for each in findings.slowdowns for digest in each.base_build.get("wheels", ())}
    names = [name_of(digest) for digest in check.build.get("wheels", ())]
    return Subject(check, findings, names, {digest: name_of(digest) for digest in bases})


def _queue_alerts(service: Service, connection: Connection, subject: Subject) -> None:
    ids = {notice.kind == "broken": insert_alert(connection, notice) for notice in alerts_of(subject)}
    wanted: dict[str, tuple[Destination, set[str]]] = {}  # an address on two routes is told once
    for destination in destinations_of(service.config.alerts) if ids else ():
        if backends := destination.backends_in(subject.check):
            wanted.setdefault(destination.key, (destination, set()))[1].update(backends)
    for key, (destination, backends) in wanted.items():
        for notice in alerts_of(subject, backends):
            payload, alert_id = notice.model_dump(mode="json"), ids[notice.kind == "broken"]
            outbox.enqueue(connection, notice.check, key, destination.label, payload, alert_id=alert_id)


def _queue_for_github(service: Service, connection: Connection, subject: Subject) -> None:
    check, options = subject.check, service.config.alerts.github
    if options is None or (repository := options.repositories.get(check.project)) is None:
        return
    payload = {"repository": repository, "notice": summary_of(subject).model_dump(mode="json")}
    if re.fullmatch(r"[0-9a-fA-F]{7,64}", check.commit):
        # Or one job's success would hide another's failure on the same commit.
        context = f"opverdict: {', '.join(sorted(check.suites))} on {', '.join(sorted(check.backends))}"[:255]
        topic = json.dumps([repository, check.commit, context])
        status = {**payload, "context": context}
        outbox.enqueue(connection, check.id, GITHUB, "GitHub status", status, topic=topic)
    if check.pull_request and check.findings:
        topic = json.dumps([repository, check.pull_request])
        outbox.enqueue(connection, check.id, GITHUB, "GitHub comment", payload, topic=topic)
