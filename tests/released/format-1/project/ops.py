import numpy as np

from opverdict.cases import node_case

x = np.float32([[-1.5, 0.25], [2.5, -3]])

for operator, kernel in {"Abs": abs, "Ceil": np.ceil, "Floor": np.floor, "Neg": np.negative}.items():
    node_case(operator.lower(), operator, [x], [kernel(x)])
node_case("sign", "Sign", [x], [np.sign(x)])
node_case("mistaken", "Abs", [x], [x])  # wrong on every runtime
node_case("round", "Round", [x], [np.trunc(x)], disputed="Nobody rounds like that")
