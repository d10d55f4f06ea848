"""Other ways in which llama.cpp and `transformers` let a file hold a tiny case."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import gguf
import numpy as np
from support import tiny_gguf
from support import tiny_models as tiny
from support.recorded_logits import recorded, sample
from support.tiny_cases import CASES

HEAD_BIAS = tiny.seeded_bytes("output.bias", 272).astype(np.float32) / 64


def unchanged(value):
    return value


@dataclass(frozen=True)
class Variant:
    case: str
    tensors: Callable = unchanged
    # For GGUF these are keys less the architecture, and None removes one.
    settings: dict = field(default_factory=dict)
    # What the variant makes of the case's recorded logits.
    effect: Callable = unchanged

    def expected(self):
        return self.effect(recorded(self.case))


class GgufVariant(Variant):
    def write(self, path, dtype=None):
        def edit(out):
            for setting, value in self.settings.items():
                key = f"{out.arch}.{setting}"
                out.kv_data[0].pop(key, None)
                if type(value) is int:
                    out.add_uint32(key, value)
                elif value is not None:
                    out.add_key_value(key, value, gguf.GGUFValueType.get_type(value))

        case = CASES[self.case]
        tensors = self.tensors(tiny_gguf.weights(case))
        return tiny_gguf.write_gguf(path, replace(case, dtype=dtype or case.dtype), tensors, edit=edit)


@dataclass(frozen=True)
class FolderVariant(Variant):
    # Changes the folder once it is written.
    finish: Callable = unchanged

    def write(self, folder):
        case = CASES[self.case]
        tiny.write_folder(folder, case.changed(**self.settings), self.tensors(tiny.weights(case)))
        self.finish(folder)
        return folder


def stack_qkv(tensors, suffixes=("weight", "bias"), layers=range(7)):
    tensors = dict(tensors)
    for layer in layers:
        for suffix in suffixes:
            if f"blk.{layer}.attn_q.{suffix}" in tensors:
                parts = [tensors.pop(f"blk.{layer}.attn_{part}.{suffix}") for part in "qkv"]
                tensors[f"blk.{layer}.attn_qkv.{suffix}"] = np.concatenate(parts)
    return tensors


def split_qkv(tensors):
    tensors = dict(tensors)
    for name in [name for name in tensors if "attn_qkv" in name]:
        for part, values in zip("qkv", np.split(tensors.pop(name), [64, 96]), strict=True):
            tensors[name.replace("qkv", part)] = values
    return tensors


def with_scale(tensors, matrix):
    return tensors | {f"{matrix}.weight": tensors[f"{matrix}.weight"] * 4, f"{matrix}.scale": np.float32([0.25])}


def with_queries_times(factor):
    """Makes up for a change in RoPE's magnitude, which scales both queries and keys."""

    def change(tensors):
        return {name: values * np.float32(factor) if "attn_q." in name else values for name, values in tensors.items()}

    return change


def with_head_bias(tensors):
    return tensors | {"output.bias": HEAD_BIAS}


def plus_head_bias(logits):
    return logits + sample(np.tile(HEAD_BIAS, (len(logits), 1)))


def capped(logits):
    return 2 * np.tanh(logits / 2)


GGUF_VARIANTS = {
    **{
        f"stacked-{case}": GgufVariant(case, stack_qkv)
        for case in ("llama-biases", "qwen2", "qwen3", "smollm3", "gemma3", "pangu")
    },
    "stacked-in-one-layer": GgufVariant("llama", lambda tensors: stack_qkv(tensors, layers=[1])),
    "stacked-with-biases-apart": GgufVariant("llama-biases", lambda tensors: stack_qkv(tensors, ["weight"])),
    "stacked-with-a-scale": GgufVariant("llama-biases", lambda t: with_scale(stack_qkv(t), "blk.0.attn_qkv")),
    "phi3-apart": GgufVariant("phi3-long", split_qkv),
    "head-bias": GgufVariant("qwen2-yarn", with_head_bias, effect=plus_head_bias),
    "tied-head-bias": GgufVariant("qwen2", with_head_bias, effect=plus_head_bias),
    "scaled-copy-of-the-embedding": GgufVariant(
        "qwen3",
        lambda tensors: tensors | {"output.weight": tensors["token_embd.weight"], "output.scale": np.float32([0.5])},
        effect=lambda logits: logits / 2,
    ),
    "sizes-by-layer": GgufVariant(
        "llama",
        settings={"feed_forward_length": [96, 96], "attention.head_count": [4, 4], "attention.head_count_kv": [2, 2]},
    ),
    "no-optional-keys": GgufVariant(
        "llama-tied-f16", settings=dict.fromkeys(["attention.head_count_kv", "rope.freq_base", "rope.dimension_count"])
    ),
    "idle-keys": GgufVariant(
        "llama",
        settings={"rope.scaling.type": "linear", "rope.scaling.original_context_length": 0}
        | dict.fromkeys(["rope.scaling.factor", "attention.scale", "attention.max_alibi_bias", "logit_scale"], 0.0),
    ),
    "yarn-without-a-factor": GgufVariant(
        "llama",
        settings={"rope.scaling.type": "yarn", "rope.scaling.original_context_length": 256},
    ),
    "yarn-extrapolation": GgufVariant("qwen2-yarn", settings={"rope.scaling.yarn_ext_factor": 1.0}),
    "oldest-linear-key": GgufVariant(
        "llama-linear", settings={"rope.scaling.type": None, "rope.scaling.factor": None, "rope.scale_linear": 2.5}
    ),
    "rope-magnitude": GgufVariant("llama-yarn", with_queries_times(1 / 4), {"rope.scaling.attn_factor": 2.0}),
    "long-rope-without-a-magnitude": GgufVariant(
        "phi3-long",
        lambda tensors: stack_qkv(with_queries_times(math.log(1024, 64))(split_qkv(tensors))),
        {"rope.scaling.attn_factor": None},
    ),
    "soft-cap": GgufVariant("gemma3", settings={"final_logit_softcapping": 2.0}, effect=capped),
}


def renamed(old, new):
    return lambda tensors: {name.replace(old, new, 1): values for name, values in tensors.items()}


def with_unused_tensors(tensors):
    names = ["model.rotary_emb.inv_freq", "model.layers.0.self_attn.rotary_emb.cos_cached", "v_head.summary.weight"]
    return tensors | {name: np.ones(8, np.float32) for name in names}


def list_the_tied_head(folder):
    homes = dict.fromkeys([*tiny.weights(CASES["qwen3"]), "lm_head.weight"], "part.safetensors")
    (folder / "model.safetensors").rename(folder / "part.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": homes}))


def leave_other_weights_under_the_usual_name(folder):
    (folder / "model.safetensors").rename(folder / "tuned.safetensors")
    halved = {name: values / 2 for name, values in tiny.weights(CASES["llama"]).items()}
    tiny.write_safetensors(folder / "model.safetensors", halved, "F32")


FOLDER_VARIANTS = {
    "no-prefix": FolderVariant("llama-biases", renamed("model.", "")),
    "extra-prefix": FolderVariant("llama", renamed("", "model.")),
    "base-model": FolderVariant("qwen3", renamed("model.", ""), {"architectures": ["Qwen3Model"]}),
    "gemma-base-model": FolderVariant("gemma3", renamed("model.", ""), {"architectures": ["Gemma3TextModel"]}),
    "tied-under-the-heads-name": FolderVariant("llama-tied-f16", renamed("model.embed_tokens", "lm_head")),
    "class-of-another-family": FolderVariant("mistral-window", settings={"architectures": ["LlamaForCausalLM"]}),
    "unused-tensors": FolderVariant("llama", with_unused_tensors),
    "other-families-settings": FolderVariant(
        "llama",
        settings={
            "attention_multiplier": 0.5,
            "rotary_dim": 8,
            "partial_rotary_factor": 0.5,
            "hidden_activation": "relu2",
        },
    ),
    "dynamic-rope": FolderVariant("llama", settings={"rope_scaling": {"rope_type": "dynamic", "factor": 2.0}}),
    "soft-cap": FolderVariant("gemma3", settings={"final_logit_softcapping": 2.0}, effect=capped),
    "index-with-the-tied-head": FolderVariant("qwen3", finish=list_the_tied_head),
    "weights-named-by-the-config": FolderVariant(
        "llama", settings={"transformers_weights": "tuned.safetensors"}, finish=leave_other_weights_under_the_usual_name
    ),
}
