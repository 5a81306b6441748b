"""Holds the smallest failing draft so far. The passes offer it smaller ones."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from opverdict.reducing.draft import Draft
from opverdict.reducing.trials import Finding, Trials


class Search:
    """`best` shows the failure at all times, so a search that is called off has lost nothing.

    Raises what `Trials.begin` does.
    """

    def __init__(
        self, trials: Trials, draft: Draft, on_better: Callable[[Finding], None] = lambda _: None
    ) -> None:
        self._trials, self._on_better = trials, on_better
        self.best = trials.begin(draft)
        on_better(self.best)

    @property
    def draft(self) -> Draft:
        return self.best.draft

    def offer(self, draft: Draft | None) -> bool:
        """Whether it has become the best."""
        finding = draft and self._trials.judge(draft, self.best)
        if finding:
            self.best = finding
            self._on_better(finding)
        return bool(finding)

    def offer_any(self, drafts: Iterable[Draft | None]) -> bool:
        """Up to the first that is taken."""
        return any(map(self.offer, drafts))

    def disown(self, draft: Draft) -> None:
        """For the same model, some of whose values have turned out to be those that would be made up."""
        self.best = replace(self.best, draft=draft)
        self._on_better(self.best)

    def run(self, passes: Sequence[Callable[["Search"], None]]) -> Finding:
        """Until a round of all the passes changes nothing."""
        before = None
        while before is not self.best:
            before = self.best
            for each in passes:
                each(self)
        return self.best
