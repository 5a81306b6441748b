"""The packs on this host. Each is built once, in a child process, and found again by its recipe."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from opverdict.core.errors import OpverdictError
from opverdict.process.child import describe_exit, never, run_module
from opverdict.process.locks import locked
from opverdict.suites.pack import Pack

OnProgress = Callable[[int, int], None]  # parts done, and parts in all
_PROGRESS = re.compile(r"^(\d+)/(\d+)$\n?", re.MULTILINE)


def report_progress(done: int, total: int) -> None:
    """For a builder to call."""
    print(f"{done}/{total}", flush=True)


@dataclass(frozen=True)
class Recipe:
    """`module.main(folder, *arguments)` writes the pack."""

    module: str
    arguments: tuple[str, ...]
    depends_on: tuple[str, ...]  # whatever else would change the pack, such as library versions
    python: str = sys.executable
    reusable: bool = True  # False where nothing tells whether the pack would change
    finisher: str | None = None  # a module whose `main(folder)` follows, under opverdict's own interpreter

    def key(self) -> str:
        digest = hashlib.sha256(json.dumps([self.module, self.arguments, self.depends_on]).encode())
        readers = Path(__file__).parent  # a mended one rebuilds its packs
        for source in sorted([*readers.rglob("*.py"), *readers.glob("*.json")]):
            digest.update(source.read_bytes())
        return digest.hexdigest()


class PackCache:
    def __init__(self, home: Path) -> None:
        self.folder = home / "packs"

    @classmethod
    def of_draft(cls, draft: Path) -> PackCache:
        """For a builder that needs another pack."""
        return cls(draft.parents[2])

    def get(self, digest: str) -> Pack | None:
        folder = self.folder / digest
        return Pack(folder) if folder.is_dir() else None

    def find(self, recipe: Recipe) -> Pack | None:
        pointer = self._pointer(recipe)
        digest = pointer.read_text() if recipe.reusable and pointer.exists() else ""
        return self.get(digest) if digest else None

    def build(
        self, recipe: Recipe, should_stop: Callable[[], bool] = never, on_progress: OnProgress | None = None
    ) -> Pack:
        def listen(printed: bytes) -> None:
            for done, total in _PROGRESS.findall(printed.decode(errors="replace")):
                if on_progress:
                    on_progress(int(done), int(total))

        def run(python: str, module: str, *arguments: str) -> None:
            ended = run_module(
                python, module, [str(draft), *arguments], should_stop=should_stop, on_output=listen
            )
            if ended.status:
                said = _PROGRESS.sub("", ended.output).strip()
                raise OpverdictError(said or f"the pack's builder {describe_exit(ended.status)}")

        pointer = self._pointer(recipe)
        draft = pointer.with_suffix(".draft")
        with locked(pointer.with_suffix(".lock"), should_stop):
            if pack := self.find(recipe):  # built while this process waited
                return pack
            shutil.rmtree(draft, ignore_errors=True)
            try:
                run(recipe.python, recipe.module, *recipe.arguments)
                if recipe.finisher:
                    run(sys.executable, recipe.finisher)
                pack = self.adopt(draft)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            pointer.write_text(pack.digest)
            return pack

    def adopt(self, draft: Path) -> Pack:
        """Move a finished pack to its place, unless its twin is there already."""
        pack = Pack(draft)
        pack.folder = self.folder / pack.digest
        try:
            draft.rename(pack.folder)
        except OSError:
            if not pack.folder.is_dir():
                raise
        return pack

    def _pointer(self, recipe: Recipe) -> Path:
        """The file that holds the digest of the recipe's pack."""
        return self.folder / "recipes" / recipe.key()
