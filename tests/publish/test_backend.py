"""The page of one backend."""

import html
import re

import pytest

from gate.pages.story import Story
from opverdict.core.result import Outcome, Result
from opverdict_app.web.rendering import backend_path
from support.house import open_house
from support.records import case, measured

ODD = 'npu/../v2 <b x="1">&процессор@1.0'
NO_MEMORY = Result(Outcome.ERROR, "the arena of this session has no room left for a tensor")
NO_KERNEL = Result(Outcome.UNSUPPORTED, "no kernel")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with open_house(tmp_path_factory.mktemp("backend"), public=True) as house:
        story = Story(house)
        story.commit("c1")
        story.commit("c2", "c1", failing=["abs", "abs_int"])
        story.finished(ODD)
        outcomes = {"abs": measured("wrong", 5), "abs_int": measured("wrong", 70), "add": NO_MEMORY}
        story.finished(ODD, **outcomes, gelu=NO_KERNEL, gelu_expanded="crash", random=NO_MEMORY)
        story.cases = [
            case(name, [name[:3].title()]) for name in ("cos", "cos2", "sin", "sin2", "tan", "exp")
        ]
        outcomes = {"cos": NO_MEMORY, "cos2": NO_MEMORY, "sin": NO_KERNEL, "sin2": NO_KERNEL}
        story.finished(ODD, "generated", **outcomes, tan=measured("inexact", 900), exp=measured("wrong", 80))
        story.broken(ODD, "no driver", "generated")
        story.finished("part", only=["cos"])
        yield story


def section(story, address, name):
    return re.search(rf'<section[^>]* id="{name}".*?</section>', story.house.client.get(address).text, re.S)[
        0
    ]


def lists_behind(story, text):
    """The cases that each count in the text leads to."""
    found = []
    for address, size in re.findall(r'<a href="([^"]*)" data-cases="(\d+)"', text):
        listed = section(story, html.unescape(address), "results")
        found.append(sorted(re.findall(r'<tr id="case-(\w+)"', listed)))
        assert len(found[-1]) == int(size)
    return found


def test_causes_are_ranked_over_all_suites_and_each_count_opens_its_cases(story):
    page, client = backend_path(ODD), story.house.client

    assert html.escape(page) in client.get("/").text
    assert ODD not in client.get(page).text
    assert f"{ODD} All suites" in story.text(page)
    assert "Its latest run of generated is broken" in story.text(page)
    failures = [["add"], ["cos", "cos2"], ["abs", "abs_int"], ["gelu_expanded"], ["exp"]]
    assert lists_behind(story, section(story, page, "failures")) == failures
    assert lists_behind(story, section(story, page, "declined")) == [
        ["sin", "sin2"],
        ["gelu"],
        ["gelu"],
        ["sin", "sin2"],
    ]
    assert re.findall(r'class="case"[^>]*>(\w+)', section(story, page, "errors")) == ["exp", "abs_int", "tan"]
    assert re.findall("<figcaption>(.*?)<", section(story, page, "trend")) == [
        "Score on onnx",
        "Failures on onnx",
    ]

    of_one_suite = story.text(backend_path(ODD, suite="onnx"))
    assert "3 causes of failure" in of_one_suite
    assert "3 causes, by the cases affected" in of_one_suite

    told = client.get(f"/api/v1{page}").json()
    assert [sum(map(len, each["cases"].values())) for each in told["failures"]] == [3, 2, 1, 1]
    assert [each["case"] for each in told["errors"]] == ["exp", "abs_int", "tan"]
    download = f"/api/v1/runs/{told['suites'][1]['run']['id']}/results.csv?cause=cos2"
    assert download in client.get(download.replace("/api/v1", "").replace("/results.csv", "")).text
    assert [line.split('"')[1] for line in client.get(download).text.splitlines()[1:]] == ["cos", "cos2"]


def test_only_its_own_open_regressions_are_shown(story):
    assert re.search(
        "Open regressions 2 cases wrong Abs ort · main, since c2", story.text(backend_path("cpu"))
    )
    assert "Open regressions None" in story.text(backend_path(ODD))


def test_a_backend_without_a_whole_run_says_so_and_an_unknown_one_is_not_found(story):
    for address in (backend_path("part"), backend_path("cuda"), backend_path("cpu", branch="other")):
        assert "No whole run" in story.text(address)
        assert "Causes of failure" not in story.text(address)
    statuses = {"?name=nobody": 404, "?name=%00": 404, "?name=": 404, "?name=cpu&suite=none": 404, "": 422}
    for prefix in ("", "/api/v1"):
        assert {
            each: story.house.client.get(f"{prefix}/backend{each}").status_code for each in statuses
        } == statuses
