"""A model check in the terminal."""

from collections.abc import Iterator, Sequence

from opverdict.core.text import plural
from opverdict_app.cli.terminal import announce, bold, coloured, one_line, some_of, table
from opverdict_app.models.rules.check import BackendVerdict, ModelCheck
from opverdict_app.models.rules.inventory import Usage
from opverdict_app.models.rules.verdict import NodeAnswer, NodeVerdict
from opverdict_app.runs.local import Watcher

_SHOWN = 3  # signatures, or cautions, of one kind of node; and names of one signature
_SCOPE = "The nodes were tested alone, with made-up values. Only --run sees fusions and the real weights."


class Announcer(Watcher):
    def announce(self, message: str) -> None:
        announce(message)

    def run_started(self, backend: str, suite: str, total: int) -> None:
        announce(f"Running {plural(total, 'case')} on {backend}")


def model_lines(name: str, check: ModelCheck) -> Iterator[str]:
    inventory = check.inventory
    opset = f"opset {inventory.opset}, " if inventory.opset else ""
    sizes = f"{plural(inventory.count, 'node')} of {plural(len(inventory.signatures), 'signature')}"
    yield bold(f"{name}: {sizes}, {opset}IR version {inventory.ir_version}")
    if inventory.inputs:
        yield one_line(f"Inputs: {', '.join(f'{name} {form}' for name, form in inventory.inputs.items())}")
    yield ""
    yield from table(
        ["operator", "version", "dtype", "nodes", *(backend.backend for backend in check.backends)],
        (
            [usage.operator, usage.version or "-", usage.dtype or "-", usage.count or "all"]
            + [each.nodes[at].answer + ("*" if each.nodes[at].cautions else "") for each in check.backends]
            for at, usage in enumerate(inventory.rows)
        ),
    )
    for backend in check.backends:
        yield from ("", *_backend_lines(backend))
    if check.changes is not None:
        yield from ("", *_change_lines(check))
    yield ""
    if inventory.graph_caveat:
        yield inventory.graph_caveat
    yield _SCOPE


def _label(usage: Usage, names: Sequence[str] = ()) -> str:
    kind = " ".join([f"{usage.operator}{f'-{usage.version}' if usage.version else ''}", *usage.dtypes[:1]])
    return f"{kind}, {_nodes(names)}" if names else kind


def _nodes(names: Sequence[str]) -> str:
    return f"{'nodes' if names[1:] else 'node'} {some_of(list(map(repr, names)), _SHOWN)}"


def _backend_lines(backend: BackendVerdict) -> Iterator[str]:
    counts = ", ".join(coloured(answer, f"{count:,} {answer}") for answer, count in backend.counts)
    is_unusable = backend.answer.rank < backend.counts[0][0].rank and not backend.answer.is_right
    yield f"{bold(backend.backend)}: {counts}" + (
        f", but the whole graph: {coloured(backend.answer)}" * is_unusable
    )
    if backend.reused:
        count = plural(backend.reused, "result")
        yield one_line(f"{count} from earlier runs; --again runs every case", 2)
    yield from (one_line(f"warning: {warning}", 2) for warning in backend.warnings)
    for node in sorted(backend.nodes, key=lambda node: node.answer.rank):
        yield from _signature_lines(node)
    for node in backend.nodes:
        yield from (one_line(f"* {_label(node.usage)}: {each.text}", 2) for each in node.cautions[:_SHOWN])
        if rest := len(node.cautions[_SHOWN:]):
            yield one_line(f"* {_label(node.usage)}: {plural(rest, 'more caution')}, which --json lists", 2)


def _signature_lines(node: NodeVerdict) -> Iterator[str]:
    listed = [each for each in node.worst_first if each.answer is not NodeAnswer.PASS]
    for each in listed[:_SHOWN]:
        yield one_line(f"{each.answer}: {_label(node.usage, each.signature.names)}", 2)
        case = each.measured and f"Case {each.measured.case.name} of run {each.measured.run_id}"
        yield from (one_line(text, 4) for text in (each.signature.description, each.reason, case) if text)
    if rest := [name for each in listed[_SHOWN:] for name in each.signature.names]:
        answers = " or ".join(dict.fromkeys(each.answer for each in listed[_SHOWN:]))
        yield one_line(f"{answers}: {_label(node.usage)}, also {_nodes(rest)}", 2)


def _change_lines(check: ModelCheck) -> Iterator[str]:
    base, head = (backend.backend for backend in check.backends)
    is_known = not any(backend.missing for backend in check.backends)
    same = " nothing changes for this model" if is_known else " nothing changes where both have results"
    yield bold(f"From {base} to {head}:" + ("" if check.changes else same))
    for change in check.changes or ():
        steps = ", ".join(dict.fromkeys(f"{old.answer} -> {new.answer}" for old, new in change.pairs))
        yield one_line(f"{change.kind}: {_label(change.head.usage, change.names)}: {steps}", 2)
