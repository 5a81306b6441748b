"""Prints docs/findings.md."""

import re
import shlex
import sys
from collections.abc import Iterator, Sequence

from opverdict.generated.reviews import Review, load_reviews

_INTRODUCTION = """\
# Findings

<!-- Written by `make findings` from workers/opverdict/generated/reviews/. -->

These are faults that the built-in suites find in runtimes, one for each cause. The versions are those that
`constraints.txt` pins, unless a heading names one. Each fault was checked against the operator's spec or
docs. The reviews are model-labelled: no person has confirmed them.

Each comes with a command that repeats it. [`opverdict reproduce`](debugging.md#writing-a-reproducer) then
turns the run into a bug report. "No public report found" means that a search of a stored copy of the
runtime's issues found none, so look again before you file one."""
_ONE_SEARCH = "Not a full list: these are the causes from one ten-minute search with `opverdict fuzz`."
_RUNTIMES = {
    "cpu": "## onnxruntime on the CPU",
    "reference": "## ONNX's reference evaluator\n\n"
    "Not a full list: its failures are reviewed only where no other runtime gives the expected answer.",
    "tract": f"## tract 0.23.9\n\n{_ONE_SEARCH}",
    "openvino-native": f"## OpenVINO 2026.5.1 on the CPU\n\n{_ONE_SEARCH}",
}
_SUITES = {
    "graphs": "In random graphs",
    "contrib": "In onnxruntime's own operators",
    "ml": "In the operators of `ai.onnx.ml`",
    "generated": "In ONNX's operators, and short chains of them",
}


def findings_page(reviews: Sequence[Review]) -> str:
    backends = dict.fromkeys([*_RUNTIMES, *sorted(name for review in reviews for name in review.backends)])
    return (
        "\n\n".join([_INTRODUCTION, *(part for each in backends for part in _section(each, reviews))]) + "\n"
    )


def _section(backend: str, reviews: Sequence[Review]) -> Iterator[str]:
    yield _RUNTIMES.get(backend, f"## {backend}")
    for suite, title in _SUITES.items():
        if own := [each for each in reviews if backend in each.backends and each.suite == suite]:
            yield f"### {title}"
            yield "\n".join(_entry(backend, each) for each in sorted(own, key=lambda each: each.example))


def _entry(backend: str, review: Review) -> str:
    finding = re.sub(r"\*|<(?=\w)", r"\\\g<0>", " ".join(review.finding.split()))
    report = f"[Public report]({review.report})." if review.report else "No public report found."
    seed = re.fullmatch(r"graphs/.*/([1-9]\d*)-\d+", review.example)
    suite = f"graphs@{seed[1]}" if seed else review.suite
    command = shlex.join(["opverdict", "run", suite, "-e", backend, "-n", review.example])
    topic = review.example.partition("/")[0]
    operator = "" if topic in ("chains", "graphs") else f"**{topic.rpartition('.')[2]}.** "
    return f"- {operator}{finding} {report}\\\n  `{command}`"


if __name__ == "__main__":
    sys.stdout.buffer.write(findings_page(load_reviews()).encode())
