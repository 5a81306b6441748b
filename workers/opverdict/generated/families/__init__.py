"""Each module registers the oracles and samplers of some operators. All are found without being listed."""

import importlib
import pkgutil


def load_families() -> None:
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
