"""Grades made-up answers to a whole model."""

import numpy as np
import onnx

from opverdict.core.values import from_numpy, to_numpy
from opverdict.cutting.build import Cut
from opverdict.cutting.source import Source
from opverdict.generated.families import load_families
from opverdict.runner.grading import Grader
from support.text_models import parse

# It gives its input back, but by arithmetic that may round.
ROUNDED = "third = Constant<value = float {3}>()\n less = Div(x, third)\n a = Mul(less, third)\n"


class Judged:
    def __init__(self, path, model, inputs):
        load_families()
        onnx.save(parse(model) if isinstance(model, str) else model, path)
        cut = Cut(Source(path), {name: from_numpy(value) for name, value in inputs.items()})
        *self.nodes, (self.info, self.case) = cut.cases()
        self.manifest = cut.manifest
        self.expected = to_numpy(list(self.case.data_sets[0].outputs.values()))

    def outcome(self, *outputs):
        typed = [np.asarray(each, like.dtype) for each, like in zip(outputs, self.expected, strict=True)]
        assert not self.manifest.is_open
        return Grader(self.case, bool(self.info.disputed)).grade(0, from_numpy(typed)).outcome.value
