"""The tables of `opverdict.toml`."""

from typing import Self

from pydantic import model_validator

from opverdict.backends.catalog import BUILT_IN
from opverdict_app.config.alerts import AlertOptions
from opverdict_app.config.backends import BackendSection
from opverdict_app.config.projects import ProjectOptions
from opverdict_app.config.reading import FilePath, Name, NameOrPath, Section
from opverdict_app.config.service import ServiceOptions


class SuiteSection(Section):
    path: FilePath | None = None
    python: NameOrPath | None = None
    timed: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.path is None) == (self.python is None):
            raise ValueError("give either path or python")
        return self


class ConfigFile(Section):
    expectations: FilePath | None = None
    backends: dict[Name, BackendSection] = {}
    suites: dict[Name, SuiteSection] = {}
    service: ServiceOptions = ServiceOptions()
    projects: dict[str, ProjectOptions] = {}
    alerts: AlertOptions = AlertOptions()

    @model_validator(mode="after")
    def _require_adapters(self) -> Self:
        for name, table in self.backends.items():
            if not table.adapter and name not in BUILT_IN:
                raise ValueError(f"backends.{name}.adapter: is required, since {name} is not built in")
        return self
