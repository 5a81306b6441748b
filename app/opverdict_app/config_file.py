"""Reads and checks `opverdict.toml`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli  # unlike tomllib, it knows TOML 1.1, with its trailing commas
from packaging.requirements import Requirement
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from opverdict.backends.definition import DEFAULT_MEMORY_MB, DEFAULT_TIMEOUT, Backend
from opverdict.core.errors import OpverdictError

_LARGEST_FILE = 1 << 20  # bytes


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Name = Annotated[str, Field(pattern=r"^[\w][\w.+-]{0,63}$")]
Text = Annotated[str, Field(pattern=r"^[^\x00]*$", coerce_numbers_to_str=True)]
Package = Annotated[str, AfterValidator(lambda text: str(Requirement(text)))]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class BackendSection(Section):
    adapter: Annotated[Literal["onnxruntime", "reference", "onnx-backend"], BeforeValidator(_lower)]
    python: Text | None = None
    packages: list[Package] = []
    runtime_package: Package | None = None
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Text] = {}
    timeout: float = Field(DEFAULT_TIMEOUT, gt=0, allow_inf_nan=False)
    memory_mb: int = Field(DEFAULT_MEMORY_MB, gt=0)
    description: str = ""
    # The rest goes to the adapter.
    provider: str | None = None
    provider_options: dict[str, Text] | None = None
    threads: int | None = Field(None, ge=0)
    module: str | None = None
    device: str | None = None
    arguments: dict[str, JsonValue] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.python and self.packages:
            raise ValueError("give either python or packages, not both")
        if self.adapter == "onnx-backend" and not self.module:
            raise ValueError("the onnx-backend adapter needs a module")
        return self

    def definition(self, name: str, folder: Path) -> Backend:
        own = {"python", "packages", "runtime_package", "env", "timeout", "memory_mb", "description"}
        extra = ("onnx",) if self.packages and self.adapter != "onnxruntime" else ()
        return Backend(
            name,
            self.adapter,
            self.model_dump(exclude={"adapter", *own}, exclude_none=True),
            python=self.python and _locate_program(self.python, folder),
            packages=(*self.packages, *extra),
            runtime_package=self.runtime_package,
            env={name: _locate_paths(name, value, folder) for name, value in self.env.items()},
            timeout=self.timeout,
            memory_mb=self.memory_mb,
            description=self.description or f"{self.adapter}, {self.module or self.provider or 'as it is'}",
        )


class ConfigFile(Section):
    backends: dict[Name, BackendSection] = {}

    def backend_definitions(self, folder: Path) -> dict[str, Backend]:
        return {name: section.definition(name, folder) for name, section in self.backends.items()}


def read_config_file(path: Path) -> ConfigFile:
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise OpverdictError(f"{path}: a configuration may not be larger than 1 MB")
        return ConfigFile.model_validate(tomli.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise OpverdictError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise OpverdictError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise OpverdictError(f"{path}: {error}") from error
    except ValidationError as error:
        faults = [f"{path}: {'.'.join(map(str, fault['loc']))}: {_reword(fault)}" for fault in error.errors()]
        raise OpverdictError("\n".join(faults)) from error


def _reword(fault: Any) -> str:
    if fault["type"] == "extra_forbidden":
        return "there is no such setting"
    return str(fault["msg"]).removeprefix("Value error, ")


def _locate_paths(variable: str, value: str, folder: Path) -> str:
    if variable != "PYTHONPATH":
        return value
    return os.pathsep.join(str(folder / os.path.expanduser(entry)) for entry in value.split(os.pathsep))


def _locate_program(program: str, folder: Path) -> str:
    """A bare name is looked up on PATH. A path is not resolved: a venv's python is a symbolic link."""
    return str(folder / os.path.expanduser(program)) if "/" in program else program
