from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st

from opverdict.core.text import printable, shorten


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
