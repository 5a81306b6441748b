"""The options that a run from another machine may set. Any other could name code or a file."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field

from opverdict.fleet.requests import checked

_AtOnce = Annotated[int, Field(ge=1, le=1024)]
_Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Tolerance(BaseModel):
    rtol: _Size
    atol: _Size


class _Allowed(BaseModel):
    concurrency: _AtOnce | None = None
    threads: _AtOnce | None = None
    repeats: Annotated[int, Field(ge=1, le=100_000)] | None = None
    timeout: _Seconds | None = None
    compile_timeout: _Seconds | None = None
    memory_mb: Annotated[int, Field(gt=0)] | None = None
    tolerance: _Tolerance | None = None
    constants: bool | None = None
    has_digests: bool | None = None
    optimization: int | None = None
    arena: bool | None = None
    memory_pattern: bool | None = None
    parallel: bool | None = None
    denormals_as_zero: bool | None = None


def allowed_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Those that may be set, and the names of the others. Raises OpverdictError for a faulty value."""
    allowed = checked(_Allowed, options, "the run's options: ").model_dump(exclude_none=True)
    return allowed, sorted(options.keys() - allowed.keys())
