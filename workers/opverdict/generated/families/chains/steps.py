"""Links that several kinds of chain share."""

from collections.abc import Callable
from typing import Any

from opverdict.generated.families.chains.builder import Chain

Step = Callable[[Chain, str], str]


def step(operator: str, *operands: Any, **settings: Any) -> Step:
    return lambda c, x: c.op(operator, x, *operands, **settings)


ACTIVATIONS: dict[str, Step] = {
    "Relu": step("Relu"),
    "Clip": step("Clip", min=-1, max=2),
    "Clip_min": step("Clip", min=1),
    "Clip_max": step("Clip", max=-1),
    "LeakyRelu": step("LeakyRelu"),
    "LeakyRelu_steep": step("LeakyRelu", alpha=1.5),
    "Sigmoid": step("Sigmoid"),
    "Tanh": step("Tanh"),
    "HardSigmoid": step("HardSigmoid"),
    "HardSigmoid_set": step("HardSigmoid", alpha=0.125, beta=0.25),
    "HardSwish": step("HardSwish"),
    "Elu": step("Elu", alpha=0.5),
    "Selu": step("Selu"),
    "Softplus": step("Softplus"),
    "Softsign": step("Softsign"),
}


def conv(c: Chain, x: str, maps: int = 4, kernel: int = 2, bias: bool = True, **settings: Any) -> str:
    _, channels, *space = c.shape(x)
    weights = c.grid([maps, channels // settings.get("group", 1), *[kernel] * len(space)], -0.5, 0.5)
    return c.op("Conv", x, weights, c.grid([maps]) if bias else None, **settings)


def batch_norm(c: Chain, x: str, epsilon: float | None = None) -> str:
    size = c.shape(x)[1:2]
    c.gain *= 2
    scale, variance = c.nonzero(size), c.grid(size, 0.5, 2)
    return c.op("BatchNormalization", x, scale, c.grid(size), c.grid(size), variance, epsilon=epsilon)
