"""The variables of IREE's reproducer."""

from collections.abc import Mapping
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.runtimes.iree.settings import ELEMENT_TYPES, compiler_flags, device_of


def template_variables(backend: Backend, environment: Mapping[str, str]) -> dict[str, Any]:
    options = backend.options
    return {"flags": compiler_flags(options), "device": device_of(options), "ELEMENT_TYPES": ELEMENT_TYPES}
