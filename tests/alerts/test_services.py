"""GitHub, chat services and mail, each played by a server on the loopback address."""

import email
import email.policy
import html
import re
import ssl
import time
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.google_chat import NotifyGoogleChat
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from markdown_it import MarkdownIt

from alerts.office import HOSTILE, finding
from support.certificates import self_signed
from support.ports import free_port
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


def test_a_trial_merges_status_is_on_the_pull_requests_tip(linked, github):
    """The target moved, so the same tip is checked in a second merge. Then the request is queued."""
    tip, queued = "f" * 40, "e" * 40
    older, newer = (linked.trigger(pull_request=7, head=tip) for _ in range(2))
    linked.conclude(newer)
    linked.conclude(older, regressions=[finding()])
    linked.conclude(linked.trigger(pull_request=7, commit=queued))
    linked.conclude(linked.trigger(pull_request=7, head="../../x"))
    linked.deliver()
    assert [(each["sha"], each["state"]) for each in github.statuses] == [
        (tip, "success"),
        (queued, "success"),
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_a_job_with_other_options_leaves_a_red_status_red(linked, github, order):
    def conclude(check, variant, *found):
        runs = [{"backend": "cpu", "suite": "onnx", "run": 2, "variant": variant}]
        linked.conclude(check, baselines=runs, regressions=list(found))
        linked.deliver()
        return github.statuses[-1]["state"]

    job = {"commit": "a" * 40, "backends": ["cpu"], "suites": ["onnx"]}
    jobs = [(linked.trigger(**job), "strict", finding()), (linked.trigger(**job), "lax")]
    assert [conclude(*each) for each in jobs[::order]][-1] == "failure"
    assert conclude(linked.trigger(**job), "strict") == "success"


@pytest.mark.parametrize("ended_by", ["time", "retry"])
def test_nothing_goes_to_github_until_its_rate_limit_resets(linked, github, ended_by):
    github.status = 403
    github.headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": int(time.time()) + 1800}
    linked.conclude()
    for _ in range(2):
        linked.conclude()
        linked.deliver()
        linked.pass_time(600)
    assert len(github.requests) == 1
    github.status = 200
    if ended_by == "time":
        linked.pass_time(601)
    else:
        linked.api.post("/api/v1/deliveries/1/retry").raise_for_status()
    linked.deliver()
    assert [int(each["sha"], 16) for each in github.statuses] == [1, 2, 3]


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
    clean, bad, late, mended = (linked.trigger(pull_request=7, commit="a" * 40) for _ in range(4))
    seen = []
    for check, found in ((clean, []), (bad, [finding()]), (mended, []), (late, [finding()])):
        linked.conclude(check, regressions=found)
        linked.deliver()
        seen.append([comment["body"].splitlines()[1] for comment in github.comments[130:]])
    assert seen == [[], ["### Check 2: 1 regression"], *[["### Check 4: no regressions"]] * 2]


def test_one_suites_success_does_not_hide_anothers_failure_in_the_comment(linked, github):
    red, green, again = (
        linked.trigger(pull_request=7, commit="a" * 40, suites=[each]) for each in ("onnx", "ml", "onnx")
    )
    seen = []
    for check, found in ((green, []), (red, [finding()]), (again, [])):
        linked.conclude(check, regressions=found)
        linked.deliver()
        seen.append(
            [line for each in github.comments for line in each["body"].splitlines() if "### Check" in line]
        )
    assert seen == [
        [],
        ["### Check 1: 1 regression", "### Check 2: no regressions"],
        ["### Check 3: no regressions", "### Check 2: no regressions"],
    ]


def tell(office, url, causes=0, filler="<é_\N{FIRE} "):
    here = office(f'[alerts]\napprise = ["{url}"]')
    first = finding(message=f"{HOSTILE} <users/all> {{{{DATE(x)}}}}\r\nBcc: x@example.com")
    more = [finding(f"z{n}", operators=[f"Op{n}"], message=filler * 200) for n in range(causes)]
    here.conclude(here.trigger(branch=HOSTILE), regressions=[first], environmental=more)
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


SERVICES = {
    "Discord": (NotifyDiscord, "/hook", f"discord://{'1' * 24}/{'t' * 64}", "content", 2000),
    "Telegram": (NotifyTelegram, "/bot", "tgram://123456789:abcdefg_hijklmnop/42", "text", 4096),
    "Google Chat": (NotifyGoogleChat, "/{workspace}", "gchat://space/key/token", "text", 4000),
}


@pytest.mark.parametrize("causes", [0, 30])
@pytest.mark.parametrize("name", SERVICES)
def test_a_message_fits_its_service_and_keeps_its_link(office, receiver, monkeypatch, name, causes):
    (plugin, path, url, field, limit), chat = SERVICES[name], receiver()
    monkeypatch.setattr(plugin, "notify_url", chat.url + path)
    assert tell(office, url, causes)["state"] == "delivered"
    [request] = chat.requests
    text = request.json[field]
    assert len(text.encode("utf-16-le")) // 2 <= limit
    assert not [each for each in ("@everyone", "<users/all>") if each in text]
    text = html.unescape(text).replace("\N{NO-BREAK SPACE}", " ")
    assert ("1 now wrong on cpu" in text, "has the rest" in text) == (True, causes > 0)
    assert text.rstrip().endswith("The check: http://localhost/checks/1")


def test_an_address_may_ask_for_the_whole_alert_in_pieces(office, receiver, monkeypatch):
    plugin, path, url, field, limit = SERVICES["Discord"]
    monkeypatch.setattr(plugin, "notify_url", (chat := receiver()).url + path)
    assert tell(office, f"{url}?overflow=split", 5, "x")["state"] == "delivered"
    pieces = [each.json[field] for each in chat.requests]
    assert (len(pieces) > 1, max(map(len, pieces)) <= limit) == (True, True)
    assert "has the rest" not in "".join(pieces)


@pytest.mark.slow
def test_teams_gets_a_card_without_mentions(office, receiver, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path, "IP:127.0.0.1")
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    teams = receiver(tls=tls)
    assert tell(office, f"workflows://127.0.0.1:{teams.port}/flow/s3cret", 30)["state"] == "delivered"
    [request] = teams.requests
    [card] = request.json["attachments"]
    assert (request.json["type"], card["contentType"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
    )
    title, text = (block["text"] for block in card["content"]["body"])
    assert (title, len(request.body) <= 14_000) == ("1 regression, 30 environmental regressions", True)
    page = MarkdownIt().render(text)
    assert ("entities" in card["content"]["msteams"], "<at>" in text, "{{" in page) == (False, False, False)
    assert set(re.findall(r"<(\w+)", page)) == {"p", "a"}
    assert ("<p>1 now wrong on cpu: Abs</p>" in page, "has the rest" in page) == (True, True)
    assert set(re.findall(r'href="([^"?]+)', page)) == {"http://localhost/diff", "http://localhost/checks/1"}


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
