"""A classifier whose labels onnxruntime 1.26.0 gets wrong: it folds a Pad of zeros into MaxPool."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

CHANNELS, CLASSES = 8, 10


def pad_classifier(batch=16, seed=0):
    """30 nodes, from `image` to `label`. The nodes `pad` and `pool` see only negative values."""
    random, nodes, weights = np.random.default_rng(seed), [], []

    def weight(name, values):
        weights.append(numpy_helper.from_array(values, name))
        return name

    def normal(name, *shape, scale=0.1):
        return weight(name, (random.standard_normal(shape) * scale).astype(np.float32))

    def node(operator, name, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def conv(name, x, channels=CHANNELS):
        w = normal(f"{name}_weight", CHANNELS, channels, 3, 3, scale=(2 / 9 / channels) ** 0.5)
        return node("Conv", name, x, w, normal(f"{name}_bias", CHANNELS), pads=[1, 1, 1, 1])

    def block(name, x):
        inner = node("Relu", f"{name}_relu", conv(f"{name}_first", x))
        return node("Tanh", f"{name}_tanh", node("Add", f"{name}_skip", conv(f"{name}_second", inner), x))

    x = conv("stem", node("Sub", "centre", "image", weight("mean", np.float32(0.5))), 3)
    x = block("block2", block("block1", x))
    x = node("Sub", "shift", x, weight("offset", np.float32(1.5)))
    x = node("Pad", "pad", x, weight("pads", np.int64([0, 0, 1, 1, 0, 0, 1, 1])))
    x = node("MaxPool", "pool", x, kernel_shape=[3, 3], strides=[2, 2])
    x = node("Add", "unshift", x, "offset")
    x = node("Flatten", "flatten", block("block4", block("block3", x)))
    x = node(
        "Gemm", "dense", x, normal("dense_weight", CHANNELS * 16, CLASSES), normal("dense_bias", CLASSES)
    )
    x = node("Softmax", "softmax", x)
    nodes.append(helper.make_node("ArgMax", [x], ["label"], "choose", axis=1, keepdims=0))
    graph = helper.make_graph(
        nodes,
        "private_classifier",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [batch, 3, 8, 8])],
        [helper.make_tensor_value_info("label", TensorProto.INT64, [batch])],
        weights,
        doc_string="A private model",
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
