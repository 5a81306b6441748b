"""The built-in backends on onnxruntime's providers."""

from opverdict.backends.definition import Backend
from opverdict.core.providers import PROVIDERS

PROVIDER_BACKENDS = [
    Backend(name, "onnxruntime", {"provider": name}, description=f"onnxruntime, {provider}")
    for name, provider in PROVIDERS.items()
]
