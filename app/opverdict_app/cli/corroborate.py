"""`opverdict suite corroborate`."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from opverdict_app.cli import terminal

if TYPE_CHECKING:
    from opverdict_app.runs.rules.run import Verdict

_WITNESSES = ("cpu", "reference")


def corroborate(
    operators: Annotated[
        list[str] | None, typer.Argument(metavar="[OPERATOR]...", help="Build and check only their cases.")
    ] = None,
    backends: Annotated[
        list[str] | None,
        typer.Option("-e", "--backend", help="A witness. Default: cpu and, but for contrib, reference."),
    ] = None,
    suite: Annotated[
        Literal["generated", "contrib", "ml"], typer.Option(help="The suite to check.")
    ] = "generated",
    seed: Annotated[int, typer.Option(min=0, max=999_999_999, help="Of the suite.")] = 0,
    verbose: Annotated[
        bool, typer.Option("-v", "--verbose", help="List every group of disagreement.")
    ] = False,
) -> None:
    """Check a generated suite's models with ONNX's checker, and its expected values with runtimes."""
    from opverdict.backends.catalog import find_backend
    from opverdict.generated.reviews import load_reviews
    from opverdict.suites.catalog import generated_recipe
    from opverdict.suites.pack_cache import PackCache
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.runs.corroboration import answers_of, corroborate, invalid_models
    from opverdict_app.runs.rules.run import Verdict

    settings = Settings.from_environment()
    names = backends or (["cpu"] if suite == "contrib" else _WITNESSES)  # the other has only ONNX's operators
    witnesses = [find_backend(name, load_config(settings).backends) for name in names]
    recipe = generated_recipe(seed, sorted({*(operators or ())}), suite)
    with terminal.pack_bar() as on_progress:
        pack = PackCache(settings.home).build(recipe, on_progress=on_progress)
    invalid = list(invalid_models(pack))
    answers = answers_of(witnesses, pack, settings.home, asks_all=verbose)
    found = corroborate(pack.infos, answers, load_reviews())
    for name, fault in {name.partition("/")[0]: (name, fault) for name, fault in invalid}.values():
        typer.echo(f"invalid: {name}: {terminal.one_line(fault)}")
    _list("contradicted", found.contradicted)
    for name, results in answers.items() if verbose else ():
        _list(f"unreviewed on {name}", found.unreviewed.get(name, []))
        errors = [Verdict(pack.infos[at], each) for at, each in results.items() if each.outcome == "error"]
        _list(f"error on {name}", errors)
    if verbose and found.unwitnessed:
        counts = Counter(info.name.partition("/")[0] for info in found.unwitnessed)
        typer.echo("no witness: " + ", ".join(f"{name} {count}" for name, count in counts.most_common()))
    typer.echo(
        f"{len(pack.infos):,} cases: {found.agreed:,} corroborated, {found.overruled:,} upheld by review, "
        f"{len(found.unwitnessed):,} without a witness, "
        f"{len(found.contradicted):,} contradicted, {len(invalid):,} invalid; {found.disputed:,} are disputed"
    )
    raise typer.Exit(int(bool(found.contradicted or invalid)))


def _list(title: str, verdicts: "Sequence[Verdict]") -> None:
    from opverdict_app.runs.rules.causes import group_by_cause

    for cause in group_by_cause(verdicts):
        names = [verdict.case.name for verdict in cause.verdicts]
        typer.echo(f"{title}: {len(names)} × {cause.outcome}: {terminal.one_line(cause.message)[:240]}")
        for name in names[:: -(-len(names) // 6)]:
            typer.echo(f"    {name}")
