"""The `[alerts]` table. `${NAME}` is kept as written: only the service needs those variables."""

import re
from dataclasses import dataclass, field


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
