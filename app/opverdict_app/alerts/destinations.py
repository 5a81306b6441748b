"""Where the configuration sends things. An address may be a secret, so each is named by its setting."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from opverdict.core.errors import OpverdictError
from opverdict_app.base.config import VARIABLE, AlertOptions, Route, Targets
from opverdict_app.checks.rules.check import Check

GITHUB = "github"


@dataclass(frozen=True)
class Destination:
    channel: Literal["webhooks", "apprise"]
    label: str
    address: str = field(repr=False)  # as written, so that a variable may change under waiting deliveries
    secret: str | None = field(repr=False)
    route: Route | None

    @property
    def key(self) -> str:
        return hashlib.sha256(f"{self.channel} {self.address}".encode()).hexdigest()

    def backends_in(self, check: Check) -> set[str]:
        """Those of the check that it wants to hear of. Anyone may call a pull request's branch `main`."""
        if (route := self.route) is None:
            return set(check.backends)
        branch = None if check.pull_request else check.branch
        if not (_takes(route.projects, check.project) and _takes(route.branches, branch)):
            return set()
        return {backend for backend in check.backends if _takes(route.backends, backend)}


def destinations_of(options: AlertOptions) -> list[Destination]:
    found = list(_listed("alerts", options, options.secret, None))
    for number, route in enumerate(options.routes):
        found += _listed(f"alerts.routes.{number}", route, route.secret or options.secret, route)
    return found


def expand(text: str, setting: str) -> str:
    def value(found: re.Match[str]) -> str:
        if not (held := os.environ.get(found[1], "").strip()):
            raise OpverdictError(f"{setting} needs the environment variable {found[1]}, which is not set")
        return held

    return VARIABLE.sub(value, text.strip())


def _listed(table: str, targets: Targets, secret: str | None, route: Route | None) -> Iterator[Destination]:
    for number, address in enumerate(targets.webhooks):
        yield Destination("webhooks", f"{table}.webhooks.{number}", address, secret, route)
    for number, address in enumerate(targets.apprise):
        yield Destination("apprise", f"{table}.apprise.{number}", address, None, route)


def _takes(patterns: tuple[str, ...], name: str | None) -> bool:
    return not patterns or (name is not None and any(name == p or fnmatchcase(name, p) for p in patterns))
