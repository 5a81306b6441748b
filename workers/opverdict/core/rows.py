"""A case has one tolerance, which is that of its largest row. A smaller row may get only a share of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from opverdict.core.case import Case, Readings, Tolerance
from opverdict.core.readings import with_expected
from opverdict.core.values import Tensor, Value


def smaller_rows(case: Case, data_set: int, actual: Sequence[Value]) -> Iterator[tuple[Case, list[Value]]]:
    """For each share below 1, a case of one data set and its answer, in which only those rows can differ."""
    data = case.data_sets[data_set]
    if not data.readings or len(actual) != len(case.output_names):
        return
    names = list(data.outputs)
    for at, shares in data.readings.row_shares.items():
        wanted, each = data.outputs[names[at]], shares.numpy()
        assert isinstance(wanted, Tensor)
        for share in sorted(set(each[each < 1].tolist())):
            others = (each != share).repeat(wanted.shape[-1], axis=-1)
            narrowed = replace(
                case,
                data_sets=(replace(data, readings=_without(data.readings, at, wanted, others)),),
                tolerance=_scaled(case.tolerance, share),
                rounding=case.rounding and _scaled(case.rounding, share),
            )
            answer = list(actual)
            place = case.output_names.index(names[at])
            answer[place] = with_expected(actual[place], wanted, others)
            yield narrowed, answer


def has_rows(case: Case) -> bool:
    return any(data.readings and data.readings.row_shares for data in case.data_sets)


def with_equal_rows(case: Case) -> Case:
    """For a tolerance that replaces the case's own."""
    data_sets = (
        replace(data, readings=data.readings and replace(data.readings, row_shares={}))
        for data in case.data_sets
    )
    return replace(case, data_sets=tuple(data_sets))


def _without(readings: Readings, at: int, wanted: Tensor, where: Any) -> Readings:
    """Every reading then agrees with the expected values there."""

    def agreeing(choice: Sequence[Value]) -> tuple[Value, ...]:
        return (*choice[:at], with_expected(choice[at], wanted, where), *choice[at + 1 :])

    return replace(
        readings,
        each=tuple(replace(one, choices=tuple(map(agreeing, one.choices))) for one in readings.each),
        formers=tuple(
            replace(one, readings=_without(one.readings, at, wanted, where)) for one in readings.formers
        ),
    )


def _scaled(tolerance: Tolerance, share: float) -> Tolerance:
    return replace(tolerance, atol=tolerance.atol * share)
