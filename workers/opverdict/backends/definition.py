"""A backend is a name for an adapter, its options, and the Python environment that holds the runtime.

A `Runtime` is what opverdict knows of a built-in adapter without importing it.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

DEFAULT_TIMEOUT = 60.0  # seconds per case; compiling providers need tens of them for a whole model
DEFAULT_MEMORY_MB = 8192
TENSORRT_LIBRARIES = "tensorrt-cu13-libs>=10,<11"  # a host installs those for its runtime's CUDA
# A run records their versions. Each environment gets the newest on the day that it is installed.
NVIDIA_LIBRARIES = (
    "nvidia-cuda-runtime",
    "nvidia-cudnn",
    *(
        name.format(cuda)
        for name in ("nvidia-cuda-runtime-cu{}", "nvidia-cudnn-cu{}", "tensorrt-cu{}-libs")
        for cuda in range(11, 20)
    ),
)
FOR_SIGNATURES = {"constants": False, "has_digests": True}  # a worker's backends are always checked
DIGESTS = ("definition_digest", "code_digest")  # names in the environment of a backend that `has_digests`


ListAction = Literal["include", "skip"]


@dataclass(frozen=True)
class ListFile:
    """A file that includes or skips cases, or changes their tolerance."""

    path: str
    sections: tuple[str, ...] = ()  # which parts of it apply, where the format has several
    action: ListAction | None = None  # what becomes of the cases that a plain list names


@dataclass(frozen=True)
class Backend:
    name: str
    adapter: str
    options: Mapping[str, Any] = field(default_factory=dict)  # the adapter's
    python: str | None = None  # an existing interpreter
    packages: tuple[str, ...] = ()  # or an environment that uv builds; with neither, opverdict's own
    runtime_package: str | None = None  # the package whose version NAME@VERSION sets
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    memory_mb: int = DEFAULT_MEMORY_MB
    description: str = ""
    npm_packages: tuple[str, ...] = ()  # installed beside `packages`, for runtimes that live in Node
    excluded_packages: tuple[str, ...] = ()  # dependencies that are left out, such as telemetry
    is_gpu: bool = False  # some suite formats allow a GPU more error
    needs_nvidia: bool = False  # broken, before any download, on a host without such a device
    allow_builds: bool = False  # a check may name the packages or wheels to test
    wheels_only: bool = False  # no source distribution is built, since that would run its code
    supplied: tuple[str, ...] = ()  # those of `packages` that a check's build chose
    devices: tuple[int | str, ...] = ()  # numbers or UUIDs; one slot for each
    lock: str | None = None  # names a board, say; on one host, one case at a time holds it
    direction: Literal["import", "export"] = "import"
    lists: tuple[ListFile, ...] = ()
    repeats: int = 1
    attempts: int = 1  # at a case that does not pass, each in a fresh process; the best one counts
    is_checked: bool = False  # it will judge a commit or a model, so quick cases are called many times
    concurrency: int = 1  # calls of one session at once
    tolerance: Mapping[str, float] | None = None  # rtol and atol, in place of the cases' and the lists'
    precision: str | None = None  # what it computes in, where that is coarser than its tensors
    constants: bool = False  # every tensor input but the first is given as an initializer
    has_digests: bool = False  # its results will be reused, so its environment tells more than versions
    verbose: bool = False
    compile_timeout: float | None = None  # for the load; without it, loading and running share `timeout`
    run_options: Mapping[str, Any] = field(default_factory=dict)  # what `for_run` changed

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """From what `dataclasses.asdict` gave."""
        lists = tuple(
            ListFile(each["path"], tuple(each["sections"]), each.get("action")) for each in fields["lists"]
        )
        tuples = {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
        return cls(**{**fields, **tuples, "lists": lists})

    def threads_for(self, asked: int | None) -> int | None:
        """For a case that asks for so many. None leaves it to the adapter, and a setting of 1 is final."""
        own = self.options.get("threads")
        if type(own) is not int or own < 1:
            return asked
        return own if own == 1 else max(own, asked or 1)

    def for_run(self, options: Mapping[str, Any]) -> Self:
        """With a command line's options. Those that change nothing, such as `-r 1`, are not recorded."""
        changes = {name: value for name, value in options.items() if self.overridden({name: value}) != self}
        return self.overridden({**changes, "run_options": changes})

    def for_models(self) -> Self:
        """As a model is deployed: it says itself what is constant, and it is called more than once."""
        return dataclasses.replace(self, constants=False, is_checked=True)

    def with_deadlines(self, change: Callable[[float], float]) -> Self:
        to_load = self.compile_timeout and change(self.compile_timeout)
        return dataclasses.replace(self, timeout=change(self.timeout), compile_timeout=to_load)

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """With settings changed. Those that are not fields go to the adapter."""
        fields = {field.name for field in dataclasses.fields(self)}
        own = {name: value for name, value in overrides.items() if name in fields}
        options = {name: value for name, value in overrides.items() if name not in fields}
        for name, value in options.items():
            if isinstance(value, Mapping):
                options[name] = {**self.options.get(name, {}), **value}
        return dataclasses.replace(self, **own, options={**self.options, **options})


class Pin(NamedTuple):
    """How a version in a run's environment becomes a line of a reproducer's requirements."""

    package: str  # the usual one
    alternatives: str  # a regex of the names of the packages that can supply that version
    suffix: str = ""  # follows the version
    by_provider: Mapping[str, str] = {}  # the usual package, where the provider decides it


class Runtime(NamedTuple):
    adapter: str  # its folder's name, with dashes
    backends: tuple[Backend, ...] = ()
    package: str | None = None  # of a backend that names none; NAME@VERSION sets its version
    companions: tuple[str, ...] = ()  # what the adapter needs beside that package
    in_step: tuple[str, ...] = ()  # packages that work only at the same version as that package
    oldest: Mapping[str, str] = {}  # by package, the first MAJOR.MINOR that the adapter knows
    needs_onnx: bool = False  # so onnx is added to a configured backend's packages
    required_option: str | None = None  # of a configured backend
    environment_key: str | None = None  # one that only this adapter puts in a run's environment
    pins: Mapping[str, Pin] = {}  # by the key in a run's environment
    harmless_variables: tuple[str, ...] = ()  # of its backends' `env`, those that change no answer


def shown_option(value: object) -> str:
    """Text may hold a secret, so it is shown only as a short digest, by which a change can be seen."""
    text = json.dumps(value, sort_keys=True, default=str)
    return text if isinstance(value, int | float) else f"#{hashlib.sha256(text.encode()).hexdigest()[:4]}"
