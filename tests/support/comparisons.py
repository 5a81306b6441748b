"""Made-up comparisons."""

import numpy as np

from opverdict.core.values import from_numpy
from opverdict_app.models.comparing.answers import compare_outputs
from opverdict_app.models.comparing.store import store_comparison
from opverdict_app.models.rules.comparison import (
    ComparedSide,
    ComparedSpeed,
    ComparedTimes,
    Comparison,
    GraphPoint,
    Parting,
)


def side(standing="right", outcome="pass", backend="cpu", run=1):
    times = ComparedTimes(load_ms=9, first_ms=3, steady_ms=2, low_ms=1.9, high_ms=2.2, peak_mb=4, processes=5)
    texts = {"backend": backend, "standing": standing, "outcome": outcome, "reason": "", "message": ""}
    return ComparedSide(**texts, run=run, environment={}, times=times)


def outputs(base, head):
    one, other = ({"y": from_numpy(np.float32(values))} for values in (base, head))
    return compare_outputs(["y"], one, other, one, 1e-3)


def speed(ratio, low, high):
    return ComparedSpeed(
        verdict="inconclusive", ratio=ratio, low=low, high=high, base_ms=2, head_ms=2 * ratio, rounds=5
    )


def stored(database, model="net.onnx"):
    """One whose head is wrong from its second node on. Returns its id."""
    [near], [far] = outputs([1, 2], [1, 2.0001]), outputs([1, 2], [3, 2])
    points = [
        GraphPoint(
            position=at,
            name=f"n{at}",
            operator="Sin",
            case=f"case{at}",
            failure=None,
            differs=not gap.agrees,
            gap=gap,
            base_error=gap.base_error,
            head_error=gap.head_error,
        )
        for at, gap in enumerate([near, far])
    ]
    comparison = Comparison(
        model=model,
        approved=False,
        reason="The head is faulty.",
        inputs={"x": "float32[2]"},
        base=side(),
        head=side("faulty", "wrong", "cuda", 2),
        no_oracle=None,
        outputs=[far],
        nodes=2,
        threshold=1e-3,
        points=points,
        parting=Parting(**vars(points[1]), is_first=True, fails_alone=["head"], passes_alone=False),
        new_fallbacks=points[:1],
        speed=speed(1.1, 0.9, 1.3),
        max_slowdown=None,
    )
    with database.write() as connection:
        return store_comparison(connection, comparison).id
