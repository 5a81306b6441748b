"""`POST /api/v1/checks`, with cancel and re-run, on both databases."""

from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from pydantic import ValidationError

from opverdict.fleet.requests import Build

REQUEST = {"project": "acme/rt", "commit": "c2", "backends": ["cpu"], "suites": ["onnx"]}


def post(api, key=None, **changes):
    return api.post("/checks", json=REQUEST | changes, headers={"Idempotency-Key": key} if key else {})


def at_once(action, times=8):
    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(lambda _: action(), range(times)))


def test_a_key_makes_one_check_however_often_it_is_sent(api):
    answers = at_once(lambda: post(api, "k"))
    assert {(answer.status_code, answer.json()["url"]) for answer in answers} == {
        (202, "http://localhost/checks/1")
    }
    assert post(api, "k", history={"c1": ["c0"]}).json()["id"] == 1  # a deeper clone
    conflict = post(api, "k", commit="c3")
    assert (conflict.status_code, "made check 1" in conflict.text) == (409, True)
    assert api.get("/checks").json()["total"] == 1
    assert post(api, "k", project="another").json()["id"] == 2


def test_the_queue_has_a_limit_and_cancelling_makes_room(api):
    assert post(api, "k", branch="main", pull_request=7).status_code == 202
    assert sorted(answer.status_code for answer in at_once(lambda: post(api))) == [202] * 2 + [429] * 6
    assert post(api, "k", branch="main", pull_request=7).json()["id"] == 1
    assert api.post("/checks/1/rerun").status_code == 429
    for _ in range(2):
        cancelled = api.post("/checks/1/cancel").json()
        assert (cancelled["state"], cancelled["conclusion"]) == ("cancelled", "broken")
    again = api.get(f"/checks/{api.post('/checks/1/rerun').json()['id']}").json()
    expected = REQUEST | {"branch": "main", "pull_request": 7, "state": "queued", "conclusion": None}
    assert {name: again[name] for name in expected} == expected
    assert again["id"] > 3  # on PostgreSQL, a refused check uses up an id
    for action in ("cancel", "rerun"):
        assert api.post(f"/checks/{2**70}/{action}").status_code == 404


def test_a_refusal_says_what_would_be_valid(api, tmp_path):
    (script := tmp_path / "cases.py").write_text("raise SystemExit")
    for changes, words in [
        ({"backends": ["cpu", "cuad"]}, ["no backend 'cuad'", "cuda, ", "reference"]),
        ({"suites": ["onxx"]}, ["no suite 'onxx'", "onnx, onnx-models"]),
        ({"suites": [str(script)]}, ["no suite"]),
        ({"project": "onnxruntime (demo)"}, ["kept for quickstart"]),
        ({"backends": []}, ["backends"]),
        ({"backend": "cpu"}, ["backend"]),
        ({"commit": "a\0b"}, ["printable"]),
        ({"packages": ["onnxruntime==1.24.4"]}, ["allow_builds"]),
        ({"packages": ["--no-index"]}, ["must be a requirement"]),
        ({"packages": ["mine @ file:///mine"]}, ["upload a wheel"]),
        ({"packages": ["mine.tar.gz"]}, ["upload a wheel"]),
    ]:
        answer = post(api, **changes)
        assert answer.status_code == 422, changes
        assert all(word in answer.text for word in words), answer.text
    assert api.get("/checks").json()["total"] == 0


@given(
    st.lists(st.sampled_from([*"-e /.;@[]\n", "ort", "==", "===", ">=", "1.2", ".whl", "a:b"])).map("".join)
)
def test_an_accepted_package_is_never_an_option_or_a_place(text):
    try:
        [package] = Build(packages=[text]).packages
    except ValidationError:
        return
    assert package[0].isalnum()
    assert not set(package) & set(" \n/:;@")
    assert str(Requirement(package)) == package
