"""The configuration, as the rest of the app uses it."""

from dataclasses import dataclass, field
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.suites.definition import SuiteDefinition
from opverdict_app.config.alerts import AlertOptions
from opverdict_app.config.projects import ProjectOptions
from opverdict_app.config.service import ServiceOptions
from opverdict_app.settings import Settings


@dataclass(frozen=True)
class Config:
    backends: dict[str, Backend] = field(default_factory=dict)
    suites: dict[str, SuiteDefinition] = field(default_factory=dict)
    service: ServiceOptions = field(default_factory=ServiceOptions)
    projects: dict[str, ProjectOptions] = field(default_factory=dict)
    alerts: AlertOptions = field(default_factory=AlertOptions)
    expectations: Path | None = None


def load_config(settings: Settings) -> Config:
    if settings.config_path is None:
        return Config()
    from opverdict_app.config.file import ConfigFile  # Pydantic is slow to import
    from opverdict_app.config.reading import read_toml

    file = read_toml(settings.config_path, ConfigFile)
    return Config(
        {backend.name: backend for name, table in file.backends.items() for backend in table.backends(name)},
        {name: SuiteDefinition(table.path, table.python, table.timed) for name, table in file.suites.items()},
        file.service,
        file.projects,
        file.alerts,
        expectations=Path(file.expectations) if file.expectations else None,
    )
