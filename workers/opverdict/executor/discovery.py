"""Finds an adapter by the name that a backend gives."""

from __future__ import annotations

import importlib

from opverdict.executor.adapter import Adapter


def find_adapter(name: str) -> type[Adapter]:
    module = importlib.import_module(f"opverdict.executor.adapters.{name.replace('-', '_')}")
    adapter: type[Adapter] = module.ADAPTER
    return adapter
