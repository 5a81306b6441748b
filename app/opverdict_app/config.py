"""The configuration, as the rest of the app uses it."""

from dataclasses import dataclass, field

from opverdict.backends.definition import Backend
from opverdict_app.settings import Settings


@dataclass(frozen=True)
class Config:
    backends: dict[str, Backend] = field(default_factory=dict)


def load_config(settings: Settings) -> Config:
    if settings.config_path is None:
        return Config()
    from opverdict_app.config_file import read_config_file  # Pydantic is slow to import

    return Config(read_config_file(settings.config_path).backend_definitions(settings.config_path.parent))
