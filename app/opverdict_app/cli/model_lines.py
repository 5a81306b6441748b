"""A model check in the terminal."""

from collections.abc import Iterator

from opverdict.core.text import plural
from opverdict_app.cli.terminal import announce, bold, coloured, one_line, table
from opverdict_app.models.rules.check import BackendVerdict, ModelCheck
from opverdict_app.models.rules.inventory import Usage
from opverdict_app.models.rules.verdict import NodeAnswer
from opverdict_app.runs.local import Watcher

_CASES_SHOWN = 2  # for each verdict other than a pass


class Announcer(Watcher):
    def announce(self, message: str) -> None:
        announce(message)

    def run_started(self, backend: str, suite: str, total: int) -> None:
        announce(f"Running {plural(total, 'case')} of {suite} on {backend}")


def model_lines(name: str, check: ModelCheck) -> Iterator[str]:
    inventory = check.inventory
    opset = f"opset {inventory.opset}, " if inventory.opset else ""
    yield bold(f"{name}: {plural(inventory.count, 'node')}, {opset}IR version {inventory.ir_version}")
    if inventory.fault:
        yield one_line(f"Not valid ONNX: {inventory.fault}")
    yield ""
    yield from table(
        ["operator", "version", "dtype", "nodes", *(backend.backend for backend in check.backends)],
        (
            [usage.operator, usage.version or "-", usage.dtypes[0], usage.count]
            + [each.nodes[at].answer + ("*" if each.nodes[at].cautions else "") for each in check.backends]
            for at, usage in enumerate(inventory.usages)
        ),
    )
    for backend in check.backends:
        yield from ("", *_backend_lines(backend))
    if (changes := check.changes) is not None:
        base, head = (backend.backend for backend in check.backends)
        yield from (
            "",
            bold(f"From {base} to {head}:" + ("" if changes else " nothing changes for this model")),
        )
        for change in changes:
            cases = f" ({plural(len(change.cases), 'case')} with another outcome)" if change.cases else ""
            verdicts = f"{change.base.answer} -> {change.head.answer}{cases}"
            yield one_line(f"{change.kind}: {_label(change.head.usage)}: {verdicts}", 2)


def _label(usage: Usage) -> str:
    return f"{usage.operator}{f'-{usage.version}' if usage.version else ''} {usage.dtypes[0]}"


def _backend_lines(backend: BackendVerdict) -> Iterator[str]:
    counts = ", ".join(coloured(answer, f"{count} {answer}") for answer, count in backend.counts)
    yield f"{bold(backend.backend)}: {counts}"
    yield from (one_line(f"warning: {warning}", 2) for warning in backend.warnings)
    for node in sorted(backend.nodes, key=lambda node: node.answer.rank):
        if node.answer is not NodeAnswer.PASS:
            yield one_line(f"{node.answer}: {_label(node.usage)}. {node.reason}", 2)
            for each in [each for each in node.evidence if each.is_deciding][:_CASES_SHOWN]:
                yield one_line(f"{each.case.name} (run {each.run_id}): {each.result.message}", 4)
        yield from (one_line(f"* {_label(node.usage)}: {caution}", 2) for caution in node.cautions)
