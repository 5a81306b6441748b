"""Tensors and nested values, written out or drawn by hypothesis."""

import math

import numpy as np
from hypothesis import strategies as st

from opverdict.core import dtypes
from opverdict.core.values import from_numpy, numpy_dtype

shapes = st.lists(st.integers(0, 3), max_size=3).map(tuple)


def tensor(values, dtype="float32"):
    return from_numpy(np.array(values, dtype=numpy_dtype(dtype)))


def elements(name):
    """Any value of the type. Numbers are drawn as bits, so NaNs, subnormals and extremes all occur."""
    dtype = dtypes.BY_NAME[name]
    if dtype.kind == "string":
        return st.text(max_size=4)
    if dtype.kind == "bool":
        return st.booleans()
    if dtype.kind == "complex":
        part = st.floats(width=dtype.bits // 2)
        return st.builds(complex, part, part)
    top = 2**dtype.bits
    bits = st.integers(0, top - 1) | st.sampled_from([0, top // 2 - 1, top // 2, top - 1])
    drawn = bits.map(lambda n: np.array(n, f"u{dtype.itemsize}").view(numpy_dtype(name))[()])
    return drawn | st.floats(width=dtype.bits) if dtype.kind == "float" and dtype.in_numpy else drawn


@st.composite
def arrays(draw, name):
    shape = draw(shapes)
    items = draw(st.lists(elements(name), min_size=math.prod(shape), max_size=math.prod(shape)))
    return np.array(items, dtype=numpy_dtype(name)).reshape(shape)


tensors = st.sampled_from(list(dtypes.BY_NAME)).flatmap(arrays).map(from_numpy)
values = st.recursive(
    tensors | st.none(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.integers(), inner, max_size=3)
        | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=4,
)
