"""What this host is made of, as far as it can change a result."""

import functools
import platform
import re
from pathlib import Path


@functools.cache
def describe_host() -> dict[str, str]:
    return {"cpu": _cpu_model(), "platform": f"{platform.system()} {platform.machine()}"}


def unmet_condition(condition: str | None) -> str | None:
    """Why a `platformCondition` rules this host out. The host is described as platform.js does a browser."""
    if not condition:
        return None
    described = f"opverdict on {describe_host()['platform']}"
    return (
        None
        if re.search(condition, described)
        else f"platformCondition {condition} does not match {described!r}"
    )


def _cpu_model() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    first_core = cpuinfo.read_text().partition("\n\n")[0] if cpuinfo.exists() else ""
    facts = {}
    for line in first_core.splitlines():
        key, _, value = line.partition(":")
        facts[key.strip()] = value.strip()
    if "model name" not in facts:
        return platform.processor() or platform.machine()
    # Virtual machines give many generations one name.
    return f"{facts['model name']} (family {facts.get('cpu family', '?')}, model {facts.get('model', '?')})"
