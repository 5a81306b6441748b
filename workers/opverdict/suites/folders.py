"""Walks folders in an order that is the same on every host."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from stat import S_ISDIR

_BY_PRODUCTS = ("__MACOSX", "__pycache__")


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _BY_PRODUCTS


def walk(root: Path, problems: list[str]) -> Iterator[Path]:
    """`root` and all below it, but for what hidden folders hold. Links are followed, except in circles."""
    waiting: list[tuple[Path, tuple[str, ...]]] = [(root, ())]
    while waiting:
        path, ancestors = waiting.pop()
        yield path
        if not os.path.isdir(path) or (ancestors and is_hidden(path.name)):
            continue
        if (real := os.path.realpath(path)) not in ancestors:
            try:
                names = sorted(os.listdir(path), reverse=True)
            except OSError as error:
                problems.append(f"{path}: {error.strerror}")
            else:
                waiting += [(path / name, (*ancestors, real)) for name in names]


def fingerprint(root: Path) -> str:
    """Changes when a file does, without reading any. Unlike mtime, ctime is not kept by `cp -p` or tar."""
    digest = hashlib.sha256(os.fsencode(root.resolve()))
    for path in walk(root, []):
        if path.name in _BY_PRODUCTS:
            continue
        digest.update(os.fsencode(path))
        with contextlib.suppress(OSError):
            stat = path.stat()
            if S_ISDIR(stat.st_mode):  # its times change with the by-products in it
                continue
            digest.update(repr((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)).encode())
    return digest.hexdigest()
