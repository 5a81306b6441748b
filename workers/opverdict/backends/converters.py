"""The built-in backends that convert a model before they run it."""

from opverdict.backends.definition import Backend

CONVERTER_BACKENDS: list[Backend] = []
