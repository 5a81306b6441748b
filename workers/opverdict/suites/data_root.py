"""The cases of an `onnx_test_runner` data root: a model, beside its inputs and expected outputs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import onnx

from opverdict.core.case import RUNNER_TOLERANCE, Case, CaseInfo, DataSet, ModelFile
from opverdict.core.errors import OpverdictError
from opverdict.suites import graphs, models
from opverdict.suites.case_settings import apply_settings
from opverdict.suites.data_sets import has_value_files, npz_in, read_data_sets
from opverdict.suites.declared import check_spelling
from opverdict.suites.pairing import pair
from opverdict.suites.user_files import Malformed, is_hidden, reading, walk

USUAL_DATA = "test_data_set_0/output_0.pb or io.npz"


def is_model(file: Path) -> bool:
    return file.suffix.lower() in models.SUFFIXES and not is_hidden(file.name) and not file.is_dir()


def data_sources(folder: Path) -> list[Path]:
    """Any `io.npz` in it, and every folder but those that hold further cases."""
    file = npz_in(folder)

    def is_data_set(path: Path) -> bool:
        if has_value_files(path):
            return True
        return (not file or bool(npz_in(path))) and not any(map(is_model, walk(path, [])))

    folders = [path for path in folder.iterdir() if not is_hidden(path.name) and path.is_dir()]
    found = sorted(filter(is_data_set, folders), key=lambda path: (len(path.name), path.name))  # 2 before 10
    return [*found, file] if file else found


def case_names(root: Path, files: Sequence[Path]) -> dict[Path, str]:
    """The folder's name. Where that repeats, its path from the root, and then the model's name as well."""
    names = {file: Path(os.path.abspath(file)).parent.name or file.stem for file in files}
    repeats = Counter(names.values())
    neighbours = Counter(file.parent for file in files)
    for file, name in names.items():
        if repeats[name] > neighbours[file.parent] and file.parent != root:
            names[file] = file.parent.relative_to(root).as_posix()
        if neighbours[file.parent] > 1:
            names[file] += f"/{file.name}"
    return names


def read_cases(
    names: Mapping[Path, str], problems: list[str], chosen: Path | None = None
) -> Iterator[tuple[CaseInfo, Case]]:
    """The cases of all the models of one folder, or only that of the one that the user has `chosen`."""
    outlines, contents = {}, {}
    for file in names:
        with _noting(file, problems if chosen in (None, file) else []):
            outlines[file], contents[file] = _read_model(file)
    if not outlines or (chosen and chosen not in outlines):
        return
    first = next(iter(outlines))
    on_disk = [each for each in contents.values() if isinstance(each, ModelFile)]
    weights = {Path(path).parts[0] for model in on_disk for path in model.external_data}
    data: dict[Path, list[DataSet]] = {file: [] for file in outlines}
    known_problems = len(problems)
    with _noting(first, problems):
        sources = data_sources(first.parent)
        sources = [each for each in sources if each.name not in weights or has_value_files(each)]
        if len(names) == 1:
            data[first] = [each for source in sources for each in read_data_sets(source, outlines[first])]
        for source in sources if len(names) > 1 else ():
            with _noting(first, problems):
                for file, data_sets in pair(source, outlines, chosen).items():
                    data[file] += data_sets
    is_explained = len(problems) > known_problems
    for file in [chosen] if chosen else outlines:
        with _noting(file, problems):
            if data[file]:
                check_spelling(outlines[file])
                outputs = tuple(output.name for output in outlines[file].graph.output)
                case = Case(contents[file], outputs, tuple(data[file]), RUNNER_TOLERANCE)
                yield apply_settings(file.parent, graphs.describe(names[file], outlines[file], case), case)
            elif not is_explained:
                raise Malformed(
                    file, f"there is no data set beside the model that is its own, such as {USUAL_DATA}"
                )


def _read_model(file: Path) -> tuple[onnx.ModelProto, bytes | ModelFile]:
    outline, model = models.read_model(file)
    if not all(isinstance(text, str) for text in graphs.names_in(outline)):
        raise Malformed(file, "is damaged: a name in it is not UTF-8 text")
    return outline, model


@contextmanager
def _noting(file: Path, problems: list[str]) -> Iterator[None]:
    try:
        with reading(file):
            yield
    except OpverdictError as error:
        problems.append(str(error))
