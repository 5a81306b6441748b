import json
import shlex
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from alerts.office import HOSTILE, finding
from opverdict_app.base.markdown import code, flat, plain
from opverdict_app.checks.rules.findings import Breakage, Comparison, Difference

COMPARED = {"backend": "cpu", "suite": "onnx", "run": 2, "base_run": 1}


@pytest.fixture
def quiet(office):
    return office("")


def alerts(office):
    return office.get("/alerts")["alerts"][::-1]


def test_only_news_raises_an_alert(quiet):
    asides = {"flaky": [finding("test_cos")], "new_failures": [finding("test_sin")]}
    asides["baselines"] = [Comparison(**COMPARED, vanished=["test_tan"])]
    quiet.conclude()
    quiet.conclude(regressions=[finding(is_new=False)], broken=[Breakage(reason="x", is_new=False)], **asides)
    assert alerts(quiet) == []

    quiet.conclude(regressions=[finding()], broken=[Breakage(backend="reference", reason="gone")], **asides)
    quiet.conclude(new_failures=[finding()], fail_on_new=True)
    quiet.conclude(recovered=[finding(head="pass")])
    assert [(each["check"], each["kind"], each["gist"]) for each in alerts(quiet)] == [
        (3, "regression", "1 regression"),
        (3, "broken", "1 broken run"),
        (4, "regression", "1 new failure"),
        (5, "recovery", "1 recovered case"),
    ]
    assert alerts(quiet)[0]["notes"] == [
        "Also, 1 new failure: `test_sin`",
        "Also, 1 flaky case: `test_cos`",
        "Also, 1 vanished case: `test_tan`",
    ]


def test_no_form_of_an_alert_can_be_reordered(quiet):
    check = quiet.conclude(regressions=[finding("a\u202eb", message="c\u2067d")])
    for path in ("/alerts.atom", f"/api/v1/checks/{check}/summary.md"):
        text = quiet.api.get(path).text
        assert ("a\\u202eb" in text, "c\\u2067d" in text, "\u202e" in text) == (True, True, False)


def test_two_hundred_failures_of_one_bug_are_one_line(quiet):
    found = [finding(f"test_{n:03}", message=f"{n} of 900 values differ", first_bad="b2") for n in range(200)]
    quiet.conclude(quiet.trigger(), regressions=found)
    [[section]] = [alert["sections"] for alert in alerts(quiet)]
    [entry] = section["entries"]
    assert (entry["headline"], entry["case_count"]) == ("200 now wrong on `cpu`: `Abs`", 200)
    assert entry["remarks"][1:] == [
        "Blame: the commit.",
        "First bad commit: `b2`",
        "Confirmed by 10 more attempts.",
    ]
    assert (len(entry["cases"]), entry["url"]) == (100, "http://localhost/diff?base=1&head=2")


def test_it_says_what_differs_and_what_is_unconfirmed(quiet):
    changed = Comparison(**COMPARED, environment=[Difference(name="driver", base="550", head="560")])
    check = quiet.conclude(
        baselines=[changed],
        regressions=[finding(blame="unknown", attempts=0)],
        environmental=[finding("test_cos", blame="environment")],
    )
    _, unknown, environmental = quiet.api.get(f"/api/v1/checks/{check}/summary.md").text.split("#### ")
    assert all(words in unknown for words in ("Blame: unknown", "`driver 550 → 560`", "Unconfirmed"))
    assert all(words in environmental for words in ("Blame: the environment", "`driver 550 → 560`"))


def test_the_command_replays_the_check_or_one_list_of_it(quiet):
    check = quiet.conclude(regressions=[finding()], environmental=[finding("test_cos", blame="environment")])
    commands = [entry["reproduce"] for part in alerts(quiet)[0]["sections"] for entry in part["entries"]]
    assert commands == [f"opverdict replay {check}", f"opverdict replay {check} --findings environmental"]


def test_many_long_causes_stay_within_bounds(quiet):
    long = "x" * 190
    more = {"message": "`y" * 999, "first_bad": long, "last_good": long, "untested": [long] * 3}
    found = [
        finding(f"{n}{long}", operators=[f"Op{n // 5}{each}{long}" for each in "abc"], **more)
        for n in range(2000)
    ]
    check = quiet.conclude(regressions=found, environmental=found, new_failures=found, fail_on_new=True)
    [alert] = alerts(quiet)
    assert (alert["sections"][0]["omitted"], len(json.dumps(alert)) < 200_000) == (390, True)
    markdown = quiet.api.get(f"/api/v1/checks/{check}/summary.md").text
    assert (len(markdown) < 65_536, "page has the rest" in markdown) == (True, True)


def test_users_text_stays_text_in_markdown_the_command_the_feed_and_the_page(quiet):
    found = [finding(HOSTILE, operators=[HOSTILE], message=f"\0{HOSTILE}\n# x"), finding("a\n::error::b")]
    check = quiet.conclude(quiet.trigger(project=HOSTILE, branch=HOSTILE), regressions=found)

    blocks = MarkdownIt().parse(quiet.api.get(f"/api/v1/checks/{check}/summary.md").text)
    tokens = [token for block in blocks for token in block.children or [block]]
    assert not [
        each for each in tokens if "html" in each.type or (each.type == "text" and "@" in each.content)
    ]
    assert all(
        each.attrs["href"].startswith("http://localhost/") for each in tokens if each.type == "link_open"
    )
    assert HOSTILE in [each.content for each in tokens if each.type == "code_inline"]
    commands = [shlex.split(each.content) for each in tokens if each.type == "fence"]
    assert ["opverdict", "replay", str(check)] in commands

    [entry] = ElementTree.fromstring(quiet.api.get("/alerts.atom").content).findall("{*}entry")
    assert HOSTILE in entry.findtext("{*}title")
    assert entry.findtext("{*}id").startswith("urn:uuid:")
    assert "\n::error" not in entry.findtext("{*}content")
    assert "<at>" not in quiet.api.get("/alerts").text
    assert b"<entry" not in quiet.api.get("/alerts.atom?project=other").content


@given(st.text("`` a\\<*\n\0", min_size=1).filter(str.strip))
def test_any_text_is_one_code_span(text):
    [line] = MarkdownIt().parseInline(f"{code(text)} and {code(text)}")
    assert [each.content for each in line.children] == [flat(text), " and ", flat(text)]
    assert plain(f"{code(text)} and {code(text)}") == f"{flat(text)} and {flat(text)}"
