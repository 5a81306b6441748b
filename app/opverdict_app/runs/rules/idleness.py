"""A provider that works takes some node of a whole suite of ONNX's standard operators."""

from collections import Counter
from collections.abc import Collection, Sequence

from opverdict.core.causes import normalise
from opverdict.core.providers import CPU
from opverdict.core.result import Outcome, Result, has_sound_answer
from opverdict_app.runs.rules.run import Run

# Not `contrib` and `ml`: many a sound provider has none of their operators.
_STANDARD_SUITES = ("onnx", "onnx-models", "generated", "graphs", "timing")
ADVICE = "Check its device and its options. If it needs constant weights, set `constants = true`."


def must_take_nodes(run: Run) -> bool:
    is_provider = "onnxruntime" in run.environment and run.environment.get("provider", CPU) != CPU
    is_whole = not run.selection and not run.probe  # whatever its options
    return is_provider and is_whole and run.suite.partition("@")[0] in _STANDARD_SUITES


def idleness(run: Run, results: Collection[Result]) -> str | None:
    """Why the run is broken, if it is. A list that skips most cases is a filter like any other."""
    tried = [each for each in results if each.outcome is not Outcome.SKIPPED]
    if 2 * len(tried) <= len(results):
        return None
    return took_nothing(run.environment["provider"], tried, f" {ADVICE}")


def took_nothing(provider: str, tried: Sequence[Result], advice: str = "") -> str | None:
    """In words, with a typical reason. None if it computed some node."""
    if any(map(_shows_work, tried)):
        return None
    telling = [each for each in tried if each.outcome is Outcome.FALLBACK] or tried
    gists = [normalise(each.message) for each in telling]
    example = telling[gists.index(Counter(gists).most_common(1)[0][0])]
    return (
        f"{provider} computed no node in any of {len(tried):,} cases, so nothing was tested.{advice}\n"
        f"A typical case is {example.outcome}: {example.message}"
    )


def _shows_work(result: Result) -> bool:
    return has_sound_answer(result) or bool(result.evidence.placement and not result.evidence.provider_idle)
