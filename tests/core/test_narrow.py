import numpy as np
import pytest

from opverdict.core import dtypes
from opverdict.core.narrow import pack_bits, unpack_bits, widened
from opverdict.core.values import Tensor


@pytest.mark.parametrize("name", [dtype.name for dtype in dtypes.BY_NAME.values() if not dtype.in_numpy])
def test_every_bit_pattern_reads_as_ml_dtypes_reads_it(name):
    dtype = dtypes.BY_NAME[name]
    patterns = np.arange(1 << dtype.bits).astype(f"u{dtype.itemsize}")
    tensor = Tensor(name, patterns.shape, patterns.tobytes())
    np.testing.assert_array_equal(widened(tensor), tensor.numpy().astype(np.float32))


@pytest.mark.parametrize(
    ("elements", "bits", "packed"),
    [
        ([1, 15, 2], 4, [0xF1, 0x02]),
        ([1, 2, 3, 0, 1], 2, [0x39, 0x01]),
        ([1, 63], 6, [0xC1, 0x0F]),
        ([], 4, []),
    ],
)
def test_narrow_elements_are_packed_lowest_first(elements, bits, packed):
    assert pack_bits(bytes(elements), bits) == bytes(packed)
    assert unpack_bits(bytes(packed), bits, len(elements)) == bytes(elements)
