"""The configuration, as the rest of the app uses it. Plain dataclasses, since Pydantic is slow to import."""

import re
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core.errors import OpverdictError
from opverdict.process.secrecy import withhold
from opverdict.suites.catalog import SuiteDefinition
from opverdict_app.base.settings import Settings

VARIABLE = re.compile(r"\$\{(\w+)\}")  # in the addresses, secrets and tokens of alerts


@dataclass(frozen=True)
class Targets:
    webhooks: tuple[str, ...] = field(default=(), repr=False)
    apprise: tuple[str, ...] = field(default=(), repr=False)
    secret: str | None = field(default=None, repr=False)  # signs webhooks


@dataclass(frozen=True)
class Route(Targets):
    """Each list holds patterns, such as `release/*`. An empty one takes everything."""

    projects: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.webhooks or self.apprise):
            raise ValueError("give webhooks or apprise")


@dataclass(frozen=True)
class GitHubOptions:
    token: str = field(repr=False)
    repositories: dict[str, str]  # by project
    api_url: str = "https://api.github.com"

    def __post_init__(self) -> None:
        for name in self.repositories.values():
            if not re.fullmatch(r"[\w-]+/[\w.-]+", name, re.ASCII):
                raise ValueError(f"the repository {name!r} is not of the form OWNER/NAME")


@dataclass(frozen=True)
class AlertOptions(Targets):
    routes: tuple[Route, ...] = ()
    github: GitHubOptions | None = None


@dataclass(frozen=True)
class ProjectOptions:
    fail_on_new: bool = False
    strict: bool = False  # `inexact` is a failure
    main_branch: str | None = None
    release_branches: tuple[str, ...] = ("release/*",)  # patterns; like the main one, they inherit no excuse
    patience_minutes: float = 30  # after a check's runs, for its baseline and for confirming and bisecting

    def __post_init__(self) -> None:
        if not 0 <= self.patience_minutes <= 10_080:
            raise ValueError("patience_minutes must be from 0 to 10,080")

    @property
    def main_branches(self) -> tuple[str, ...]:
        return (self.main_branch,) if self.main_branch else ("main", "master")


@dataclass(frozen=True)
class ServiceOptions:
    url: str | None = None  # as users reach it, for links
    public: bool = False  # reading needs no token
    max_queued_checks: int = 200
    max_upload_mb: int = 4096
    max_writes: int = 3000  # a minute, by one token
    max_failed_sign_ins: int = 100  # a minute, from one address
    keep_days: int = 90  # 0 keeps everything
    max_cache_mb: int = 10_240  # for this host's environments of builds, and a worker's downloads

    def __post_init__(self) -> None:
        if self.url is not None and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if (
            min(self.max_queued_checks, self.max_upload_mb, self.max_cache_mb) < 1
            or min(self.max_writes, self.max_failed_sign_ins) < 1
            or not 0 <= self.keep_days <= 36_500
        ):
            raise ValueError("limits must be 1 or more, and keep_days from 0 to 36,500")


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
        return Config(service=_with_variables(ServiceOptions(), {}, settings))
    from opverdict_app.base.config_file import ConfigFile  # Pydantic is slow to import
    from opverdict_app.base.toml import read_toml

    file = read_toml(settings.config_path, ConfigFile)
    withhold(VARIABLE.findall(str(astuple(file.alerts))))
    return Config(
        {backend.name: backend for name, table in file.backends.items() for backend in table.backends(name)},
        {name: SuiteDefinition(table.path, table.python, table.timed) for name, table in file.suites.items()},
        _with_variables(file.service, file.written_service, settings),
        file.projects,
        file.alerts,
        expectations=Path(file.expectations) if file.expectations else None,
    )


def _with_variables(options: ServiceOptions, written: dict[str, Any], settings: Settings) -> ServiceOptions:
    """Neither the file nor a variable overrules the other, since the shorter `keep_days` deletes history."""
    variables: dict[str, tuple[str, Any]] = {
        "url": ("OPVERDICT_PUBLIC_URL", settings.public_url),
        "keep_days": ("OPVERDICT_KEEP_DAYS", settings.keep_days),
    }
    for key, (variable, value) in variables.items():
        if value is None:
            continue
        if key in written and getattr(options, key) != value:
            raise OpverdictError(f"{settings.config_path}: service.{key} differs from {variable}; remove one")
        try:
            options = replace(options, **{key: value})
        except ValueError as error:
            raise OpverdictError(f"{variable}: {error}") from None
    return options
