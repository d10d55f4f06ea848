"""Writes a tiny case as GGUF with the `gguf` package, by the conventions of published files."""

import math
import re
from dataclasses import dataclass

import gguf
import numpy as np
from support import tiny_models as tiny

Type = gguf.GGMLQuantizationType
ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
    "qwen3_moe": gguf.MODEL_ARCH.QWEN3MOE,
    "granite": gguf.MODEL_ARCH.GRANITE,
    "granitemoe": gguf.MODEL_ARCH.GRANITE_MOE,
    "smollm3": gguf.MODEL_ARCH.SMOLLM3,
    "phi3": gguf.MODEL_ARCH.PHI3,
    "gemma3_text": gguf.MODEL_ARCH.GEMMA3,
    "PanguEmbedded": gguf.MODEL_ARCH.PANGU_EMBED,
    "bitnet": gguf.MODEL_ARCH.BITNET,
}
# Where a block of each type has its f16 scales. Any bytes are valid in the rest.
SCALE_OFFSETS = {
    "Q8_0": [0],
    "Q4_0": [0],
    "Q4_1": [0, 2],
    "Q5_0": [0],
    "Q5_1": [0, 2],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q6_K": [208],
    "IQ4_NL": [0],
    "IQ4_XS": [0],
    **dict.fromkeys(["IQ1_S", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"], (0,)),
    "IQ1_M": [48],  # Its scale is spread over the top nibbles of the four words from here on.
}


@dataclass(frozen=True)
class Raw:
    """A matrix as bytes, under any type id: the `gguf` package knows none of the forks'."""

    type_id: int
    shape: tuple
    data: bytes


def rope_settings(settings):
    """Of the global layers, from either spelling."""
    rope = settings.get("rope_parameters") or settings.get("rope_scaling") or {}
    default_base = 1e6 if settings["model_type"] == "gemma3_text" else 1e4
    rope = {"rope_theta": default_base} | settings | rope.get("full_attention", rope)
    return rope | {"rope_type": rope.get("rope_type", rope.get("type"))}


def llama3_divisors(rope, size):
    turns = rope["original_max_position_embeddings"] / (
        2 * math.pi * rope["rope_theta"] ** (np.arange(0, size, 2) / size)
    )
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return 1 / (kept + (1 - kept) / rope["factor"])


def add_rope(out, settings):
    rope, size = rope_settings(settings), tiny.head_size(settings)
    out.add_rope_freq_base(rope["rope_theta"])
    out.add_rope_dimension_count(int(size * rope.get("partial_rotary_factor", 1)))
    if local := settings.get("rope_parameters", {}).get("sliding_attention", {}).get("rope_theta"):
        out.add_rope_freq_base_swa(local)
    elif "rope_local_base_freq" in settings:
        out.add_rope_freq_base_swa(settings["rope_local_base_freq"])

    if "long_factor" in rope:
        original = rope["original_max_position_embeddings"]
        out.add_rope_scaling_orig_ctx_len(original)
        out.add_rope_scaling_attn_factors(math.sqrt(math.log(rope["max_position_embeddings"], original)))
        for kind in ("long", "short"):
            out.add_tensor(f"rope_factors_{kind}.weight", np.float32(rope[f"{kind}_factor"]))
    elif rope["rope_type"] == "llama3":
        out.add_tensor("rope_freqs.weight", np.float32(llama3_divisors(rope, size)))
    elif rope["rope_type"] in ("linear", "yarn"):
        out.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        out.add_rope_scaling_factor(rope["factor"])
        if rope["rope_type"] == "yarn":
            out.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
        if "beta_fast" in rope:
            out.add_rope_scaling_yarn_beta_fast(rope["beta_fast"])
            out.add_rope_scaling_yarn_beta_slow(rope["beta_slow"])
            out.add_rope_scaling_yarn_attn_factor(rope["attention_factor"])
            out.add_bool(f"{out.arch}.rope.scaling.yarn_truncate", rope["truncate"])


def add_settings(out, settings):
    out.add_block_count(settings["num_hidden_layers"])
    out.add_context_length(settings["max_position_embeddings"])
    out.add_embedding_length(settings["hidden_size"])
    out.add_feed_forward_length(settings["intermediate_size"])
    out.add_head_count(settings["num_attention_heads"])
    out.add_head_count_kv(settings["num_key_value_heads"])
    out.add_layer_norm_rms_eps(settings["rms_norm_eps"])
    if "head_dim" in settings:
        out.add_key_length(settings["head_dim"])
        out.add_value_length(settings["head_dim"])
    if settings["model_type"] in ("gemma3_text", "phi3"):
        out.add_sliding_window(settings.get("sliding_window", 0))
    if "logits_scaling" in settings:
        out.add_attention_scale(settings["attention_multiplier"])
        out.add_embedding_scale(settings["embedding_multiplier"])
        out.add_residual_scale(settings["residual_multiplier"])
        out.add_logit_scale(settings["logits_scaling"])
    if "num_experts_per_tok" in settings:
        out.add_expert_count(settings.get("num_experts") or settings["num_local_experts"])
        out.add_expert_used_count(settings["num_experts_per_tok"])
    if "moe_intermediate_size" in settings:
        out.add_expert_feed_forward_length(settings["moe_intermediate_size"])
    add_rope(out, settings)


def add_tokenizer(out, size):
    tokenizer, kind = tiny.tokenizer(), gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("gpt-2")
    out.add_token_list([tokenizer.id_to_token(id) or f"[PAD{id}]" for id in range(size)])
    out.add_token_types([kind.NORMAL] * 257 + [kind.CONTROL] * 2 + [kind.UNUSED] * (size - 259))
    out.add_token_merges(["t h"])
    out.add_bos_token_id(257)
    out.add_eos_token_id(258)
    out.add_chat_template(tiny.TEMPLATE)


def with_stacked_experts(tensors):
    """Each matrix of all a layer's experts in one tensor, under a name that the `gguf` package knows."""
    result, stacks = {}, {}
    for name, values in tensors.items():
        if "input_linear" in name:
            for matrix, half in zip(("gate_proj", "up_proj"), np.split(values, 2, axis=1), strict=True):
                result[name.replace("block_sparse_moe.input_linear", f"mlp.experts.{matrix}")] = half.copy()
        elif ".experts." in name:
            stacks.setdefault(re.sub(r"experts\.\d+", "experts", name), []).append(values)
        else:
            result[name] = values
    return result | {name: np.stack(parts) for name, parts in stacks.items()}


def weights(case, originals=None):
    """By their GGUF names, with Llama's RoPE pairs as neighbours and the 1 added to Gemma's norms."""
    settings = case.settings
    kind, size = settings["model_type"], tiny.head_size(settings)
    names = gguf.get_tensor_name_map(ARCHITECTURES[kind], settings["num_hidden_layers"])
    neighbours = np.arange(size).reshape(2, -1).T.ravel()
    tensors = {}
    for name, values in with_stacked_experts(tiny.with_early_bitnet_names(originals or tiny.weights(case))).items():
        if kind in ("llama", "mistral", "smollm3", "granite", "granitemoe") and ("q_proj" in name or "k_proj" in name):
            values = values[np.arange(len(values)).reshape(-1, size)[:, neighbours].ravel()]
        if kind == "gemma3_text" and name.endswith("norm.weight"):
            values = values + 1
        tensors[names.get_name(name, try_suffixes=(".weight", ".bias"))] = values
    return tensors


def seeded_blocks(name, shape, type_name):
    """A matrix of arbitrary codes, scaled to the size of the other weights, as bytes."""
    values, size = gguf.GGML_QUANT_SIZES[Type[type_name]]
    count = math.prod(shape) // values
    blocks = tiny.seeded_bytes(name, count * size).reshape(count, size).copy()

    def set_scales(unit):
        for offset in SCALE_OFFSETS[type_name]:
            scales = tiny.seeded_bytes(f"{name} {offset}", 2 * count).view("<i2") / 32768 * unit
            halves = scales.astype("<f2").view(np.uint8).reshape(count, 2)
            if type_name == "IQ1_M":
                tops = blocks[:, offset + 1 :: 2]
                tops[:] = tops & 15 | np.stack([halves << 4, halves & 0xF0], axis=-1).reshape(count, 4)
            else:
                blocks[:, offset : offset + 2] = halves

    set_scales(1)
    largest = float(np.abs(gguf.dequantize(blocks, Type[type_name])).max())
    set_scales(6 / math.sqrt(shape[1]) / largest)
    return blocks.reshape(shape[0], -1)


def write_gguf(path, case, tensors=None, type_name=None, tensors_per_file=0, edit=None, architecture=None):
    """Returns the first file. Matrices are f32 values to store as the case's type, bytes of `type_name`, or Raw."""
    settings = case.settings
    architecture = architecture or gguf.MODEL_ARCH_NAMES[ARCHITECTURES[settings["model_type"]]]
    out = gguf.GGUFWriter(path, architecture, split_max_tensors=tensors_per_file)
    add_settings(out, settings)
    add_tokenizer(out, settings["vocab_size"])
    for name, values in (weights(case) if tensors is None else tensors).items():
        if isinstance(values, Raw):
            out.add_tensor(name, np.frombuffer(values.data, np.int8), raw_shape=values.shape, raw_dtype=values.type_id)
        elif values.ndim == 1:
            out.add_tensor(name, values)
        elif values.dtype == np.uint8:
            out.add_tensor(name, values, raw_dtype=Type[type_name])
        else:
            out.add_tensor(name, tiny.stored(values, case.dtype), raw_dtype=Type[case.dtype])
    if edit:
        edit(out)
    first = out.format_shard_names(path)[0]
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()
    return first


def seeded_quantized_weights(case, type_name):
    return {
        name: values if values.ndim == 1 else seeded_blocks(name, values.shape, type_name)
        for name, values in weights(case).items()
    }
