from email.utils import formatdate

from hypothesis import given
from hypothesis import strategies as st

from opverdict_app.alerts.rules.formats import cut_to_fit
from opverdict_app.alerts.rules.pauses import asked_pause

NOW = 1_800_000_000
HEADERS = ("date", "retry-after", "x-ratelimit-remaining", "x-ratelimit-reset")


@given(st.lists(st.text("ab", max_size=60), max_size=12), st.integers(4, 400))
def test_a_cut_keeps_the_link_and_as_many_whole_lines_as_fit(lines, limit):
    def fits(kept):
        return len("\n".join(kept)) <= limit

    kept = cut_to_fit(lines, "link", fits)
    assert (fits(kept), kept[-1]) == (True, "link")
    if fits([*lines, "link"]):
        assert kept[:-1] == lines
    elif kept[:-1]:
        count = len(kept) - 2
        assert (kept[:count], "has the rest" in kept[-2]) == (lines[:count], True)
        assert not fits([*lines[: count + 1], *kept[-2:]])


@given(st.integers(0, 9999), st.integers(-99, 9999), st.integers(0, 2), st.integers(-999, 999), st.booleans())
def test_the_longer_pause_is_taken_whatever_our_clock_says(after, reset, remaining, skew, as_date):
    retry = formatdate(NOW + after, usegmt=True) if as_date else after
    values = (formatdate(NOW, usegmt=True), retry, remaining, NOW + reset)
    headers = dict(zip(HEADERS, map(str, values), strict=True))
    assert asked_pause(headers, NOW + skew) == (after if remaining else max(after, reset))


@given(
    st.dictionaries(
        st.sampled_from(HEADERS),
        st.text("xé²-. ") | st.sampled_from(["9" * 5000, "nan", "1 Jan 99999999999999 00:00 GMT"]),
    )
)
def test_nonsense_asks_for_no_pause(headers):
    assert asked_pause(headers, NOW) == 0
