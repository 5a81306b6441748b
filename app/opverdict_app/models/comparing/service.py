"""Compares one model on a base and a head, on this host."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opverdict.backends.environments import Environments
from opverdict.core.case import Case, CaseInfo
from opverdict.core.errors import OpverdictError
from opverdict.core.ratios import FEWEST_ROUNDS
from opverdict.core.result import ANSWERED, Outcome, Result
from opverdict.core.text import printable
from opverdict.cutting.manifest import WHOLE, CutManifest, CutRequest
from opverdict.cutting.parting import Found
from opverdict.runner.host_locks import exclusive_use, shared_use
from opverdict.runner.interleaved import compare_one
from opverdict.runner.pool import Pool
from opverdict.runner.prefix_process import PrefixProcess
from opverdict.runner.slot import Slot
from opverdict.runner.timing import Sample, summarise, take_sample
from opverdict.suites.pack_cache import OnProgress
from opverdict_app.models.comparing.along_graph import Survey
from opverdict_app.models.comparing.answers import Answer, answer_of, compare_outputs, has_answer
from opverdict_app.models.comparing.exact import ExactValues
from opverdict_app.models.node_runs import FELL_BACK, ModelRun, Standing, cut_model
from opverdict_app.models.rules.comparison import (
    SIDES,
    ComparedNode,
    ComparedSide,
    ComparedSpeed,
    ComparedTimes,
    Comparison,
    GraphPoint,
    Parting,
    allowed_share,
    decide,
)
from opverdict_app.runs.local import LocalRunner
from opverdict_app.runs.planning import RunPlan
from opverdict_app.runs.reports import load_report

_TIMING_SECONDS = 10  # after which an undecided ratio gets no more rounds, unless a limit depends on it
_ANY_ANSWER = CaseInfo(WHOLE, (), None, ())


@dataclass(frozen=True)
class Comparer:
    runner: LocalRunner
    slots: Sequence[Slot]  # the base's and the head's
    prefixes: PrefixProcess
    max_slowdown: float | None = None

    def compare(self, request: CutRequest, on_progress: OnProgress | None = None) -> Comparison:
        """Raises OpverdictError for an invalid model or a broken backend."""
        try:
            return self._compare(request, *cut_model(self.runner.home, request, on_progress))
        finally:
            for slot in self.slots:
                slot.close()

    def _compare(self, request: CutRequest, work: RunPlan, record: CutManifest) -> Comparison:
        runs, exact = self._run_cases(work, record), ExactValues(work.pack, record)
        model = self.prefixes.open(Path(request.model), exact.whole)
        precisions = {slot.backend.precision for slot in self.slots}
        share = allowed_share(record.share, precisions)
        threshold = allowed_share(share, {"quantised"}) if model.is_quantised else share

        self.runner.watcher.announce("Comparing values along the graph")
        with shared_use(self.runner.home, self.slots[1].backend):
            answers = [answer_of(slot, model.whole) for slot in self.slots]
            survey = Survey(self.slots, self.prefixes, model, answers, threshold, exact)
            found = survey.find_parting()
        one, other = (each.values for each in answers)
        outputs = []
        if one and other:
            outputs = compare_outputs(model.whole.output_names, one, other, exact.outputs, share)

        self.runner.watcher.announce("Timing")
        results, samples, speed = self._time(model.whole, answers)
        base, head = map(_side, runs, results, samples)
        parting = found and _parting(found, survey.points[found.stop.position], runs)
        approved, reason = decide(base, head, outputs, speed, self.max_slowdown, parting)
        return Comparison(
            model=printable(request.model),
            approved=approved,
            reason=reason,
            inputs={printable(name): form for name, form in record.inputs.items()},
            inputs_origin=record.inputs_origin and printable(record.inputs_origin),
            unused_data=record.unused_data and printable(record.unused_data),
            base=base,
            head=head,
            no_oracle=exact.doubt and printable(exact.doubt),
            outputs=outputs,
            nodes=model.size,
            threshold=threshold,
            points=[point for _, point in sorted(survey.points.items())],
            parting=parting,
            new_fallbacks=_new_fallbacks(*runs),
            speed=speed,
            max_slowdown=self.max_slowdown,
        )

    def _run_cases(self, work: RunPlan, record: CutManifest) -> list[ModelRun]:
        runs = []
        for slot in self.slots:
            pool = Pool(slot.backend, Environments(self.runner.home), most=len(work.positions))
            [run_id] = self.runner.run([pool], [work])
            with self.runner.database.read() as connection:
                report = load_report(connection, run_id)
            if not report.is_finished:
                raise OpverdictError(f"{slot.backend.name} is {report.run.state}: {report.run.reason}")
            runs.append(ModelRun.of(report, record))
        return runs

    def _time(
        self, case: Case, answers: Sequence[Answer]
    ) -> tuple[list[Result], list[list[Sample]], ComparedSpeed | None]:
        """Whatever the answers are. The results are each side's last, so a failure while timing shows."""
        base, head = self.slots
        results = [each.result for each in answers]
        samples: list[list[Sample]] = [[], []]
        with exclusive_use(self.runner.home, head.backend, other=base.backend):
            if all(map(has_answer, results)):
                seconds = _TIMING_SECONDS if self.max_slowdown is None else float("inf")
                timed = compare_one(base, head, _ANY_ANSWER, case, has_answer, seconds)
                return timed.results, timed.samples, timed.ratio and ComparedSpeed(**timed.ratio._asdict())
            for side, slot in enumerate(self.slots):
                while has_answer(results[side]) and len(samples[side]) < FEWEST_ROUNDS:
                    slot.close()
                    taken = take_sample(slot, case, _ANY_ANSWER, has_answer)
                    if isinstance(taken, Sample):
                        samples[side].append(taken)
                    else:
                        results[side] = taken
        return results, samples, None


def _side(run: ModelRun, latest: Result, samples: Sequence[Sample]) -> ComparedSide:
    """A side that was right in its run is still faulty if it has failed since."""
    result = run.whole.result if run.whole and has_answer(latest) else latest
    standing, reason = run.standing, run.reason
    if standing is Standing.RIGHT and not has_answer(latest):
        standing, reason = (
            Standing.FAULTY,
            f"the whole model passed, but a later attempt gave {latest.outcome}",
        )
    return ComparedSide(
        backend=run.run.backend,
        run=run.run.id,
        environment=run.run.environment,
        standing=standing.value,
        reason=reason and printable(reason),
        outcome=result.outcome,
        message=result.message,
        times=ComparedTimes(**summarise(samples)._asdict()) if samples else None,
    )


def _parting(found: Found, point: GraphPoint, runs: Sequence[ModelRun]) -> Parting:
    alone = [run.verdicts[point.case].result.outcome for run in runs if point.case in run.verdicts]
    return Parting(
        **vars(point),
        is_first=found.is_first,
        fails_alone=[side for side, outcome in zip(SIDES, alone, strict=False) if outcome not in ANSWERED],
        passes_alone=bool(alone) and ANSWERED - {Outcome.ACCEPTABLE} >= set(alone),
    )


def _new_fallbacks(base: ModelRun, head: ModelRun) -> list[ComparedNode]:
    before = {node.position for node, _ in base.having(FELL_BACK)}
    return [
        ComparedNode(
            position=node.position,
            name=printable(node.name),
            operator=printable(node.operator),
            case=node.case,
        )
        for node, _ in head.having(FELL_BACK)
        if node.position not in before
    ]
