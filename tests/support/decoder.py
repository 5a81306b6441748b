"""A small 4-bit decoder, laid out as onnxruntime-genai's model builder writes one.

As there, a Constant is wrongly declared a scalar, and the cache leaves the size of its heads open.
"""

import numpy as np
import onnx
import onnx.parser

VOCABULARY, WIDTH = 200, 64
_GRAPH = """<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
g (int64[batch, length] input_ids, int64[batch, total] attention_mask, int64[batch, length] position_ids,
   float[batch, 2, past, cache_dim] past_key, float[batch, 2, past, cache_dim] past_value)
=> (float[batch, length, 200] logits,
    float[batch, 2, total, cache_dim] present_key, float[batch, 2, total, cache_dim] present_value)
<int64[1] ones = {1}, int64 one = {1}, int64 rows> {
    count = ReduceSum<keepdims = 0>(attention_mask, ones)
    less = Sub(count, ones)
    last = Cast<to = 6>(less)
    sizes = Shape(attention_mask)
    size = Gather(sizes, one)
    total = Cast<to = 6>(size)
    rows = Constant<value = int64[2] {200, 32}>()
    table = Reshape(head, rows)
    x = com.microsoft.GatherBlockQuantized<bits = 4, block_size = 32>(table, input_ids, head_scales)
    normal = SimplifiedLayerNormalization<epsilon = 1e-5>(x, gain)
    q = com.microsoft.MatMulNBits<N = 64, PRODUCT>(normal, to_q, to_q_scales)
    k = com.microsoft.MatMulNBits<N = 32, PRODUCT>(normal, to_k, to_k_scales)
    v = com.microsoft.MatMulNBits<N = 32, PRODUCT>(normal, to_v, to_v_scales)
    turned_q = com.microsoft.RotaryEmbedding(q, position_ids, cos, sin)
    turned_k = com.microsoft.RotaryEmbedding(k, position_ids, cos, sin)
    a, present_key, present_value = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
        turned_q, turned_k, v, past_key, past_value, last, total)
    y = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 1e-5>(a, x, gain)
    logits = com.microsoft.MatMulNBits<N = 200, PRODUCT>(y, head, head_scales)
}"""


def decoder(level=4):
    random = np.random.default_rng(0)
    settings = f"K = {WIDTH}, bits = 4, block_size = 32, accuracy_level = {level}"
    model = onnx.parser.parse_model(_GRAPH.replace("PRODUCT", settings))
    angles = np.arange(256)[:, None] * 100.0 ** (-np.arange(8) / 8)
    floats = {"gain": random.uniform(0.5, 1.5, WIDTH), "cos": np.cos(angles), "sin": np.sin(angles)}
    weights = {name: np.float32(each) for name, each in floats.items()}
    for name, features in {"to_q": WIDTH, "to_k": 32, "to_v": 32, "head": VOCABULARY}.items():
        weights[name] = random.integers(0, 256, (features, 2, 16), np.uint8)
        weights[f"{name}_scales"] = np.float32(random.uniform(0.02, 0.04, (features, 2)))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    return model
