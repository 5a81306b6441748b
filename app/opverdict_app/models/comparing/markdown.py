"""Comparisons as Markdown, for a pull request or a CI job's summary."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from opverdict.core.text import plural
from opverdict_app.base.markdown import code
from opverdict_app.models.rules import comparison_words as words
from opverdict_app.models.rules.comparison import ComparedNode, Comparison

_MOST_OUTPUTS = 20
_MOST_NODES = 10


def as_markdown(base: str, head: str, comparisons: Sequence[Comparison], errors: Mapping[str, str]) -> str:
    approved, total = sum(each.approved for each in comparisons), len(comparisons) + len(errors)
    blocks = [f"## From {code(base)} to {code(head)}: {approved:,} of {plural(total, 'model')} approved"]
    if total > 1:
        rows = [
            [_cell(each.model), words.verdict_of(each), words.ratio_in_words(each.speed)]
            for each in comparisons
        ]
        rows += [[_cell(model), "not compared", words.NOTHING] for model in errors]
        blocks.append(_table(("model", "verdict", "head's time"), rows))
    for model, message in errors.items():
        blocks += f"### {code(model)}: not compared", code(message, 500)
    for comparison in sorted(comparisons, key=lambda each: each.approved):
        blocks += _blocks(comparison)
    return "\n\n".join(blocks) + "\n"


def _blocks(comparison: Comparison) -> Iterator[str]:
    yield f"### {code(comparison.model)}: {words.verdict_of(comparison)}"
    yield comparison.reason
    yield "\n".join(
        f"- The {name}, {code(side.backend)}: {side.standing} {code(side.reason or '', 500)}".rstrip()
        for name, side in comparison.sides.items()
    )
    if comparison.inputs_origin:
        yield f"Inputs: {code(comparison.inputs_origin)} {code(comparison.unused_data or '', 500)}".rstrip()
    if outputs := sorted(comparison.outputs, key=lambda each: each.agrees):
        rows = [[_cell(each.name), *map(_figure, words.output_cells(each))] for each in outputs]
        yield _table(("output", *words.OUTPUT_COLUMNS), rows[:_MOST_OUTPUTS])
        if len(outputs) > _MOST_OUTPUTS:
            yield f"And {plural(len(outputs) - _MOST_OUTPUTS, 'more output')}."
    found = words.parting_in_words(comparison)
    if parting := comparison.parting:
        said = f"{words.parting_lead(parting)} {_node(parting)}.", code(parting.failure or "", 500), found
        found = " ".join(filter(None, said))
    yield found
    if fallen := comparison.new_fallbacks:
        more = f" and {len(fallen) - _MOST_NODES:,} more" if len(fallen) > _MOST_NODES else ""
        yield f"Newly falling back: {'; '.join(map(_node, fallen[:_MOST_NODES]))}{more}."
    yield _table(
        ("side", *words.TIME_COLUMNS),
        [[name, *words.time_cells(side)] for name, side in comparison.sides.items()],
    )
    if comparison.speed:
        yield words.speed_in_words(comparison.speed)


def _node(node: ComparedNode) -> str:
    return f"node {node.position}, {code(node.operator)} {code(node.name)}"


def _cell(text: str) -> str:
    return code(text).replace("|", "\\|")


def _figure(text: str) -> str:
    return text.replace("[", "\\[")  # of a shape


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
