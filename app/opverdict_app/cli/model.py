"""`opverdict model`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opverdict.core.errors import OpverdictError
from opverdict.core.text import printable
from opverdict_app.cli import model_run
from opverdict_app.cli import run_options as flag
from opverdict_app.cli.conventions import EXIT_FAILURES, STDOUT, JsonFile, open_store, write_json
from opverdict_app.cli.terminal import announce, pack_bar, show

if TYPE_CHECKING:
    from opverdict.suites.pack import Pack
    from opverdict_app.models.rules.check import ModelCheck
    from opverdict_app.models.rules.inventory import Signature


def model(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An ONNX model.", show_default=False)],
    backends: flag.Backends = None,
    json_file: JsonFile = None,
    again: Annotated[
        bool, flag.option("--again", help="Run every case, whatever results are stored.")
    ] = False,
    run: model_run.Run = False,
    inputs: model_run.Inputs = None,
    dims: model_run.Dims = None,
    seed: model_run.Seed = None,
    thin: model_run.Thin = False,
    save: model_run.Save = None,
    only_failing: model_run.OnlyFailing = False,
) -> None:
    """Say whether each backend computes a model's nodes correctly, with their own sizes and attributes.

    Exits with 1 if one does not, or if that cannot be told, and with 2 if the model is invalid or a backend
    is broken.
    """
    from opverdict_app.cli.model_lines import model_lines

    options = model_run.RunOptions(inputs, dims or None, seed, thin, save, only_failing)
    if run:
        model_run.run_model(file, backends or ["cpu"], options, json_file)
    if options != model_run.RunOptions(dims=options.dims):
        raise OpverdictError("--inputs, --seed, --thin, --save and --only-failing need --run")
    check = _check(file, backends or ["cpu"], options.sizes(), again)
    if fault := check.inventory.fault:
        write_json(json_file, check.to_json())
        raise OpverdictError(f"{file} is not valid ONNX: {fault}")
    show(model_lines(str(file), check), to_stderr=json_file == STDOUT)
    write_json(json_file, check.to_json())
    raise typer.Exit(0 if check.is_right else EXIT_FAILURES)


def _check(file: Path, names: Sequence[str], sizes: Mapping[str, int], again: bool) -> "ModelCheck":
    from opverdict.backends.catalog import find_backend
    from opverdict.backends.definition import FOR_SIGNATURES
    from opverdict.backends.environments import Environments
    from opverdict.runner.pool import Pool
    from opverdict_app.base.config import load_config
    from opverdict_app.base.settings import Settings
    from opverdict_app.cli.model_lines import Announcer
    from opverdict_app.models.files import read_inventory
    from opverdict_app.models.missing_cases import ModelRunner, pack_of
    from opverdict_app.runs.focus import Focus
    from opverdict_app.runs.local import LocalRunner

    settings = Settings.from_environment()
    config = load_config(settings)
    inventory = read_inventory(file, sizes)
    database = open_store(settings)
    focus = Focus(config.projects)
    # As on a worker, so that their results are alike.
    chosen = (find_backend(name, config.backends) for name in names)
    backends = [each.for_models().overridden(FOR_SIGNATURES) for each in chosen]
    pools = {each.name: Pool(each, Environments(settings.home)) for each in backends}

    def build(signatures: list["Signature"]) -> "Pack":
        announce("Making cases of the signatures that have no results")
        with pack_bar("Signatures") as bar:
            return pack_of(settings.home, signatures, on_progress=bar)

    runner = LocalRunner(database, settings.home, Announcer())
    return ModelRunner(runner, printable(file.name), inventory, focus, build, again).check(pools)
