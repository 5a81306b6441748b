"""The limits on what an adapter keeps, and on what a worker may send of it."""

import base64
import io
import random
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict.core.errors import OpverdictError
from opverdict.core.evidence import Evidence
from opverdict.core.kept_files import LARGEST, pack, safe_name, unpack, within_limit
from opverdict.fleet.requests import checked
from opverdict.fleet.wire import Completion, files_to_send


@given(st.text('aZ0._- /\\\n\0é<"', max_size=100))
def test_any_name_becomes_one_plain_file_name(name):
    safe = safe_name(name)
    assert re.fullmatch(r"\w[\w.-]{0,63}", safe, re.ASCII)
    assert safe_name(safe) == safe


@given(st.integers(LARGEST - 200, LARGEST + 200))
def test_a_text_is_whole_or_keeps_both_ends(size):
    text = b"start" + b"." * (size - 8) + b"end"
    kept = within_limit(io.BytesIO(text))
    assert (kept.size, kept.content == text) == (size, size <= LARGEST)
    assert (kept.content[:5], kept.content[-3:]) == (b"start", b"end")
    assert unpack(pack(kept.content)) == kept.content


@pytest.mark.parametrize(
    "packed", ["é", "abcd", pack(bytes(LARGEST + 1)), base64.b64encode(zlib.compress(b"log")[:-2]).decode()]
)
def test_a_file_that_is_damaged_or_too_large_is_refused(packed):
    with pytest.raises(OpverdictError, match="files"):
        checked(Completion, {"attempt": 1, "results": [], "files": [packed]})


@pytest.mark.parametrize("odd", [{"name": "../x"}, {"name": 3}, {"size": "1"}, {"sha256": None}, {"more": 1}])
def test_odd_details_name_no_file(odd):
    note = {"name": "x", "size": 1, "sha256": ""}
    assert Evidence.from_json({"files": [note]}).files
    assert Evidence.from_json({"files": [note | odd]}).files is None


def test_a_request_takes_each_file_once_and_only_those_that_fit():
    large = pack(random.Random(0).randbytes(LARGEST))
    sent = files_to_send([*(f"{number}{large}" for number in range(60)), "small", "small"])
    assert sum(map(len, sent)) <= 2**24
    assert 40 < len(sent) < 60
    assert sent.count("small") == 1
