import threading

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from alerts.office import finding
from opverdict.core.errors import OpverdictError
from opverdict_app.alerts import outbox
from opverdict_app.alerts.delivery import DeliveryJob
from opverdict_app.checks.rules.findings import Breakage
from support.faults import wait_until

SECRET = "whsec_c2VjcmV0IG9mIHRoZXNlIHRlc3Rz"


def hooks(*receivers):
    return f"[alerts]\nwebhooks = {[f'{each.url}/s3cret' for each in receivers]}\n"


def checks_heard(receiver):
    return [request.json["check"] for request in receiver.requests]


def test_a_webhook_is_signed_and_keeps_its_id_through_retries(
    office, receiver, database_url, monkeypatch, caplog
):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    hook = receiver()
    here = office(hooks(hook) + 'secret = "${HOOK_SECRET}"', database_url)
    hook.status = 503
    here.conclude(regressions=[finding()])
    for _ in range(6):
        here.pass_time(300)
        here.deliver()
    here.pass_time(16)
    here.deliver()
    assert len(hook.requests) == 6
    [failing] = here.get("/deliveries/failing")["deliveries"]
    assert (failing["label"], failing["error"]) == ("alerts.webhooks.0", "it answered HTTP 503")
    shown = (
        "".join(here.api.get(path).text for path in ("/metrics", "/alerts", "/api/v1/alerts")) + caplog.text
    )
    assert 'opverdict_failing_deliveries{state="pending"} 1.0' in shown
    assert "s3cret" not in shown

    hook.status = 200
    for _ in range(2):
        here.pass_time(300)
        here.deliver()
    assert [request.headers["webhook-id"] for request in hook.requests] == [failing["uuid"]] * 7
    last = hook.requests[-1]
    [entry] = Webhook(SECRET).verify(last.body, dict(last.headers))["sections"][0]["entries"]
    assert (entry["cases"], entry["backends"]) == (["test_abs"], ["cpu"])
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(last.body + b" ", dict(last.headers))
    assert here.get("/deliveries/failing")["total"] == 0


def test_what_was_given_up_can_be_retried(office, receiver):
    here = office(hooks(hook := receiver()))
    hook.status = 500
    here.conclude(regressions=[finding()])
    for _ in range(2):
        here.pass_time(4 * 86_400)
        here.deliver()
    assert (len(hook.requests), here.get("/deliveries/failing")["deliveries"][0]["state"]) == (1, "failed")
    hook.status = 200
    assert here.api.post("/api/v1/deliveries/1/retry").json()["state"] == "pending"
    here.deliver()
    assert here.get("/alerts")["alerts"][0]["deliveries"][0]["state"] == "delivered"
    assert [here.api.post(f"/api/v1/deliveries/{n}/retry").status_code for n in (1, 2**70)] == [409, 404]


def test_a_backlog_keeps_its_order_but_one_refused_alert_blocks_no_other(office, receiver):
    here = office(hooks(hook := receiver()))
    hook.answer = lambda request: (500 if request.json["check"] == 1 else 200, {})
    here.conclude(regressions=[finding()])
    here.deliver()
    here.conclude(recovered=[finding(head="pass")])
    here.deliver()
    assert checks_heard(hook) == [1, 1, 2]


def test_a_slow_destination_holds_up_no_other_and_two_couriers_send_once(office, receiver, database_url):
    slow, quick, released = receiver(), receiver(), threading.Event()
    slow.answer = lambda _: (released.wait(30), (200, {}))[1]
    here = office(hooks(slow, quick), database_url)
    other = DeliveryJob(here.service.config.alerts)
    for _ in range(2):
        here.conclude(regressions=[finding()])

    def go():
        here.delivery_job(here.service)
        other(here.service)
        return [each["state"] for alert in here.get("/alerts")["alerts"] for each in alert["deliveries"]]

    wait_until(lambda: go() == ["pending", "delivered"] * 2 and slow.requests)
    released.set()
    wait_until(lambda: go() == ["delivered"] * 4)
    assert (sorted(checks_heard(slow)), sorted(checks_heard(quick))) == ([1, 2], [1, 2])


def test_a_claim_is_won_once_and_lapses(office, receiver):
    here = office(hooks(hook := receiver()))
    here.conclude(regressions=[finding()])
    with here.service.database.write() as connection:
        [seen] = outbox.waiting(connection)
        assert [bool(outbox.claim(connection, seen, 100)) for _ in range(2)] == [True, False]
    here.deliver()
    assert checks_heard(hook) == []
    here.pass_time(101)
    here.deliver()
    assert checks_heard(hook) == [1]


def test_routes_choose_by_project_branch_and_backend(office, receiver):
    releases, team = receiver(), receiver()
    here = office(f"""
        [[alerts.routes]]
        projects = ["acme/*"]
        branches = ["release/*"]
        webhooks = ["{releases.url}"]
        [[alerts.routes]]
        backends = ["ref*"]
        webhooks = ["{team.url}", "{team.url}"]
    """)
    both = [finding(), finding("test_cos", "reference")]
    here.conclude(here.trigger(branch="release/1"), regressions=both)
    here.conclude(here.trigger(branch="release/1", project="other"), regressions=both[:1])
    here.conclude(here.trigger(branch="release/1", pull_request=7), broken=[Breakage(reason="no suite")])
    here.conclude(broken=[Breakage(backend="cpu", reason="gone")])
    here.deliver()
    assert (checks_heard(releases), checks_heard(team)) == ([1], [1, 3])
    assert [b"test_abs" in each.requests[0].body for each in (releases, team)] == [True, False]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('webhooks = ["ftp://127.0.0.1/s3cret"]', "alerts.webhooks.0 must be an http"),
        ('webhooks = "http://127.0.0.1/s3cret"', "alerts.webhooks: must be a list"),
        ('webhooks = ["${OPVERDICT_UNSET}"]', "needs the environment variable OPVERDICT_UNSET"),
        ('apprise = ["nothing://s3cret"]', "alerts.apprise.0 is not a URL that Apprise can use"),
        ("webhook = []", "alerts.webhook: there is no such setting"),
        ('routes = [{projects = ["a"]}]', "alerts.routes.0: give webhooks or apprise"),
        ('github = {token = "s3cret", repositories = {a = "b"}}', "not of the form OWNER/NAME"),
    ],
)
def test_a_bad_destination_is_named_but_not_quoted(office, text, words, caplog):
    with pytest.raises(OpverdictError, match=words) as raised:
        office(f"[alerts]\n{text}")
    assert "s3cret" not in str(raised.value) + caplog.text
