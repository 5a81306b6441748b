"""`opverdict suite coverage`."""

import itertools
from typing import Annotated

import typer

from opverdict_app.cli import terminal


def coverage(
    suite: Annotated[str, typer.Argument(metavar="[SUITE]", help="A suite's name, or a path.")] = "generated",
) -> None:
    """Count the operators' dtypes and versions that a suite's single-node cases test, and list the rest."""
    from opverdict.core.errors import OpverdictError
    from opverdict.generated.coverage import dtype_coverage, version_coverage
    from opverdict.suites.catalog import Catalog
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings

    settings = Settings.from_environment()
    catalog = Catalog(settings.home, load_config(settings).suites)
    with terminal.pack_bar() as bar:
        pack = catalog.provide(suite, terminal.announce, on_progress=bar)
    if pack.problems or not pack.infos:
        raise OpverdictError("\n".join(pack.problems) or f"{suite}: holds no cases")
    totals = []
    for title, found in (("dtypes", dtype_coverage(pack.infos)), ("versions", version_coverage(pack.infos))):
        if found.left:
            typer.echo(terminal.bold(f"Untested {title}"))
        for operator, left in itertools.groupby(found.left, key=lambda each: each[0]):
            typer.echo(f"  {operator}: {', '.join(str(detail) for _, detail in left)}")
        due = len(found.due)
        totals.append(f"{found.count:,} of {due:,} operator {title} ({found.count / due:.1%})")
    terminal.show(totals)
