"""Makes one of a check's backends anew on this machine, or says what it lacks for that."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from opverdict.backends.catalog import BUILT_IN, find_backend
from opverdict.backends.definition import Backend
from opverdict.core.errors import OpverdictError
from opverdict.fleet.portable import RUNS_A_PROGRAM, PortableBackend
from opverdict.fleet.run_options import allowed_options
from opverdict.reproducers.script import pins
from opverdict.runtimes.command.placeholders import KNOWN
from opverdict_app.diagnose.replay.documents import FetchedCheck, FetchedRun
from opverdict_app.runs.rules.environments import distribution_of
from opverdict_app.runs.rules.run import has_constants

_OWN = "define it in opverdict.toml here, or name a backend of yours with -e"


@dataclass(frozen=True)
class StandIn:
    """A backend of this machine, in place of one of the check's."""

    backend: Backend
    fetched: PortableBackend | None  # None if it is this machine's own
    left_out: list[str]

    def without_build(self, environment: Mapping[str, str], options: str) -> Backend:
        """With the releases that a run had. `options` are those that would give it a build."""
        backend, fetched = self.backend, self.fetched
        if fetched is None:
            return backend
        if fetched.needs_build:
            raise OpverdictError(
                f"the runtime of {backend.name} is installed only where the check ran, and the service has "
                f"no copy; give it with {options}, or {_OWN}"
            )
        self.require_private_packages([], options)
        try:  # another Python may have no wheel of that very NumPy
            wanted = [each for each in pins(backend, environment) if distribution_of(each) != "numpy"]
        except InvalidRequirement:  # a runtime may call its version anything
            return backend
        wanted += [each for each in backend.packages if distribution_of(each) == "numpy"]
        if not backend.packages and all(map(_is_installed, wanted)):
            return backend
        return dataclasses.replace(backend, packages=tuple(wanted), wheels_only=True)

    def require_private_packages(self, supplied: Sequence[str], options: str) -> None:
        """Never by name from an index, where the name may be a stranger's."""
        private = self.fetched.private_packages if self.fetched else []
        if lacking := [name for name in private if distribution_of(name) not in supplied]:
            raise OpverdictError(
                f"{self.backend.name} takes {', '.join(lacking)} from a file or an address that the service "
                f"keeps to itself; give it with {options}, or {_OWN}"
            )


def stand_in_for(
    check: FetchedCheck,
    run: FetchedRun,
    configured: Mapping[str, Backend],
    named: str | None,
    overrides: Mapping[str, Any],
) -> StandIn:
    """The one that is named, or else this machine's definition of that name, or else the service's."""
    name, fetched = run.backend, None
    if named or name in configured or name.partition("@")[0] in configured:
        backend = find_backend(named or name, configured)
    else:
        fetched = check.backends.get(name) or _built_in(check, name)
        # The service's commands are never run here, by whatever name it calls their adapter.
        if fetched.adapter == "command" or fetched.options.keys() & KNOWN.keys():
            fetched = fetched.model_copy(update={"obstacle": RUNS_A_PROGRAM})
        if fetched.obstacle or fetched.adapter.lower().endswith(".py"):
            raise OpverdictError(f"{name} cannot be fetched, since {fetched.obstacle}; {_OWN}")
        backend = fetched.backend(name)
        for package in backend.packages:
            _require_plain(package, name)
    options, ignored = allowed_options(run.options)
    if run.environment:  # as the run had it, whatever the backend's definition says by now
        options["constants"] = has_constants(run.environment)
    left_out = [*(fetched.left_out if fetched else ()), *ignored]
    return StandIn(backend.for_run({**options, **overrides}), fetched, left_out)


def _built_in(check: FetchedCheck, name: str) -> PortableBackend:
    if not check.is_submitted:
        raise OpverdictError(f"neither the service nor a worker has told how {name} is defined; {_OWN}")
    if name.partition("@")[0] not in BUILT_IN:
        raise OpverdictError(f"check {check.id} was submitted, so the service does not know {name}; {_OWN}")
    # Whatever its version, the submitter's runtime may have been a build of its own.
    return PortableBackend.of(find_backend(name, {})).model_copy(update={"needs_build": True})


def _require_plain(package: str, backend: str) -> None:
    try:
        if not Requirement(package).url:
            return
    except InvalidRequirement:
        pass
    raise OpverdictError(f"the service's definition of {backend} has the faulty package {package!r}; {_OWN}")


def _is_installed(package: str) -> bool:
    requirement = Requirement(package)
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
