"""Puts a generated suite's expected values to independent implementations."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from opverdict.backends.definition import Backend
from opverdict.backends.environments import Environments
from opverdict.core.case import CaseInfo
from opverdict.core.result import ANSWERED, Outcome, Result, as_delivered
from opverdict.generated.reviews import Review
from opverdict.runner.pool import Pool
from opverdict.suites.pack import Pack
from opverdict_app.runs.rules.run import Verdict

_CASES_PER_SLOT = 1000  # fewer are not worth starting another process for
_ACCUSING = (Outcome.WRONG, Outcome.CRASH)

Answers = dict[str, dict[int, Result]]  # by witness, then by position


@dataclass
class Corroboration:
    agreed: int = 0
    disputed: int = 0  # among all the others, since their readings are put to the witnesses too
    unwitnessed: list[CaseInfo] = field(default_factory=list)  # no implementation gave an answer
    overruled: int = 0  # every answer differs, and a review says why the expected value stands
    contradicted: list[Verdict] = field(default_factory=list)  # likewise, without a review
    unreviewed: dict[str, list[Verdict]] = field(
        default_factory=dict
    )  # by backend: where another agreed, or no reading allows it


def invalid_models(pack: Pack) -> Iterator[tuple[str, str]]:
    from opverdict.generated.validity import fault_of

    for info, case in zip(pack.infos, pack.read(range(len(pack.infos))), strict=True):
        assert isinstance(case.model, bytes | bytearray | memoryview)
        if fault := fault_of(bytes(case.model)):
            yield info.name, fault


def answers_of(witnesses: Sequence[Backend], pack: Pack, home: Path, *, asks_all: bool) -> Answers:
    """One witness that agrees settles a case, so the later ones need not see it."""
    answers: Answers = {}
    for backend in witnesses:
        positions = [
            at for at, info in enumerate(pack.infos) if asks_all or not _agrees(_said(answers, at, info))
        ]
        most = len(positions) // _CASES_PER_SLOT + 1
        with closing(Pool(backend, Environments(home), most=most)) as pool:
            answers[backend.name] = pool.run_cases(pack, positions)
    return answers


def _said(answers: Answers, position: int, info: CaseInfo) -> dict[str, Result]:
    """A backend is no witness for the values that it supplied itself."""
    return {
        name: as_delivered(results[position])
        for name, results in answers.items()
        if position in results and name != info.origin
    }


def _agrees(said: Mapping[str, Result]) -> bool:
    return any(result.outcome in ANSWERED for result in said.values())


def corroborate(infos: Sequence[CaseInfo], answers: Answers, reviews: Sequence[Review]) -> Corroboration:
    found = Corroboration()
    for position, info in enumerate(infos):
        said = _said(answers, position, info)
        accusers = [name for name, result in said.items() if result.outcome in _ACCUSING]
        unexplained = [name for name in accusers if not any(r.covers(name, info.name) for r in reviews)]
        found.disputed += bool(info.disputed)
        if _agrees(said):
            found.agreed += 1
            for name in unexplained:
                found.unreviewed.setdefault(name, []).append(Verdict(info, said[name]))
        elif unexplained:
            name = unexplained[0]
            found.contradicted.append(
                Verdict(info, said[name]._replace(message=f"{name}: {said[name].message}"))
            )
        elif accusers:
            found.overruled += 1
        else:
            found.unwitnessed.append(info)
    return found
