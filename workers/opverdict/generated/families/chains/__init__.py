"""Short graphs that optimisers rewrite, each beside its neighbours for which the rewrite would be wrong."""

from opverdict.generated.families.chains import (
    convolution,
    elementwise,
    folding,
    layout,
    matrix,
    normalisation,
    quantisation,
)

__all__ = ["convolution", "elementwise", "folding", "layout", "matrix", "normalisation", "quantisation"]
