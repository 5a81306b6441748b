"""What a reproducer brings along of a user's own adapter. Its code is only read here, and never run."""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.process.secrecy import is_secret
from opverdict.reproducers.options import without_secrets

_OUR_ROOT = Path(__file__).parents[2]
_FOR_THE_SCRIPT = ("opverdict.executor.discovery", "opverdict.executor.watch")
MOST_BYTES = 1 << 20  # of the user's code


@dataclass(frozen=True)
class OwnAdapter:
    name: str  # a file in `code`, or module:Class
    code: dict[str, bytes]  # the user's, by path. Empty for a class that is installed.
    support: dict[str, bytes]  # the modules of opverdict that this code and the script import
    options: dict[str, Any]
    left_out: list[str]  # options that may hold a secret
    is_cut_short: bool  # there is more of the user's code than is brought along

    @property
    def may_need_onnx(self) -> bool:
        return not self.code or any(
            b".proto(" in each or b"import onnx" in each for each in self.code.values()
        )


def own_adapter(backend: Backend, gives_text: bool = False) -> OwnAdapter | None:
    """None for a built-in one, and for a file that is gone.

    Unless `gives_text`, an option's text is given only if the code that is given spells it out anyway.
    """
    name, path = backend.adapter, Path(backend.adapter)
    if name.lower().endswith(".py"):
        if not path.is_file():
            return None
        name, root, first = path.name, path.parent, [path]
    elif ":" in name:
        roots = map(Path, filter(None, backend.env.get("PYTHONPATH", "").split(os.pathsep)))
        found = ((root, list(_files_of(root, name.partition(":")[0]))) for root in roots)
        root, first = next((each for each in found if each[1]), (Path(), []))
    else:
        return None
    code, room = {}, MOST_BYTES
    for file in _with_imports(root, first, is_ours=False):
        if (room := room - file.stat().st_size) < 0:
            break
        code[file.relative_to(root).as_posix()] = file.read_bytes()
    modules = [*_FOR_THE_SCRIPT, *(module for each in code.values() for module in _imports(each, ()))]
    ours = [file for module in modules if _is_ours(module) for file in _files_of(_OUR_ROOT, module)]
    support = {
        file.relative_to(_OUR_ROOT).as_posix(): file.read_bytes()
        for file in _with_imports(_OUR_ROOT, ours, is_ours=True)
    }
    spelt = {node.value for each in code.values() for node in _nodes(each) if isinstance(node, ast.Constant)}
    left_out: list[str] = []
    options = without_secrets(
        backend.options, lambda text: (gives_text or text in spelt) and not is_secret("", text), left_out
    )
    return OwnAdapter(name, code, support, options, left_out, room < 0)


def _with_imports(root: Path, first: Iterable[Path], is_ours: bool) -> Iterator[Path]:
    """Those files, and all under `root` that they import, the nearest first."""
    found = list(dict.fromkeys(first))
    for file in found:
        yield file
        for module in _imports(file.read_bytes(), file.relative_to(root).parent.parts):
            if _is_ours(module) == is_ours:
                found += [each for each in _files_of(root, module) if each not in found]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "opverdict"


def _files_of(root: Path, module: str) -> Iterator[Path]:
    """Its own, and those of the packages around it."""
    for part in module.split("."):
        if not part.isidentifier():
            return
        root /= part
        yield from filter(os.path.isfile, (root / "__init__.py", root.with_suffix(".py")))


def _imports(source: bytes, package: tuple[str, ...]) -> Iterator[str]:
    for node in _nodes(source):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            around = package[: len(package) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, (*around, node.module, each.name))) for each in node.names)


def _nodes(source: bytes) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError):  # the adapter's Python may be newer than ours
        yield from ast.walk(ast.parse(source))
