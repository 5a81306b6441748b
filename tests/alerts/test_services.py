"""GitHub, Slack, Teams and mail, each played by a server on the loopback address."""

import email
import email.policy
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.slack import NotifySlack

from alerts.office import HOSTILE, finding
from support.postgres import free_port
from support.programs import require
from support.receivers import GitHub


@pytest.fixture
def github(receiver):
    return receiver(GitHub)


@pytest.fixture
def linked(office, github):
    return office(f"""
        [alerts.github]
        token = "{github.TOKEN}"
        api_url = "{github.url}/api/v3/"
        repositories = {{"acme/rt" = "acme/rt"}}
    """)


def test_every_check_of_a_listed_project_has_a_status(linked, github):
    check = linked.trigger()
    linked.deliver()
    linked.conclude(check, regressions=[finding(is_new=False)])
    linked.conclude()
    linked.api.post(f"/api/v1/checks/{linked.trigger()}/cancel")
    linked.conclude(linked.trigger(project="acme/other"))
    linked.conclude(linked.trigger(commit="../../x"))
    linked.deliver()
    assert [(int(each["sha"], 16), each["state"], each["description"]) for each in github.statuses] == [
        (1, "pending", "queued"),
        (1, "failure", "1 regression"),
        (2, "success", "no regressions"),
        (3, "error", "cancelled"),
    ]
    assert (len(github.requests), github.statuses[0]["target_url"]) == (4, "http://localhost/checks/1")


def test_a_retry_never_brings_back_an_older_status(linked, github):
    github.status = 502
    check = linked.trigger()
    linked.deliver()
    github.status = 200
    linked.conclude(check)
    linked.pass_time(300)
    linked.deliver()
    assert [each["state"] for each in github.statuses] == ["success"]


def test_a_pull_request_has_one_comment_about_its_newest_check(linked, github):
    github.comments += [{"id": n, "body": "> <!-- opverdict -->"} for n in range(1, 131)]
    clean, bad, late, mended = (linked.trigger(pull_request=7) for _ in range(4))
    seen = []
    for check, found in ((clean, []), (bad, [finding()]), (mended, []), (late, [finding()])):
        linked.conclude(check, regressions=found)
        linked.deliver()
        seen.append([comment["body"].splitlines()[1] for comment in github.comments[130:]])
    assert seen == [[], ["### Check 2: 1 regression"], *[["### Check 4: no regressions"]] * 2]


def tell(office, url):
    here = office(f'[alerts]\napprise = ["{url}"]')
    here.conclude(
        here.trigger(branch=HOSTILE), regressions=[finding(message=f"{HOSTILE}\r\nBcc: x@example.com")]
    )
    here.deliver()
    return here.get("/alerts")["alerts"][0]["deliveries"][0]


def test_slack_gets_no_mentions(office, receiver, monkeypatch, caplog):
    slack = receiver()
    monkeypatch.setattr(NotifySlack, "webhook_url", f"{slack.url}/services")
    assert tell(office, "slack://T1/B2/s3cret")["state"] == "delivered"
    [request] = slack.requests
    [attachment] = request.json["attachments"]
    assert request.path == "/services/T1/B2/s3cret"
    assert "1 now wrong on cpu: Abs" in attachment["text"]
    assert not [each for each in ("<", ">", "@everyone") if each in attachment["title"] + attachment["text"]]


@pytest.mark.slow
def test_teams_gets_a_card_without_mentions(office, receiver, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    subprocess.run([require("openssl"), *options.split(), *files], check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    teams = receiver(tls=tls)
    assert tell(office, f"workflows://127.0.0.1:{teams.port}/flow/s3cret")["state"] == "delivered"
    [request] = teams.requests
    [card] = request.json["attachments"]
    assert (request.json["type"], card["contentType"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
    )
    text = " ".join(block["text"] for block in card["content"]["body"])
    assert "1 now wrong on cpu" in text
    assert ("entities" in card["content"]["msteams"], "<at>" in text, "](" in text) == (False, False, False)


def test_mail_has_only_its_own_headers_and_recipients(office, stack):
    envelopes = []

    async def keep(_server, _session, envelope):
        envelopes.append(envelope)
        return "250 OK"

    server = Controller(SimpleNamespace(handle_DATA=keep), "127.0.0.1", free_port(), server_hostname="test")
    server.start()
    stack.callback(server.stop)
    delivery = tell(office, f"mailto://127.0.0.1:{server.port}?from=ci@example.com&to=team@example.com")
    [envelope] = envelopes
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (delivery["state"], envelope.rcpt_tos, mail["bcc"]) == ("delivered", ["team@example.com"], None)
    assert mail["subject"].replace("\N{ZERO WIDTH SPACE}", "").endswith(HOSTILE)
    assert "test_abs" in mail.get_body().get_content()
    assert mail.get_body(["html"]) is None or "<b>" not in mail.get_body(["html"]).get_content()


def test_a_refusal_through_apprise_shows_its_status_and_no_secret(office, receiver, caplog):
    down = receiver()
    down.status = 503
    delivery = tell(office, f"json://user:s3cret@127.0.0.1:{down.port}/s3cret")
    assert (delivery["state"], delivery["error"]) == ("pending", "it answered HTTP 503")
    assert "s3cret" not in caplog.text
