"""What this host is made of, as far as it can change a result."""

import functools
import math
import os
import platform
import re

from opverdict.backends import linux


@functools.cache
def describe_host() -> dict[str, str]:
    cpu = linux.processor_name() or platform.processor() or platform.machine()
    return {"cpu": cpu, "platform": f"{platform.system()} {platform.machine()}"}


def available_cores() -> int:
    """Those that this process may run on, or its container's quota if that is less. Part of a core counts."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, math.ceil(linux.cpu_quota() or cores))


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
