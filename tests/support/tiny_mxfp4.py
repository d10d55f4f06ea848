"""gpt-oss's experts in MXFP4, as OpenAI publishes them."""

import math

import numpy as np
from support import tiny_models as tiny

E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def with_mxfp4_experts(case):
    """Returns the case and its tensors as published, and the tensors with the same experts as floats."""
    published, decoded = tiny.weights(case), tiny.weights(case)
    for name in [name for name in published if name.endswith("_proj")]:
        experts, inputs, outputs = published.pop(name).shape
        shape = (experts, outputs, inputs // 32)
        codes = tiny.seeded_bytes(name, 16 * math.prod(shape)).reshape(*shape, 16)
        scales = tiny.seeded_bytes(f"{name} scales", math.prod(shape)).reshape(shape) % 3 + 121
        published |= {f"{name}_blocks": codes, f"{name}_scales": scales}
        values = E2M1[np.stack([codes & 15, codes >> 4], axis=-1)].reshape(*shape, 32)
        values = np.ldexp(values, scales.astype(np.int32)[..., None] - 127)
        decoded[name] = values.reshape(experts, outputs, inputs).swapaxes(1, 2).copy()
    return case.changed(quantization_config={"quant_method": "mxfp4"}), published, decoded
