import pytest

from opverdict.backends.definition import Backend, ListFile
from opverdict.lists.loading import load_lists


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """`load({"a.toml": text, ...})`: the lists of a backend that names these files."""
    folder = tmp_path_factory.mktemp("lists")

    def load(files, sections=(), adapter="onnxruntime", direction="import", **options):
        for name, text in files.items():
            (folder / name).write_bytes(text.encode())
        lists = tuple(ListFile(str(folder / name), tuple(sections)) for name in files)
        return load_lists(Backend("b", adapter, options, direction=direction, lists=lists))

    return load
