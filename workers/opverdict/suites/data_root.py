"""The cases of an `onnx_test_runner` data root: a model, beside folders of inputs and expected outputs."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from opverdict.core.case import RUNNER_TOLERANCE, Case, CaseInfo, ModelFile
from opverdict.suites import graphs, models
from opverdict.suites.case_settings import apply_settings
from opverdict.suites.data_sets import VALUE_FILE, read_data_set
from opverdict.suites.user_files import Malformed, is_hidden, walk


def is_model(file: Path) -> bool:
    return file.suffix.lower() in models.SUFFIXES and not is_hidden(file.name) and not file.is_dir()


def data_set_folders(model: Path) -> list[Path]:
    """Every folder beside the model, but for those that hold further cases."""
    folders = [path for path in model.parent.iterdir() if not is_hidden(path.name) and path.is_dir()]
    return sorted(
        (folder for folder in folders if _has_values(folder) or not any(map(is_model, walk(folder, [])))),
        key=lambda folder: (len(folder.name), folder.name),  # 2 before 10
    )


def _has_values(folder: Path) -> bool:
    return any(map(VALUE_FILE.fullmatch, os.listdir(folder)))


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


def read_case(file: Path, name: str) -> tuple[CaseInfo, Case]:
    outline, model = models.read_model(file)
    weights = {Path(path).parts[0] for path in model.external_data} if isinstance(model, ModelFile) else ()
    folders = [
        folder for folder in data_set_folders(file) if folder.name not in weights or _has_values(folder)
    ]
    if not folders:
        raise Malformed(file, "there is no data set beside the model, such as test_data_set_0/output_0.pb")
    outputs = tuple(output.name for output in outline.graph.output)
    if not all(isinstance(text, str) for text in graphs.names_in(outline)):
        raise Malformed(file, "is damaged: a name in it is not UTF-8 text")
    case = Case(model, outputs, tuple(read_data_set(folder, outline) for folder in folders), RUNNER_TOLERANCE)
    return apply_settings(file.parent, graphs.describe(name, outline, case), case)
