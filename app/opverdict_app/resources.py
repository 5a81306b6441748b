"""Finds the folders that the wheel carries inside the package and a checkout keeps at its top."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def _locate(name: str) -> Path:
    packaged = _PACKAGE / name
    return packaged if packaged.is_dir() else _PACKAGE.parents[1] / name


TEMPLATES = _locate("templates")
MIGRATIONS = _locate("migrations")
