"""Tells a fault of onnxruntime's CPU kernels from one of the provider that left a whole case to them."""

from collections.abc import Callable, Mapping
from typing import Any

from opverdict.backends.definition import Backend
from opverdict.core.providers import CPU, IF_IDLE, WITHOUT_PROVIDER, provider_name
from opverdict.core.result import ANSWERED, CPU_FAULTS, Outcome, Result


def may_be_the_cpus(backend: Backend, result: Result) -> bool:
    evidence = result.evidence
    if (backend.adapter, backend.direction) != ("onnxruntime", "import") or evidence.harmed:
        return False
    if result.outcome is Outcome.ERROR:
        return "plugin" in backend.options or provider_name(backend.options.get("provider", "cpu")) != CPU
    is_on_cpu = all(where == CPU for *_, where in evidence.placement or ())
    return result.outcome is Outcome.WRONG and bool(evidence.provider_idle) and is_on_cpu


def fairly_blamed(backend: Backend, result: Result, attempt: Callable[[Mapping[str, Any]], Result]) -> Result:
    """`attempt` runs the same case with some of the adapter's options changed.

    A provider that runs no node can still change the graph, so the CPU must fail without it too.
    """
    if not may_be_the_cpus(backend, result):
        return result
    # An error leaves no record of where the nodes ran, and providers share the CPU's checks of a node.
    alone = attempt(IF_IDLE if result.outcome is Outcome.ERROR else WITHOUT_PROVIDER)
    if not _is_same_fault(result, alone):
        if result.outcome is Outcome.ERROR:
            return result
        fares = "is right" if alone.outcome in ANSWERED else f"fails in another way ({alone.outcome})"
        note = f"the provider ran no node, but without it the CPU {fares}"
        return result._replace(message=f"{result.message}\n{note}")
    outcome, heading = CPU_FAULTS[result.outcome]
    excused = result._replace(outcome=outcome, message=f"{heading}\n{result.message}", flaky=False)
    return excused.with_evidence(failing_share=None)


def _is_same_fault(one: Result, other: Result) -> bool:
    if one.outcome is not other.outcome:
        return False
    if one.outcome is Outcome.ERROR:
        return one.message == other.message
    # An answer from uninitialised memory is never the same twice, but the nodes that gave it are.
    return one.evidence.answer == other.evidence.answer or one.evidence.placement == other.evidence.placement
