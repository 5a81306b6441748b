"""From the results of a model's signatures to a verdict on its nodes."""

import enum
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from opverdict.core.case import CaseInfo
from opverdict.core.result import ANSWERED, Outcome, Result, as_delivered, redefinition
from opverdict.core.text import plural
from opverdict.signatures.terms import OPEN, UNDECIDED
from opverdict_app.models.rules.inventory import Signature, Usage

NOT_RUN = "Its case has not been run."


class NodeAnswer(enum.StrEnum):
    """The worst first."""

    INVALID = "invalid"  # only of a whole model
    CRASH = "crash"
    WRONG = "wrong"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    UNTESTED = "untested"
    FALLBACK = "fallback"
    INEXACT = "inexact"
    PASS = "pass"

    @classmethod
    def of(cls, outcome: Outcome) -> "NodeAnswer":
        others = {Outcome.ACCEPTABLE: cls.PASS, Outcome.TIMEOUT: cls.ERROR, Outcome.SKIPPED: cls.UNTESTED}
        return others.get(outcome) or cls(outcome.value)

    @property
    def rank(self) -> int:
        return list(NodeAnswer).index(self)

    @property
    def is_failure(self) -> bool:
        return self.rank <= NodeAnswer.ERROR.rank

    @property
    def is_right(self) -> bool:
        """Whoever computes it, the answer can be relied on."""
        return self.rank >= NodeAnswer.FALLBACK.rank


class Measured(NamedTuple):
    run_id: int
    case: CaseInfo
    result: Result


class SignatureVerdict(NamedTuple):
    signature: Signature
    answer: NodeAnswer
    reason: str
    measured: Measured | None = None

    @property
    def is_missing(self) -> bool:
        """Running its case would tell more."""
        return self.signature.case is not None and self.measured is None


def judge(signature: Signature, measured: Measured | None, why_missing: str = NOT_RUN) -> SignatureVerdict:
    if measured is None:
        return SignatureVerdict(signature, NodeAnswer.UNTESTED, signature.obstacle or why_missing)
    measured = measured._replace(result=as_delivered(measured.result))
    dispute, outcome, message = measured.case.disputed or "", measured.result.outcome, measured.result.message
    is_unjudged = dispute.startswith(UNDECIDED) or (dispute.startswith(OPEN) and outcome is not Outcome.PASS)
    # A refusal or a crash is a fact, whatever the right answer is.
    if is_unjudged and outcome in ANSWERED | {Outcome.WRONG}:
        seen = "" if outcome is Outcome.PASS else f" Compared, without blame: {message}"
        return SignatureVerdict(signature, NodeAnswer.UNTESTED, f"{dispute}.{seen}", measured)
    if change := redefinition(measured.result):
        return SignatureVerdict(signature, NodeAnswer.UNTESTED, f"This release is older: {change}.", measured)
    reasons = {
        Outcome.ACCEPTABLE: f"The spec allows this answer: {dispute}.",
        Outcome.SKIPPED: f"Skipped: {message}",
    }
    return SignatureVerdict(signature, NodeAnswer.of(outcome), reasons.get(outcome, message), measured)


class Caution(NamedTuple):
    """Something that is not so with the model's nodes, but near enough to be worth knowing."""

    text: str
    cases: Sequence[Measured] = ()  # of a suite
    differences: Sequence[str] = ()  # what those have, and the model's nodes lack


@dataclass(frozen=True)
class NodeVerdict:
    """On the nodes of one operator, version and dtype."""

    usage: Usage
    signatures: Sequence[SignatureVerdict]  # in the usage's order
    cautions: Sequence[Caution] = ()

    @cached_property
    def worst_first(self) -> list[SignatureVerdict]:
        return sorted(self.signatures, key=lambda each: each.answer.rank)

    @property
    def answer(self) -> NodeAnswer:
        return self.worst_first[0].answer

    @property
    def counts(self) -> Counter[NodeAnswer]:
        """Of nodes, the worst first."""
        counts: Counter[NodeAnswer] = Counter()
        for each in self.worst_first:
            counts[each.answer] += len(each.signature.names)
        return counts

    @property
    def reason(self) -> str:
        if not self.usage.count:
            return ""
        counted = ", ".join(f"{count:,} {answer}" for answer, count in self.counts.items())
        return (
            f"{plural(self.usage.count, 'node')} of {plural(len(self.signatures), 'signature')}: {counted}."
        )
