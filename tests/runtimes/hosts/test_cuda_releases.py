"""What is installed for a driver and a GPU. The index is a folder of empty packages with real names."""

import io
import tarfile
from pathlib import Path

import pytest

from opverdict.backends.catalog import find_backend
from opverdict.backends.environments import Environments, describe_libraries
from opverdict.core.errors import BrokenBackend
from opverdict.fleet.builds import with_build
from opverdict.fleet.requests import Build
from opverdict.reproducers.script import pins
from support.wheels import make_wheel

pytestmark = pytest.mark.slow

FOR_12 = {"nvidia-cuda-runtime-cu12": "12.9", "nvidia-cudnn-cu12": "9.29"}
FOR_13 = {"nvidia-cuda-runtime": "13.5", "nvidia-cudnn-cu13": "9.29"}
OTHERS = {"numpy": "2.0", "nvidia-cuda-nvrtc": "13.5", "nvidia-cufft": "12.5", "nvidia-curand": "10.4"}
BUILDER = """
import pathlib, shutil
def build_wheel(folder, *_, **__):
    pathlib.Path({mark!r}).touch()
    return pathlib.Path(shutil.copy({wheel!r}, folder)).name
"""


def runtime_wheel(folder, version, runtime, cudnn):
    requires = [f"{runtime}; extra == 'cuda'", f"{cudnn}; extra == 'cudnn'"]
    return make_wheel(folder, "onnxruntime-gpu", version, requires, extras=["cuda", "cudnn"])


def source_package(folder, name, version):
    """Building it leaves a file of its name in the folder `built`, beside `folder`."""
    wheel = make_wheel(folder.with_name("built"), name, version)
    stem = wheel.name.partition("-py3")[0]
    files = {
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "builder"\nbackend-path = ["."]',
        "builder.py": BUILDER.format(mark=str(wheel.with_name(stem)), wheel=str(wheel)),
    }
    with tarfile.open(path := folder / f"{stem}.tar.gz", "w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"{stem}/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return path


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    for name, version in [*FOR_12.items(), *FOR_13.items(), *OTHERS.items(), ("nvidia-cudnn-cu12", "9.10")]:
        make_wheel(folder, name, version)
    runtime_wheel(folder, "1.26.0", *FOR_12)
    runtime_wheel(folder, "1.27.0", "nvidia-cuda-runtime-cu13", "nvidia-cudnn-cu13")
    runtime_wheel(folder, "1.32.0", *FOR_13)
    for cuda in (12, 13):
        source_package(folder, f"tensorrt-cu{cuda}-libs", "10.16")
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = [{str(folder)!r}]")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    return folder


def install(home, backend):
    """The release, and NVIDIA's libraries."""
    python = Environments(home).provide(backend)
    [runtime] = Path(python).parents[1].glob("lib/*/site-packages/onnxruntime_gpu-*")
    return runtime.stem.partition("-")[2], describe_libraries(python)


def with_wheel(name, wheel):
    return with_build(find_backend(name, {}), Build(wheels=["0" * 64]), lambda _: wheel)


@pytest.mark.parametrize(
    ("name", "kind", "cuda", "release", "libraries"),
    [
        ("tensorrt", "-", 13000, "1.32.0", {**FOR_13, "tensorrt-cu13-libs": "10.16"}),
        ("tensorrt", "-", 12040, "1.26.0", {**FOR_12, "tensorrt-cu12-libs": "10.16"}),
        ("tensorrt@1.26.0", "-", 13000, "1.26.0", {**FOR_12, "tensorrt-cu12-libs": "10.16"}),
        ("cuda", "o", 13000, "1.26.0", {**FOR_12, "nvidia-cudnn-cu12": "9.10"}),
        ("cuda@1.27.0", "-", 13000, "1.27.0", FOR_13),
    ],
)
def test_the_release_and_its_libraries_suit_the_host(
    gpu_host, index, tmp_path, name, kind, cuda, release, libraries
):
    gpu_host(kind, cuda=cuda)
    backend = find_backend(name, {})

    assert install(tmp_path, backend) == (release, libraries)
    pinned = pins(backend, {"onnxruntime": release, **libraries})
    assert pinned[1:] == [f"{package}=={version}" for package, version in libraries.items()]


@pytest.mark.parametrize(
    ("name", "kind", "cuda", "reason"),
    [
        ("tensorrt@1.32.0", "-", 12040, "1.32.0 is built for CUDA 13, which needs driver 580; .* 550.1"),
        ("cuda@1.32.0", "o", 13000, "CUDA 13, which no longer supports the Old one"),
        ("cuda", "-", 11080, "1.26.0 is built for CUDA 12, which needs driver 525"),
        ("tensorrt", "o", 13000, "TensorRT needs a GPU of compute capability 7.5"),
    ],
)
def test_what_the_host_cannot_run_is_refused_before_it_is_installed(
    gpu_host, index, tmp_path, name, kind, cuda, reason
):
    gpu_host(kind, cuda=cuda)

    with pytest.raises(BrokenBackend, match=reason):
        install(tmp_path, find_backend(name, {}))

    assert not list(tmp_path.glob("environments/*/")) + list(tmp_path.glob("built/*-10.16"))


def test_a_new_driver_gets_a_new_environment(gpu_host, index, tmp_path):
    releases = []
    for cuda in (12040, 13000):
        gpu_host("-", cuda=cuda)
        releases.append(install(tmp_path, find_backend("cuda", {}))[0])

    assert releases == ["1.26.0", "1.32.0"]


@pytest.mark.parametrize("has_extras", [True, False])
def test_a_checks_wheel_gets_tensorrt_for_the_cuda_that_it_was_built_for(
    gpu_host, index, tmp_path, has_extras
):
    gpu_host("-", cuda=12040)
    facts = {"onnxruntime/capi/build_and_package_info.py": "cuda_version = '12.8'\n"}
    folder = tmp_path / "a build"
    wheel = (
        runtime_wheel(folder, "1.33.0", *FOR_12)
        if has_extras
        else make_wheel(folder, "onnxruntime-gpu", "1.33.0", files=facts)
    )

    release, libraries = install(tmp_path, with_wheel("tensorrt", wheel))

    assert (release, libraries) == (
        "1.33.0",
        {**(FOR_12 if has_extras else {}), "tensorrt-cu12-libs": "10.16"},
    )


@pytest.mark.parametrize("way", ["named", "dependency", "address"])
def test_a_check_cannot_choose_what_is_built_from_source(gpu_host, index, tmp_path, way):
    gpu_host("-")
    source = source_package(index, "tensorrt-cu13-libs", "9.1")
    wanted = f"tensorrt-cu13-libs @ {source.as_uri()}" if way == "address" else "tensorrt-cu13-libs==9.1"
    if way == "named":
        backend = with_build(find_backend("tensorrt", {}), Build(packages=[wanted]), None)
    else:
        backend = with_wheel("tensorrt", make_wheel(tmp_path, "onnxruntime-gpu", "1.33.0", [wanted]))

    with pytest.raises(BrokenBackend, match="could not"):
        install(tmp_path, backend)

    assert not (tmp_path / "built" / "tensorrt_cu13_libs-9.1").exists()
