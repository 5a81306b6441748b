"""Trials of Pow, whose exponent has a type of its own, and fast paths for common values."""

from collections.abc import Iterator

import numpy as np

from opverdict.generated.drafts import Trial
from opverdict.generated.numbers import limits
from opverdict.generated.pairwise import label
from opverdict.generated.samplers import values
from opverdict.generated.sites import Site


@values("Pow")
def common_exponents(site: Site) -> Iterator[Trial]:
    for exponent in (0, 1, 2, 3, 4, *((-1, -2, 0.5, -0.5, 1.5) if site.is_float else ())):
        x = site.uniform((19,), 0.25 if exponent % 1 else -6, 6)
        for is_constant in (True, False):
            name = label(exponent=exponent, constant=is_constant)
            yield Trial(name, [x, site.of(exponent)], constants=[1] if is_constant else [])


@values("Pow")
def exponent_types(site: Site) -> Iterator[Trial]:
    for dtype in site.input_types(1) if site.version >= 12 else ():
        x = site.of(site.random.choice([-3, -2, 2, 3, 5], 19))
        least = -3 if site.is_float and limits(dtype)[0] else 0
        yield Trial(label(exponent=dtype), [x, site.of(site.uniform((19,), least, 4, "int8"), dtype)])
        if dtype in ("float32", "int32", "int64"):
            yield Trial(label("squared", exponent=dtype), [x, site.of(2, dtype)])
        if dtype in ("int32", "int64") and site.is_float:
            exponents = site.of(site.extremes(dtype), dtype)
            yield Trial(label("parity", exponent=dtype), [site.of(np.full(exponents.shape, -1)), exponents])


@values("Pow")
def large_powers(site: Site) -> Iterator[Trial]:
    if site.is_float:
        yield Trial("negative_base", [site.of([[-0.5], [-1], [-3]]), site.of([-3, -2, 0, 1, 2, 5])])
        yield Trial("negative_base,fraction", [site.of([-8, -1, 4]), site.of(0.5)])
        yield Trial("zero_base", [site.of([[0.0], [-0.0]]), site.of([0, 0.5, 1, 2, 3])])
        yield Trial("out_of_range", [site.of([[10], [-10], [0.1]]), site.of([2, 400, 401, -400])])
        return
    highest = limits(site.dtype)[1]
    bases = [2, 3, -3, 7, 11]
    exponents = [max(power for power in range(64) if abs(base) ** power <= highest) for base in bases]
    yield Trial("largest_powers", [site.of(bases), site.of(exponents)])
    for exponent in (2, 3):
        root = int(highest ** (1 / exponent)) - 2
        yield Trial(
            label("largest_base", exponent=exponent), [site.of([root, -root, root - 1]), site.of(exponent)]
        )
