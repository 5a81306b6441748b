from hypothesis import given
from hypothesis import strategies as st

from opverdict.core import wire
from support.tensors import tensor, values

headers = st.dictionaries(st.text(), st.none() | st.integers() | st.text(st.characters(max_codepoint=0xDBFF)))


def frame_of(sent):
    body = wire.Body()
    return wire.encode({"values": [body.add_value(value) for value in sent]}, body)


@given(st.lists(values, max_size=3))
def test_values_arrive_as_they_were_sent(sent):
    header, body = wire.decode(frame_of(sent))
    assert [wire.read_value(reference, body) for reference in header["values"]] == sent


@given(headers)
def test_any_text_crosses_in_a_header(header):
    assert wire.decode(wire.encode(header)) == (header, b"")


@given(st.lists(st.binary(max_size=40), max_size=5))
def test_each_part_of_a_body_is_aligned_and_apart_from_the_others(parts):
    body = wire.Body()
    spans = [body.add_bytes(part) for part in parts]
    _, received = wire.decode(wire.encode({}, body))
    assert [wire.read_bytes(span, received) for span in spans] == parts
    assert all(start % 16 == 0 for start, _ in spans)


def test_the_size_of_a_frame_is_known_from_its_prefix_on():
    frame = frame_of([tensor([1, 2, 3])])
    stream = frame + wire.encode({"next": True})
    sizes = [wire.frame_size(stream[:arrived]) for arrived in range(len(stream))]
    assert sizes == [None] * wire.PREFIX.size + [len(frame)] * (len(stream) - wire.PREFIX.size)
