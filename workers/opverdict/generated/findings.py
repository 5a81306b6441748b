"""Prints docs/findings.md."""

import re
import sys
from collections.abc import Iterator, Sequence

from opverdict.generated.reviews import Review, load_reviews

_INTRODUCTION = """\
# Findings

<!-- Written by `make findings` from workers/opverdict/generated/reviews/. -->

Wrong answers and crashes that the [generated suite](suites.md#the-generated-suite) finds in the runtimes that
`constraints.txt` pins. Each was checked against the operator's spec. The reviews are model-labelled: no
person has confirmed them. To see one:

```sh
opverdict run generated -e cpu -n ReduceSum/13/int64/extremes
```"""
_SECTIONS = {
    "cpu": "## onnxruntime on the CPU",
    "reference": "## ONNX's reference evaluator\n\n"
    "Not a full list: its failures are reviewed only where no other runtime gives the expected answer.",
}


def findings_page(reviews: Sequence[Review]) -> str:
    backends = dict.fromkeys([*_SECTIONS, *sorted(name for review in reviews for name in review.backends)])
    sections = ["\n".join(_section(backend, reviews)) for backend in backends]
    return "\n\n".join([_INTRODUCTION, *sections]) + "\n"


def _section(backend: str, reviews: Sequence[Review]) -> Iterator[str]:
    yield from (_SECTIONS.get(backend, f"## {backend}"), "", "| Case | Finding |", "|---|---|")
    for review in sorted(reviews, key=lambda review: review.example):
        if backend in review.backends:
            finding = re.sub(r"[|*]|<(?=\w)", r"\\\g<0>", " ".join(review.finding.split()))
            yield f"| `{review.example}` | {finding} |"


if __name__ == "__main__":
    sys.stdout.buffer.write(findings_page(load_reviews()).encode())
