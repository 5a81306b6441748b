"""Puts a report in its folder, in place of an earlier one and never of a user's files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opverdict.core.errors import OpverdictError

LISTING = "opverdict-report.txt"  # the report's files, one to a line


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives a folder for the draft. If writing it fails, the earlier report stays as it is."""
    listing = folder / LISTING
    present = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or (present - {".git"} and not listing.is_file()):
        raise OpverdictError(f"{folder} is neither an empty folder nor an earlier report; name a new one")
    earlier = present & set(listing.read_text("utf-8-sig", "replace").split() if listing.is_file() else ())
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".publishing-", dir=folder) as scratch:
        yield Path(scratch)
        made = {path.name for path in Path(scratch).iterdir()}
        if taken := sorted(made & present - earlier):
            raise OpverdictError(f"{folder / taken[0]} is not the earlier report's; move it away")
        listing.write_text(
            "\n".join(sorted(made | earlier)) + "\n"
        )  # so that an interruption orphans nothing
        for name in made:
            Path(scratch, name).replace(folder / name)
        for name in earlier - made:
            (folder / name).unlink()
        listing.write_text("\n".join(sorted(made)) + "\n")
