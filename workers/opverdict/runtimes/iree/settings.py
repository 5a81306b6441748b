"""What the adapter and the reproducer both tell IREE. Options: `target`, `flags`, `device`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from opverdict.core.errors import BrokenBackend

ONE_THREAD = "local-sync"

# By dtype, the name of IREE's element type. Its compiler knows no signs, and returns INT_8 and the like.
ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    "float8_e4m3fn": "FLOAT_8_E4M3_FN",
    "float8_e4m3fnuz": "FLOAT_8_E4M3_FNUZ",
    "float8_e5m2": "FLOAT_8_E5M2",
    "float8_e5m2fnuz": "FLOAT_8_E5M2_FNUZ",
    "float8_e8m0fnu": "FLOAT_8_E8M0_FNU",
    **{f"complex{bits}": f"COMPLEX_{bits}" for bits in (64, 128)},
    **{f"float{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"INT_{bits}" for kind in ("uint", "int") for bits in (4, 8, 16, 32, 64)},
}


def device_of(options: Mapping[str, Any]) -> str:
    return str(options.get("device", ONE_THREAD))


def compiler_flags(options: Mapping[str, Any]) -> list[str]:
    """The user's come last, and so win."""
    own = options.get("flags", [])
    if not isinstance(own, (list, tuple)) or not all(isinstance(flag, str) for flag in own):
        raise BrokenBackend('options.flags must be a list, such as ["--iree-opt-level=O3"]')
    return [
        "--iree-input-type=onnx",
        f"--iree-hal-target-backends={options.get('target', 'llvm-cpu')}",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-input-demote-f64-to-f32=false",
        "--iree-input-demote-i64-to-i32=false",
        "--mlir-disable-threading",  # the same module, for less work
        "--mlir-print-op-on-diagnostic=false",
        *own,
    ]
