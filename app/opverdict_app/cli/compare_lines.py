"""What `opverdict compare` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from opverdict.core.text import plural
from opverdict_app.cli.terminal import bold, coloured, one_line, some_of, table
from opverdict_app.models.comparing.store import StoredComparison
from opverdict_app.models.rules import comparison_words as words
from opverdict_app.models.rules.comparison import ComparedNode, Comparison

_OUTPUTS_SHOWN = 20
_OPERATORS_SHOWN = 6


def comparison_lines(comparison: StoredComparison, url: str) -> Iterator[str]:
    verdict = coloured("pass" if comparison.approved else "wrong", words.verdict_of(comparison))
    yield f"{bold(one_line(comparison.model))}: {verdict}. {comparison.reason}"
    inputs = ", ".join(f"{name} {form}" for name, form in comparison.inputs.items())
    yield one_line(f"Inputs, {comparison.inputs_origin}: {inputs or 'none'}", 2)
    if comparison.unused_data:
        yield one_line(comparison.unused_data, 4)
    for name, side in comparison.sides.items():
        yield one_line(f"{name.capitalize()}, {side.backend} (run {side.run}): {side.standing}", 2)
        yield from (one_line(line, 4) for line in (side.reason, *side.message.splitlines()[:3]) if line)
    for part in (_output_lines, _graph_lines, _time_lines):
        if lines := [f"  {line}" for line in part(comparison)]:
            yield from ("", *lines)
    yield one_line(f"On the dashboard: {url.rstrip('/')}/comparisons/{comparison.id}", 2)


def _output_lines(comparison: Comparison) -> Iterator[str]:
    outputs = sorted(comparison.outputs, key=lambda each: each.agrees)
    rows = [(each.name, "yes" if each.agrees else "no", *words.output_cells(each)) for each in outputs]
    if rows:
        yield from table(("output", "agree", *words.OUTPUT_COLUMNS), rows[:_OUTPUTS_SHOWN])
    if len(rows) > _OUTPUTS_SHOWN:
        yield f"and {len(rows) - _OUTPUTS_SHOWN:,} more; --json has them all"


def _graph_lines(comparison: Comparison) -> Iterator[str]:
    found = words.parting_in_words(comparison)
    if parting := comparison.parting:
        yield one_line(f"{words.parting_lead(parting)} {_node(parting)}")
        yield from (one_line(line, 2) for line in (parting.failure, found) if line)
    else:
        yield found
    if fallen := comparison.new_fallbacks:
        counts = Counter(node.operator for node in fallen).most_common()
        operators = some_of([f"{count:,} {operator}" for operator, count in counts], _OPERATORS_SHOWN)
        yield one_line(f"Newly falling back: {operators}. The first is {_node(fallen[0])}")


def _time_lines(comparison: Comparison) -> Iterator[str]:
    if comparison.base.times or comparison.head.times:
        rows = [(name, *words.time_cells(side)) for name, side in comparison.sides.items()]
        yield from table(("side", *words.TIME_COLUMNS), rows)
    if comparison.speed:
        yield words.speed_in_words(comparison.speed)


def _node(node: ComparedNode) -> str:
    return f"node {node.position}, {node.operator} {node.name!r}"


def summary_lines(comparisons: Sequence[Comparison], errors: Mapping[str, str]) -> Iterator[str]:
    rows = [(each.model, words.verdict_of(each), words.ratio_in_words(each.speed)) for each in comparisons]
    rows += [(model, "not compared", words.NOTHING) for model in errors]
    yield from table(("model", "verdict", "head's time"), rows)
    yield f"{sum(each.approved for each in comparisons):,} of {plural(len(rows), 'model')} approved"
