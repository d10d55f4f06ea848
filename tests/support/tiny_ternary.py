"""Tiny ternary and 1-bit models, and the same weights in each container that can hold them."""

import math
from dataclasses import replace

import gguf
import numpy as np
from support import tiny_gguf
from support import tiny_models as tiny
from support.tiny_cases import Case, family, llama
from support.tiny_gguf import Raw, Type

MULTIPLIES = {"quant_method": "bitnet", "linear_class": "autobitlinear", "quantization_mode": "offline"}
ROUNDS = MULTIPLIES | {"quantization_mode": "online"}
DIVIDES = {"quant_method": "bitnet"}

LENGTH = 48
AS_TRAINED = ("--kv", "f32")

# No multiple of 24, 32 or 128, so every kernel has a partial tile and I2_S's blocks run on across rows.
ODD = {"hidden_size": 80, "intermediate_size": 104, "num_attention_heads": 5, "num_key_value_heads": 1}
ODDER = ODD | {"hidden_size": 90, "intermediate_size": 101}
# Whole blocks of every format.
WIDE = {"hidden_size": 256, "intermediate_size": 512}


def bitnet(scheme, **settings):
    common = {"hidden_act": "relu2", "rope_theta": 5e5, "tie_word_embeddings": True, "quantization_config": scheme}
    return Case(family("bitnet", "BitNet", **common | settings), "BF16")


# As transformers is given them.
CASES = {
    "packed": bitnet(MULTIPLIES, **WIDE),
    "packed-odd": bitnet(MULTIPLIES, **ODD),
    "packed-biases": bitnet(MULTIPLIES, attention_bias=True),
    "master": bitnet(ROUNDS, **ODDER),
    "early": replace(bitnet(ROUNDS, hidden_act="silu", rope_theta=1e4, **ODD), dtype="F32"),
    "llama-packed": Case(llama(quantization_config=DIVIDES, **ODD), "BF16"),
    "llama-biases": Case(llama(quantization_config=DIVIDES, attention_bias=True, mlp_bias=True), "BF16"),
}
BONSAI = Case(family("qwen3", "Qwen3", head_dim=64, rope_theta=1e6, tie_word_embeddings=True, **WIDE))
# The block's size, and the integers that it can hold.
BONSAI_TYPES = {"q1_0": (128, [-1, 1]), "q2_0": (64, [-1, 0, 1, 2]), "q2_0_g128": (128, [-1, 0, 1])}


def is_projection(name):
    return name.endswith("_proj.weight")


def seeded_ternary(name, shape):
    """Exactly half are zeros, so that twice these values, as master weights, round to these very values.

    The scale is exact in f16 and bf16 and is its reciprocal's reciprocal in f32. It is no power of two, which would
    hide the order of roundings.
    """
    noise = tiny.seeded_bytes(name, math.prod(shape)).reshape(2, -1)
    kept = np.stack([noise[0] & 1, ~noise[0] & 1])
    scale = np.float32([1.125, 1.25, 1.5][noise[0, 0] % 3] * 2.0 ** round(math.log2(1.5 / math.sqrt(shape[1]))))
    assert np.float32(1) / (np.float32(1) / scale) == scale
    return (kept * ((noise & 2).astype(np.int8) - 1)).reshape(shape).astype(np.float32) * scale


def weights(case):
    """The values that the model computes with."""
    tensors = tiny.weights(case)
    return {name: seeded_ternary(name, t.shape) if is_projection(name) else t for name, t in tensors.items()}


def codes_of(values):
    return (np.sign(values) + 1).astype(np.uint8)


def join_pairs_of_bits(codes, axis):
    """Four codes along `axis` into a byte, the first lowest."""
    first, second, third, fourth = np.moveaxis(codes, axis, 0)
    return first | second << 2 | third << 4 | fourth << 6


def packed_weights(case):
    divides = case.config["quantization_config"] == DIVIDES
    tensors = weights(case)
    for name in list(filter(is_projection, tensors)):
        values, scale = tensors[name], np.abs(tensors[name]).max().reshape(1)
        tensors[name] = join_pairs_of_bits(codes_of(values).reshape(4, -1, values.shape[1]), 0)
        tensors[f"{name}_scale"] = 1 / scale if divides else scale
    return tensors


def folder_weights(case):
    return tiny.weights(case) if case.config["quantization_config"] == ROUNDS else packed_weights(case)


def write_early_folder(folder, case, tensors):
    """As 1bitLLM published theirs: nothing but the class's name says that the weights are rounded."""
    config = {key: value for key, value in case.config.items() if key != "quantization_config"}
    config |= {"model_type": "llama", "architectures": ["BitnetForCausalLM"], "weight_bits": 1, "input_bits": 8}
    return tiny.write_folder(folder, replace(case, config=config), tiny.with_early_bitnet_names(tensors))


def write_case(folder, name):
    write = write_early_folder if name == "early" else tiny.write_folder
    return write(folder, CASES[name], folder_weights(CASES[name]))


def with_scales_first(scales, codes):
    return np.hstack([scales.astype("<f2").reshape(-1, 1).view(np.uint8), codes.reshape(scales.size, -1)]).tobytes()


def blocks_of(integers, scales, type_name):
    """Q1_0 or Q2_0, from a scale for each block."""
    if type_name == "q1_0":
        return Raw(41, integers.shape, with_scales_first(scales, np.packbits(integers > 0, bitorder="little")))
    codes = join_pairs_of_bits((integers + 1).astype(np.uint8).reshape(-1, 4), 1)
    return Raw(42, integers.shape, with_scales_first(scales, codes))


def encode(values, type_name):
    if type_name == "i2_s":
        codes = join_pairs_of_bits(codes_of(values).reshape(-1, 4, 32)[:, ::-1], 1)
        return Raw(36, values.shape, codes.tobytes() + np.abs(values).max().tobytes() + b"\xff" * 28)
    if type_name in BONSAI_TYPES:
        return blocks_of(np.sign(values), np.abs(values).reshape(-1, BONSAI_TYPES[type_name][0]).max(1), type_name)
    kind = Type[type_name.upper()]
    return Raw(kind, values.shape, gguf.quantize(values, kind).tobytes())


def gguf_weights(case, type_name, separate_scales=False):
    tensors = tiny_gguf.weights(case, weights(case))
    for name, values in list(tensors.items()):
        if name.startswith("blk.") and values.ndim == 2:
            tensors[name] = encode(np.sign(values) if separate_scales else values, type_name)
            if separate_scales:
                tensors[name.replace(".weight", ".scale")] = np.abs(values).max().reshape(1)
    return tensors


def write_gguf(path, case, tensors, edit=None):
    """GGUF tells BitNet's two activations apart by the architecture's name."""
    architecture = "bitnet-b1.58" if case.config.get("hidden_act") == "relu2" else None
    return tiny_gguf.write_gguf(path, case, tensors, edit=edit, architecture=architecture)


def bonsai_weights(type_name):
    """The values, and the GGUF tensors that hold them. Every block has its own scale, in the embedding too."""
    block, levels = BONSAI_TYPES[type_name]
    values, raw = tiny.weights(BONSAI), {}
    for name, tensor in values.items():
        if tensor.ndim == 2:
            integers = np.float32(levels)[tiny.seeded_bytes(name, tensor.size) % len(levels)].reshape(tensor.shape)
            scales = (tiny.seeded_bytes(f"{name} scales", tensor.size // block).astype(np.float32) + 64) / 2048
            values[name] = (integers.reshape(-1, block) * scales[:, None]).reshape(tensor.shape)
            raw[name] = blocks_of(integers, scales, type_name)
    return values, tiny_gguf.weights(BONSAI, values | raw)


def write_bonsai(path, type_name):
    return tiny_gguf.write_gguf(path, BONSAI, bonsai_weights(type_name)[1])


def distance(a, b):
    return float(np.sqrt(np.mean(np.square(a - b))))


def tolerance(rounded, unrounded):
    """On the distance between two runs with int8 activations, from the reference's logits with and without them.

    Two programs differ in the last bits of an activation, so one that is next to a tie gets another code, and that
    moves others over theirs. At worst all roundings become independent. Each run is then as far from the unrounded
    logits as the reference is, and the two are the square root of 2 times that apart.
    """
    return math.sqrt(2) * distance(rounded, unrounded)
