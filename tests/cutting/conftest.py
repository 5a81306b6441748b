import numpy as np
import pytest

from support.whole_models import Judged


@pytest.fixture
def judge(tmp_path):
    return lambda model, x: Judged(tmp_path / "model.onnx", model, {"x": np.float32(x)})
