"""Each module registers the oracles and samplers of some operators. All are found without being listed."""

import importlib
import pkgutil


def load_families() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
