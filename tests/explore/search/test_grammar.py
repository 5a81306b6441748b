import pytest
from hypothesis import given
from hypothesis import strategies as st

from opverdict_app.explore.rules.search_grammar import FIELDS, SearchError, parse, quoted


def quote(text):
    return text if text.isalnum() else quoted(text)


def read(search):
    terms = parse(search, ["tract"])
    return [("-" * term.is_negated + term.field, *(v.text for v in term.values)) for term in terms]


@pytest.mark.parametrize(
    ("search", "terms"),
    [
        (" , ", []),
        ("Tract != pass opset>=18, op = a", [("-tract", "pass"), ("opset", ">=18"), ("op", "a")]),
        (
            '\u2013is:x „a b“ « c d » \u2018e f\u2019 "g”',
            [("-is", "x"), *(("text", t) for t in ("a b", "c d", "e f", "g"))],
        ),
        ("axes=[0,1] tract::x", [("text", "axes=[0,1]"), ("text", "tract::x")]),
        ("OP:Conv, Gemm, CUDA:wrong,", [("op", "Conv", "Gemm"), ("cuda", "wrong")]),
        ("-is:flaky\tcpu@1.26.0:fail #3:pass", [("-is", "flaky"), ("cpu@1.26.0", "fail"), ("#3", "pass")]),
        ('"a: b" -message:“c, d”,"e ""f"""', [("text", "a: b"), ("-message", "c, d", 'e "f"')]),
        ("and or not", [("text", "and"), ("text", "or"), ("text", "not")]),
        ('is:x not y "or" op:z', [("is", "x"), ("text", "not"), ("text", "y"), ("text", "or"), ("op", "z")]),
        ("(error:x) axis=1 !=", [("text", "(error:x)"), ("text", "axis=1"), ("text", "!=")]),
        ("Error: -1 std::bad - 3:4", [("text", word) for word in ("Error:", "-1", "std::bad", "-", "3:4")]),
    ],
)
def test_searches_are_read_as_typed(search, terms):
    assert read(search) == terms


@pytest.mark.parametrize(
    ("search", "start", "fault"),
    [
        ('a "b c', 2, "never closed"),
        ("a op: ", 2, "needs a value"),
        ('case:""', 5, "nothing between"),
        ("op:a AND is:b", 5, "leave out AND"),
        ("op:a or b", 4, "with commas"),
        ("NOT cpu:pass", 0, "Put a minus"),
        ("a !cpu:pass", 2, "A minus"),
        ("(op:a)", 0, "no brackets"),
        ("a " * 21, 40, "at most 20 terms"),
        ("a," * 61, 0, "60 values"),
        ("a" * 1001, 1000, "1,000 characters"),
    ],
)
def test_a_fault_says_what_and_where(search, start, fault):
    with pytest.raises(SearchError, match=fault) as caught:
        parse(search)
    assert caught.value.where.start == start


@given(
    st.lists(
        st.sampled_from([*'ab:=!<[],"“”„«»-# \n1\\', "op", "tract", " or "]) | st.characters(), max_size=30
    ).map("".join)
)
def test_any_text_gives_terms_or_a_fault_within_it(search):
    try:
        words = [value for term in parse(search) for value in term.values]
    except SearchError as error:
        words = [error.where]
    assert all(0 <= word.start < word.stop <= len(search) for word in words)


values = st.lists(
    st.text(st.sampled_from('ab:,"“”- ') | st.characters(), min_size=1, max_size=8), min_size=1, max_size=3
)


spaces = st.sampled_from(["", " ", "  ", "\xa0"])


@given(
    st.sampled_from([*FIELDS, "tract"]), spaces, st.sampled_from([":", "=", "==", "\uff1a"]), spaces, values
)
def test_a_term_is_the_same_however_its_key_is_joined(key, before, joint, after, texts):
    listed = ",".join(map(quote, texts))
    assert read(f"{key.title()}{before}{joint}{after}{listed} x") == [(key, *texts), ("text", "x")]


@given(st.lists(st.tuples(st.sampled_from(["", "-"]), st.sampled_from(FIELDS), values), max_size=5))
def test_any_quoted_values_are_read_back(terms):
    search = " ".join(f"{sign}{key.upper()}:{','.join(map(quote, texts))}" for sign, key, texts in terms)
    assert read(search) == [(sign + key, *texts) for sign, key, texts in terms]
