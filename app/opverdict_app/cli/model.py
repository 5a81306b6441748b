"""`opverdict model`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict_app.cli import model_run
from opverdict_app.cli import run_options as flag
from opverdict_app.cli.conventions import EXIT_FAILURES, STDOUT, JsonFile, open_store, write_json
from opverdict_app.cli.terminal import show

if TYPE_CHECKING:
    from opverdict_app.models.rules.check import ModelCheck


def model(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An ONNX model.", show_default=False)],
    backends: flag.Backends = None,
    json_file: JsonFile = None,
    run: model_run.Run = False,
    inputs: model_run.Inputs = None,
    dims: model_run.Dims = None,
    seed: model_run.Seed = None,
    thin: model_run.Thin = False,
    save: model_run.Save = None,
    only_failing: model_run.OnlyFailing = False,
) -> None:
    """Say for each operator, version and dtype in a model whether each backend computes it correctly.

    Runs the cases that a backend has no results for. Exits with 1 if a verdict is wrong, error or crash.
    """
    from opverdict_app.cli.model_lines import model_lines

    options = model_run.RunOptions(inputs, dims or None, seed, thin, save, only_failing)
    if run:
        model_run.run_model(file, backends or ["cpu"], options, json_file)
    options.require_unused()
    check = _check(file, backends or ["cpu"])
    show(model_lines(str(file), check), to_stderr=json_file == STDOUT)
    write_json(json_file, check.to_json())
    raise typer.Exit(EXIT_FAILURES if check.fails else 0)


def _check(file: Path, names: Sequence[str]) -> "ModelCheck":
    from opverdict.backends.catalog import find_backend
    from opverdict.backends.environments import Environments
    from opverdict.runner.pool import Pool, available_cores
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.model_lines import Announcer
    from opverdict_app.models.checking import speaking_runs
    from opverdict_app.models.files import read_inventory
    from opverdict_app.models.missing_cases import ModelRunner
    from opverdict_app.runs.focus import Focus
    from opverdict_app.runs.local import LocalRunner

    settings = Settings.from_environment()
    config = load_config(settings)
    inventory = read_inventory(file)
    database = open_store(settings)
    focus = Focus(config.projects)
    pools: dict[str, Pool | None] = {}
    for name in names:
        try:
            backend = find_backend(name, config.backends)
        except OpverdictError:
            with database.read() as connection:
                if name not in speaking_runs(connection, focus):  # else a worker elsewhere defines it
                    raise
            pools[name] = None
        else:
            pools[backend.name] = Pool(backend, Environments(settings.home), available_cores())
    return ModelRunner(LocalRunner(database, settings.home, Announcer()), inventory, focus).check(pools)
