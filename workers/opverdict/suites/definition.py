"""A suite that the configuration names."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class SuiteDefinition:
    path: str | None = None  # a file or folder of cases
    python: str | None = None  # or an interpreter whose onnx supplies the official ones
    timed: bool = False
