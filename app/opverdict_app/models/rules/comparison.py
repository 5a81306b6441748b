"""What a comparison of one model on two backends holds, and when it approves the head."""

from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from opverdict.core.ratios import INTERLEAVED
from opverdict.core.result import ANSWERED, Outcome
from opverdict.core.timing import speed_change

SIDES = ("base", "head")
# Of their largest value, by which two answers in such arithmetic may differ.
_SHARES = {"bfloat16": 1e-1, "float16": 2e-2, "tf32": 2e-2, "quantised": 2e-2}


class Gap(BaseModel):
    """Between two answers."""

    mismatch: str | None = Field(description="A difference that has no size: a shape, a dtype or a NaN.")
    max_difference: float | None
    relative: float = Field(description="That over the largest value. Of labels, the share that differ.")
    cosine: float | None
    same_top: int = Field(description="Rows whose largest value is at the same place, or equal labels.")
    rows: int
    differing_labels: int = Field(description="Integers, truth values and strings that are not equal.")


class ComparedOutput(Gap):
    name: str
    form: str = Field(description="The base's dtype and shape.")
    agrees: bool
    top1: float | None = Field(description="`same_top` over `rows`.")
    base_error: Gap | None = Field(description="From the exact answer, where an oracle gives it.")
    head_error: Gap | None
    nearer: Literal["base", "head", "neither"] | None


class ComparedTimes(BaseModel):
    """Medians over fresh processes."""

    load_ms: float
    first_ms: float
    steady_ms: float
    low_ms: float = Field(description="The quickest process's.")
    high_ms: float
    peak_mb: float | None
    processes: int


class ComparedSide(BaseModel):
    backend: str
    run: int = Field(description="Of the model's nodes, and of the whole model.")
    environment: dict[str, str]
    standing: Literal["right", "faulty", "unvouched"]
    reason: str | None = Field(description="Why it is not right.")
    outcome: Outcome = Field(description="Of the whole model.")
    message: str
    times: ComparedTimes | None

    @property
    def has_answered(self) -> bool:
        return self.outcome in ANSWERED | {Outcome.WRONG}


class ComparedNode(BaseModel):
    position: int
    name: str
    operator: str
    case: str | None = Field(description="That runs it alone.")


class GraphPoint(ComparedNode):
    """The model, cut off after a node."""

    differs: bool
    gap: Gap | None = Field(description="Null if only one side runs this far.")
    failure: str | None = Field(description="Then, which side does not, and why.")
    base_error: Gap | None
    head_error: Gap | None


class Parting(GraphPoint):
    is_first: bool = Field(description="False if a node that feeds it could not be compared.")
    fails_alone: list[str] = Field(description="`base` or `head`, if the node's own case fails there.")
    passes_alone: bool = Field(description="On both sides, which points to a fusion or to what it is fed.")


class ComparedSpeed(BaseModel):
    """The head's steady time over the base's, measured in turns."""

    verdict: Literal["slower", "faster", "same", "inconclusive"]
    ratio: float
    low: float
    high: float
    base_ms: float
    head_ms: float
    rounds: int

    def exceeds(self, factor: float) -> bool:
        """As `bench` decides: the estimate is past the limit, and the interval rules out no change."""
        return self._is_past(self.ratio, factor) and self.low > 1

    def may_exceed(self, factor: float) -> bool:
        return self._is_past(self.high, factor)

    def _is_past(self, ratio: float, factor: float) -> bool:
        threshold = INTERLEAVED._replace(factor=factor)
        return speed_change(self.base_ms, self.base_ms * ratio, threshold) == "slower"


class Comparison(BaseModel):
    model: str
    approved: bool
    reason: str
    inputs: dict[str, str]
    inputs_origin: str | None = Field(default=None, description="`made up`, or `from PATH`.")
    unused_data: str | None = Field(
        default=None, description="Names data beside the model that was left out."
    )
    base: ComparedSide
    head: ComparedSide
    no_oracle: str | None = Field(description="Why the exact answer is not known.")
    outputs: list[ComparedOutput] = Field(description="Empty unless both sides answer.")
    nodes: int
    threshold: float = Field(description="The `relative` gap beyond which a point differs.")
    points: list[GraphPoint]
    parting: Parting | None
    new_fallbacks: list[ComparedNode]
    speed: ComparedSpeed | None
    max_slowdown: float | None = Field(description="The ratio that `--max-slowdown` allows.")

    @property
    def sides(self) -> dict[str, ComparedSide]:
        return {"base": self.base, "head": self.head}


def allowed_share(of_model: float, arithmetic: Collection[str | None]) -> float:
    return max([of_model, *(share for name, share in _SHARES.items() if name in arithmetic)])


def nearer_side(base: Gap, head: Gap) -> Literal["base", "head", "neither"]:
    def distance(gap: Gap) -> tuple[bool, int, float]:
        return (True, 0, 0) if gap.mismatch else (False, gap.differing_labels, gap.max_difference or 0)

    if distance(base) == distance(head):
        return "neither"
    return "base" if distance(base) < distance(head) else "head"


def decide(
    base: ComparedSide,
    head: ComparedSide,
    outputs: Sequence[ComparedOutput],
    speed: ComparedSpeed | None,
    max_slowdown: float | None,
    parting: GraphPoint | None = None,
) -> tuple[bool, str]:
    """Whether the head is approved, and why."""
    is_sound, reason = _decide_answers(base, head, outputs, parting)
    if not is_sound or max_slowdown is None:
        return is_sound, reason
    limit = f"the {(max_slowdown - 1) * 100:g}% of slowdown that is allowed"
    if speed is None:
        return True, f"{reason} Its speed is unchecked, since the base could not be timed."
    if speed.exceeds(max_slowdown):
        return False, f"{reason} But it is {speed.ratio - 1:.0%} slower, beyond {limit}."
    if speed.may_exceed(max_slowdown):
        return True, f"{reason} The times are too noisy to show that it keeps within {limit}."
    if speed.ratio > max_slowdown:
        return True, f"{reason} It is past {limit}, but a call takes under {INTERLEAVED.gap_ms} ms more."
    return True, f"{reason} Its time keeps within {limit}."


def _decide_answers(
    base: ComparedSide, head: ComparedSide, outputs: Sequence[ComparedOutput], parting: GraphPoint | None
) -> tuple[bool, str]:
    if head.standing == "faulty":
        also = " The base is faulty too." if base.standing == "faulty" else ""
        return False, f"The head is faulty.{also}"
    if not head.has_answered:
        return False, "The head does not run the whole model."
    if head.standing == "right":
        return True, "The head is right."
    if not outputs:
        return False, "No oracle vouches for the head, and the base gives no answer to compare it with."
    if not all(output.agrees for output in outputs):
        return False, "The head differs from the base, and no oracle says which is right."
    if parting and parting.gap:  # outputs agree by their largest values, which may hide it
        return (
            False,
            f"The head differs from the base at node {parting.position}, and nothing settles that.",
        )
    if base.outcome is Outcome.WRONG:
        return False, "The head agrees with the base, which is wrong."
    return True, "No oracle vouches for the head, but it agrees with the base."
