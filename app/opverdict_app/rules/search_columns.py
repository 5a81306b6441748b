"""Tells apart the columns that one backend's runs make."""

from collections.abc import Sequence

from opverdict_app.rules.records import Run


def distinctions(runs: Sequence[Run], *, with_suites: bool = True) -> dict[int, str]:
    """By run id: its suite, where suites are mixed, and the first setting in which its namesakes differ."""
    is_mixed = with_suites and len({run.suite for run in runs}) > 1
    found = {}
    for run in runs:
        namesakes = [other.environment for other in runs if other.backend == run.backend]
        differing = [
            f"{name} {value}"
            for name, value in run.environment.items()
            if any(other.get(name) != value for other in namesakes)
        ]
        if parts := [run.suite] * is_mixed + differing[:1]:
            found[run.id] = " · ".join(parts)
    return found
