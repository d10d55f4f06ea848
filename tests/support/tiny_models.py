"""Writes a tiny case as a Hugging Face folder, and runs the program on it."""

import hashlib
import json
import math
import re
import tempfile
from pathlib import Path

import numpy as np
from support.tiny_layers import LAYERS, outside_layers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

FULL_PRECISION = ("--weights", "keep", "--activations", "f32", "--kv", "f32")
# Past every window of the cases, and into a fourth chunk of the cache.
LENGTH = 200
# On logits that spread over several units. Rounding in f32 stays below it, and a wrong setting far above.
TOLERANCE = 2e-4
TEMPLATE = "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}</s>{% endfor %}<s>assistant:"


def seeded_bytes(seed, count):
    """The same on every machine and in every version of numpy."""
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(count), np.uint8)


TEXT = (seeded_bytes("text", 3 * LENGTH) % 95 + 32).tobytes().decode()


def tokenizer():
    """A token for each byte, one merge, and <s> and </s> as 257 and 258."""
    spellings = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "th"]
    result = Tokenizer(models.BPE({spelling: id for id, spelling in enumerate(spellings)}, [("t", "h")]))
    result.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    result.decoder = decoders.ByteLevel()
    result.add_special_tokens(["<s>", "</s>"])
    return result


def head_size(settings):
    return settings.get("head_dim") or settings["hidden_size"] // settings["num_attention_heads"]


def expert_shapes(settings, layer):
    """The router and the experts, as published checkpoints have them. Empty for a layer with a plain FFN."""
    kind, width = settings["model_type"], settings["hidden_size"]
    if kind == "granitemoe":
        count, ffn = settings["num_local_experts"], settings["intermediate_size"]
        shapes = {"router.layer": (count, width), "input_linear": (count, 2 * ffn, width)}
        shapes["output_linear"] = (count, width, ffn)
        return {f"block_sparse_moe.{name}": shape for name, shape in shapes.items()}
    is_dense = (layer + 1) % settings.get("decoder_sparse_step", 1) or layer in settings.get("mlp_only_layers", ())
    if kind != "qwen3_moe" or is_dense:
        return {}
    count, ffn = settings["num_experts"], settings["moe_intermediate_size"]
    each = {"gate": (ffn, width), "up": (ffn, width), "down": (width, ffn)}
    experts = {f"mlp.experts.{index}.{name}_proj": shape for index in range(count) for name, shape in each.items()}
    return {"mlp.gate": (count, width)} | experts


def layer_shapes(settings, layer=0):
    if settings["model_type"] in LAYERS:
        return LAYERS[settings["model_type"]](settings, layer)
    kind, width, ffn = settings["model_type"], settings["hidden_size"], settings["intermediate_size"]
    head = head_size(settings)
    q, kv = settings["num_attention_heads"] * head, settings["num_key_value_heads"] * head
    if kind == "phi3":
        attention, mlp = {"qkv": (q + 2 * kv, width)}, {"gate_up": (2 * ffn, width)}
    else:
        attention = {"q": (q, width), "k": (kv, width), "v": (kv, width)}
        mlp = {"gate": (ffn, width), "up": (ffn, width)}
    matrices = {f"self_attn.{name}_proj": shape for name, shape in (attention | {"o": (width, q)}).items()}
    mlp = {f"mlp.{name}_proj": shape for name, shape in (mlp | {"down": (width, ffn)}).items()}
    matrices |= expert_shapes(settings, layer) or mlp

    norms = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    if kind in ("qwen3", "qwen3_moe", "gemma3_text"):
        norms |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    if kind == "gemma3_text":
        norms |= {"pre_feedforward_layernorm": (width,), "post_feedforward_layernorm": (width,)}
    if kind == "bitnet":
        norms |= {"self_attn.attn_sub_norm": (q,), "mlp.ffn_sub_norm": (ffn,)}

    biased = ("self_attn.q", "self_attn.k", "self_attn.v") if kind == "qwen2" else ()
    biased += ("self_attn",) if settings.get("attention_bias") or settings.get("bias") else ()
    biased += ("mlp",) if settings.get("mlp_bias") else ()
    biases = {f"{name}.bias": shape[:1] for name, shape in matrices.items() if name.startswith(biased)}
    return {f"{name}.weight": shape for name, shape in (matrices | norms).items()} | biases


def seeded_tensor(name, shape, case):
    noise = seeded_bytes(name, 2 * math.prod(shape)).view("<i2").reshape(shape) / 32768
    kind = case.settings["model_type"]
    if kind.startswith("gemma4") and name.endswith(("q_norm.weight", "k_norm.weight")):
        # Its attention scores have no other scale.
        values = (noise / 2 + 1) / 2
    elif re.search(r"(norm(_\d)?\.weight|scale|scalar)$", name):
        is_less_one = kind.startswith(("gemma3", "qwen3_5")) and "linear_attn" not in name
        values = noise / 2 + (0 if is_less_one else 1)
    elif name.endswith("A_log"):
        # Heads that remember from one token to a few hundred.
        values = noise * 3 - 2
    elif name.endswith("sinks"):
        values = noise * 4
    elif kind == "gpt_oss" and name.endswith("gate_up_proj"):
        # Large enough to reach the clamps.
        values = noise * 6 / math.sqrt(shape[1])
    elif kind == "gpt_oss" and name.endswith("down_proj"):
        values = noise / 4 / math.sqrt(shape[1])
    elif name.endswith("bias"):
        values = noise / 2
    else:
        # A product somewhat larger than its input makes attention sharp, so that positions matter.
        values = noise * 2.5 / math.sqrt(shape[-1])
    values = values.astype(np.float16 if case.dtype == "F16" else np.float32).astype(np.float32)
    return (values.view(np.uint32) & 0xFFFF0000).view(np.float32) if case.dtype == "BF16" else values


def weights(case):
    """By their names in a text-only checkpoint, as f32 values that are exact in the case's type."""
    settings = case.settings
    table = (settings["vocab_size"], settings["hidden_size"])
    shapes = {"model.embed_tokens.weight": table, **outside_layers(settings)}
    if not settings["tie_word_embeddings"]:
        shapes["lm_head.weight"] = table
    for layer in range(settings["num_hidden_layers"]):
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in layer_shapes(settings, layer).items()}
    return {name: seeded_tensor(name, shape, case) for name, shape in shapes.items()}


def with_weak_directions(case):
    """Seeded weights leave inputs nearly uncorrelated, unlike a trained model's, and GPTQ with nothing to use."""
    tensors = weights(case)
    for name, values in tensors.items():
        if values.ndim >= 2 and values.shape[-2] > 1:
            left, singular, right = np.linalg.svd(values.astype(np.float64), full_matrices=False)
            falling = singular / np.arange(1, singular.shape[-1] + 1) ** 0.7
            tensors[name] = (
                left * falling[..., None, :] @ right * np.linalg.norm(singular) / np.linalg.norm(falling)
            ).astype("f4")
    return tensors


def stored(values, dtype):
    if dtype == "BF16":
        return (values.view(np.uint32) >> 16).astype("<u2")
    return values.astype({"F32": "<f4", "F16": "<f2", "I8": "i1"}[dtype])


def write_safetensors(path, tensors, dtype):
    """By hand, because numpy has no bf16 for the library to write."""
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, values in tensors.items():
        start = len(data)
        packed = values.dtype == np.uint8
        data += (values if packed else stored(values, dtype)).tobytes()
        header[name] = {"dtype": "U8" if packed else dtype, "shape": values.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def with_vision(tensors, case):
    if case.config["model_type"] == "qwen3_5":
        unused = {"model.visual.merger.norm.weight": np.ones(16, np.float32)}
        return {name.replace("model.", case.prefix, 1): values for name, values in tensors.items()} | unused
    outer = "model." if case.prefix.startswith("model.") else ""
    vision = {
        f"{outer}vision_tower.vision_model.post_layernorm.weight": np.ones(16, np.float32),
        f"{outer}multi_modal_projector.mm_soft_emb_norm.weight": np.ones(16, np.float32),
    }
    return {name.replace("model.", case.prefix, 1): values for name, values in tensors.items()} | vision


def write_shards(folder, tensors, case):
    files = [f"model-{shard + 1:05}-of-{case.shards:05}.safetensors" for shard in range(case.shards)]
    homes = {name: files[index % case.shards] for index, name in enumerate(tensors)}
    for file in files:
        write_safetensors(folder / file, {name: tensors[name] for name in homes if homes[name] == file}, case.dtype)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": homes}))


def write_tokenizer(folder):
    tokenizer().save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "</s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": TEMPLATE}))


def with_early_bitnet_names(tensors):
    def rename(name):
        return name.replace("attn_sub_norm", "inner_attn_ln").replace("ffn_sub_norm", "ffn_layernorm")

    return {rename(name): values for name, values in tensors.items()}


def write_folder(folder, case, tensors=None):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(case.config))
    write_tokenizer(folder)
    tensors = weights(case) if tensors is None else tensors
    if "vision_config" in case.config:
        tensors = with_vision(tensors, case)
    if case.shards == 1:
        write_safetensors(folder / "model.safetensors", tensors, case.dtype)
    else:
        write_shards(folder, tensors, case)
    return folder


def evaluate(lowbit, model, *options, length=LENGTH):
    """What `eval` reports on the first `length` tokens of TEXT."""
    return lowbit.json("eval", model, "--text", "-", "-c", length, "--chunks", 1, *options, input=TEXT)


def logits(lowbit, model, options=FULL_PRECISION, length=LENGTH):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "logits.npy"
        evaluate(lowbit, model, "--save-logits", path, "-t", 1, *options, length=length)
        return np.load(path)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCE, equal_nan=False)
