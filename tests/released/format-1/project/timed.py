import numpy as np

from opverdict.cases import node_case

x = np.float32([0])

node_case("sin", "Sin", [x], [x])
node_case("tan", "Tan", [x], [x])
