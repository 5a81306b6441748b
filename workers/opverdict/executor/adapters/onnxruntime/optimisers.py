"""The names that `disabled_optimizers` takes. A name that a release does not know is ignored by it."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable

_STDERR = 2
_APPLIED = re.compile(r"GraphTransformer (\S+) modified")
_HOLDER_OF_RULES = "RuleBasedTransformer"

# The log names transformers, but not the rewrite rules inside one. A rule that is missing here is blamed
# by the name of its transformer.
_RULES = (
    *("EliminateIdentity", "EliminateSlice", "EliminateDropout", "UnsqueezeElimination", "ExpandElimination"),
    *("CastElimination", "CastChainElimination", "PreShapeNodeElimination", "NoopElimination"),
    *("DivMulFusion", "FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion"),
    *("ConvAddFusion", "ConvMulFusion", "ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion"),
    *("LabelEncoderFusion", "ClipQuantRewrite", "ReluQuantRewrite"),
)


def learn_optimisers(create_session: Callable[[], object]) -> dict[str, list[str]]:
    """Each transformer that the session's log names, with the rules that it may hold."""
    with tempfile.TemporaryFile() as log:
        original = os.dup(_STDERR)
        os.dup2(log.fileno(), _STDERR)
        try:
            create_session()
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
        log.seek(0)
        names = _APPLIED.findall(log.read().decode(errors="replace"))
    return {name: list(_RULES) if name.endswith(_HOLDER_OF_RULES) else [] for name in names}
