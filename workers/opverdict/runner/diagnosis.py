"""Finds out whether onnxruntime's graph optimisation is behind a failure, and which part of it.

A failure that stays with optimisation off costs one session. Whatever is named has been shown by
experiment, twice. The outcome is never changed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core.case import CaseInfo
from opverdict.core.evidence import Optimization
from opverdict.core.providers import OPENVINO, provider_name
from opverdict.core.result import SOUND, Outcome, Result, is_counted

_OFF, _ALL = 0, 99
_LEVELS = {1: "basic", 2: "extended", 3: "layout", _ALL: "all"}
_DIAGNOSED = (Outcome.WRONG, Outcome.ERROR, Outcome.CRASH)
UNOPTIMISED = {"optimization": _OFF}
_MOST_SESSIONS = 80  # about four optimisers' worth of halving


class _TooCostly(Exception):
    """An experiment hung, or there have been too many."""


def _level_of(backend: Backend) -> int:
    is_openvino = provider_name(backend.options.get("provider", "cpu")) == OPENVINO
    return int(backend.options.get("optimization", _OFF if is_openvino else _ALL))


def is_worth_diagnosing(backend: Backend, info: CaseInfo, result: Result) -> bool:
    return (
        result.outcome in _DIAGNOSED
        and not result.flaky
        and not result.evidence.harmed
        and is_counted(info, result.outcome)
        and optimises(backend)
    )


def optimises(backend: Backend) -> bool:
    """Whether it is onnxruntime, with optimisation that could be turned off."""
    return (backend.adapter, backend.direction) == ("onnxruntime", "import") and _level_of(backend) != _OFF


class Diagnosis:
    """Of one failure. `attempt` runs its case with some of the adapter's options changed."""

    def __init__(
        self,
        backend: Backend,
        attempt: Callable[[Mapping[str, Any]], Result],
        optimisers: Callable[[], Mapping[str, Sequence[str]]],
    ) -> None:
        self._backend, self._attempt, self._optimisers = backend, attempt, optimisers
        self._sessions = 0

    def added_to(self, result: Result) -> Result:
        level, names = None, []
        try:
            level = self._lowest_level(result.outcome)
            if level is not None:
                names = self._isolate(level)
        except _TooCostly:
            pass
        if level is None:
            return result
        line = f"passes with optimisation off; fails from level {level} ({_LEVELS[level]})"
        if names:
            line += f", but not there with {' or '.join(names)} disabled"
        explained = result._replace(message=f"{result.message}\n{line}")
        return explained.with_evidence(optimization=Optimization(level, names))

    def _outcome(self, level: int, disabled: Sequence[str] = ()) -> Outcome:
        self._sessions += 1
        already = self._backend.options.get("disabled_optimizers", ())
        outcome = self._attempt({"optimization": level, "disabled_optimizers": [*already, *disabled]}).outcome
        if outcome is Outcome.TIMEOUT or self._sessions > _MOST_SESSIONS:
            raise _TooCostly
        return outcome

    def _passes(self, level: int, disabled: Sequence[str] = ()) -> bool:
        """A fallback will not do: the kernel at fault may simply not have run."""
        return self._outcome(level, disabled) in SOUND

    def _lowest_level(self, failure: Outcome) -> int | None:
        if not self._passes(_OFF):
            return None
        for level in (each for each in _LEVELS if each <= _level_of(self._backend)):
            if self._outcome(level) is failure:
                # Once more each, since an answer from uninitialised memory can be right by chance.
                return level if self._passes(_OFF) and self._outcome(level) is failure else None
        return None

    def _isolate(self, level: int) -> list[str]:
        rules_of = self._optimisers()
        transformers = self._cures(level, list(rules_of))
        return [name for each in transformers for name in self._cures(level, rules_of[each]) or [each]]

    def _cures(self, level: int, names: Sequence[str]) -> list[str]:
        """Each of these that is enough, disabled alone, for the case to pass."""
        if not names or not self._passes(level, names):
            return []
        if len(names) == 1:
            return list(names) if self._passes(level, names) else []
        half = len(names) // 2
        return self._cures(level, names[:half]) + self._cures(level, names[half:])
