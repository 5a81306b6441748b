import unicodedata
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from opverdict.core.text import printable, shorten, visible


def test_control_characters_become_visible_and_the_rest_is_kept():
    assert printable("\x1b[2J\0\udc80\r\n\té <b>") == "\\x1b[2J\\x00\\udc80\n\té <b>"


@given(st.text(st.characters()))
@example("\0\r\x0c\ud800\ufffe")
def test_printable_text_survives_xml_and_a_second_cleaning(text):
    element = ElementTree.Element("message")
    element.text = printable(text)
    assert (ElementTree.fromstring(ElementTree.tostring(element, "utf-8")).text or "") == element.text
    assert printable(element.text) == element.text


@given(st.text(min_size=1), st.integers(5, 12))
def test_shortened_text_fits_and_keeps_both_ends(text, limit):
    short = shorten(text, limit)
    assert len(short) <= limit
    assert (short[0], short[-1]) == (text[0], text[-1])
    assert (short == text) == (len(text) <= limit)


@pytest.mark.parametrize(
    "text",
    [
        "\u05e9\u05dc\u05d5\u05dd!\u200f",  # Hebrew, with a mark that places its punctuation
        "\u200f\u0645\u0631\u062d\u0628\u0627 1",
        "\u0645\u06cc\u200c\u0631\u0648\u0645",  # Persian
        "\U0001f469\U0001f3fd\u200d\U0001f4bb \u2764\ufe0f\u200d\U0001f525 1\ufe0f\u20e3",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_real_scripts_and_emoji_stay_as_they_are(text):
    assert visible(text) == text


@pytest.mark.parametrize("unseen", "\u202e\u2066\u200f\u061c\u200b\u200d\xad\ufeff\ufe0f\u3164\U000e0041")
def test_what_reorders_or_hides_latin_text_is_shown(unseen):
    assert visible(f"a{unseen}b") == f"a{ascii(unseen)[1:-1]}b"


@given(st.text(st.sampled_from("a1!\u05e9\U0001f3f4\ufe0f\u200d\u200f\u202e\u202c\u2067") | st.characters()))
def test_no_neighbour_excuses_an_override_or_a_run_of_joiners(text):
    shown = visible(text)
    controls = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    assert not controls & set(map(unicodedata.bidirectional, shown))
    assert "\u200d\u200d" not in shown
    assert visible(shown) == shown
