"""A model that cannot be run correctly gets status 1 and one line with the cause and a remedy."""

import json

import gguf
import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.tiny_cases import CASES, WIDE, long_rope
from support.tiny_variants import stack_qkv

LLAMA = CASES["llama"]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 269060552\n"
FAMILIES = ["bitnet-b1.58", "gemma3", "llama", "mistral", "pangu-embedded", "phi3", "qwen2", "qwen3", "smollm3"]


@pytest.fixture
def refused(lowbit, tmp_path):
    def check(model, *words, options=()):
        line = lowbit.fails("run", model, "-p", "Hello", "-n", 2, "-t", 1, *options)
        assert line.isprintable()
        # The folder is named after the test, which must not supply the words.
        line = line.replace(str(tmp_path), "")
        assert all(word in line for word in words), line

    return check


@pytest.fixture
def folder(tmp_path):
    return tiny.write_folder(tmp_path / "model", LLAMA)


@pytest.fixture
def write_gguf(tmp_path):
    return lambda case=LLAMA, *args, **options: tiny_gguf.write_gguf(tmp_path / "model.gguf", case, *args, **options)


@pytest.mark.parametrize("kept", [12, 100, 3000, -5000, -40])
def test_truncated(refused, folder, write_gguf, kept):
    for model, file in [(folder, folder / "model.safetensors"), (write_gguf(),) * 2]:
        file.write_bytes(file.read_bytes()[:kept])
        refused(model, file.name, "truncated", "download it again")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(64), ["not a GGUF file", "give a .gguf file"]),
        (b"PK\3\4" + bytes(64), ["PyTorch", "use GGUF or safetensors"]),
        (b"<!DOCTYPE html><html></html>", ["HTML page", "download the file itself"]),
        (LFS_POINTER.encode(), ["Git LFS", "git lfs pull"]),
    ],
    ids=["picture", "zip", "web page", "pointer"],
)
def test_foreign_file(refused, tmp_path, content, words):
    (tmp_path / "model.gguf").write_bytes(content)
    refused(tmp_path / "model.gguf", *words)


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "config.json"])
def test_lfs_pointer_in_a_folder(refused, folder, file):
    (folder / file).write_text(LFS_POINTER)
    refused(folder, file, "Git LFS", "git lfs pull")


def test_missing_shard(refused, tmp_path, write_gguf):
    folder = tiny.write_folder(tmp_path / "sharded", CASES["llama-sharded-bf16"])
    (folder / "model-00002-of-00003.safetensors").unlink()
    refused(folder, "missing shard", "model-00002-of-00003.safetensors", "download")

    first = write_gguf(tensors_per_file=8)
    (tmp_path / "model-00003-of-00003.gguf").unlink()
    refused(first, "missing shard", "model-00003-of-00003.gguf", "download")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "mamba", "architectures": ["MambaForCausalLM"]}, ["MambaForCausalLM", *FAMILIES]),
        ({"model_type": "gemma2", "architectures": None}, ["unknown architecture", "gemma2", *FAMILIES]),
        ({"architectures": ["LlamaForSequenceClassification"]}, ["LlamaForSequenceClassification", *FAMILIES]),
        ({"model_type": "two\nlines\x1b[2J"}, ["unknown architecture", "lines"]),
        ({"model_type": None, "architectures": None}, ["model_type", "download"]),
        ({"quantization_config": {"quant_method": "awq"}}, ["awq", "use the float checkpoint"]),
        ({"rope_scaling": {"type": "ntk"}}, ["RoPE", "ntk", "yarn"]),
        ({"rope_parameters": {"rope_type": "mrope"}}, ["RoPE", "mrope", "yarn"]),
        ({"rope_scaling": {"rope_type": "linear"}}, ["factor", "download"]),
        ({"rope_scaling": {"rope_type": "linear", "factor": 1e-30}}, ["RoPE", "out of range", "download"]),
        ({"rope_scaling": {"factor": 4}}, ["rope_type", "download"]),
        ({"rope_scaling": long_rope(7, type="longrope")}, ["short_factor", "a list of 8 numbers"]),
        ({"rope_scaling": "linear"}, ["rope_scaling", "an object"]),
        ({"rope_theta": 0}, ["rope_theta", "above zero"]),
        ({"model_type": "phi3", "partial_rotary_factor": 0.2}, ["3 of a head's 16", "download"]),
        ({"transformers_weights": "../model.safetensors"}, ["transformers_weights", "inside its folder"]),
        ({"transformers_weights": "tuned.safetensors"}, ["tuned.safetensors", "missing", "download"]),
        ({"hidden_act": "mish"}, ["mish", "silu", "relu2"]),
        ({"final_logit_softcapping": 30.0}, ["final_logit_softcapping", "without soft caps"]),
        ({"num_local_experts": 8}, ["num_local_experts", "without experts"]),
        ({"use_bidirectional_attention": True}, ["use_bidirectional_attention", "causal"]),
        ({"hidden_size": None}, ["hidden_size", "download"]),
        ({"hidden_size": "64"}, ["hidden_size", "whole number"]),
        ({"num_hidden_layers": -1}, ["num_hidden_layers", "whole number"]),
        ({"num_hidden_layers": 10**9}, ["num_hidden_layers", "at most"]),
        ({"num_attention_heads": 0}, ["num_attention_heads", "above zero"]),
        ({"num_key_value_heads": 3}, ["num_key_value_heads", "divisor"]),
        ({"head_dim": 2**30}, ["heads larger than", "download"]),
        ({"hidden_size": 128}, ["embed_tokens", "[272, 64]", "[272, 128]", "download"]),
        ({"intermediate_size": 2**30}, ["gate_proj", "[96, 64]", "[1073741824, 64]", "download"]),
        ({"num_key_value_heads": 4}, ["k_proj", "[32, 64]", "[64, 64]", "download"]),
        ({"num_hidden_layers": 3}, ["model.layers.2.", "missing", "download"]),
        ({"num_hidden_layers": 1}, ["model.layers.1.", "unknown tensor", "use a plain export"]),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_bad_config(refused, folder, change, words):
    (folder / "config.json").write_text(json.dumps(LLAMA.config | change))
    refused(folder, *words)


@pytest.mark.parametrize("types", [["full_attention"], ["linear_attention"] * 7])
def test_bad_layer_types(refused, tmp_path, types):
    refused(tiny.write_folder(tmp_path, CASES["gemma3"].changed(layer_types=types)), "layer_types", "7 of")


def test_a_soft_cap_in_multimodal_gemma(refused, tmp_path):
    case = CASES["gemma3-multimodal"]
    case = case.changed(text_config=case.config["text_config"] | {"final_logit_softcapping": 30.0})
    refused(tiny.write_folder(tmp_path, case), "without soft caps")


def test_an_adapter_beside_the_weights(refused, folder):
    (folder / "adapter_config.json").write_text("{}")
    tiny.write_safetensors(folder / "adapter_model.safetensors", {}, "F32")
    refused(folder, "PEFT adapter", "merge")


def test_one_tensor_under_two_names(refused, tmp_path):
    model = tiny.write_folder(tmp_path, LLAMA, tiny.weights(LLAMA) | {"norm.weight": np.ones(64, np.float32)})
    refused(model, "'model.norm.weight'", "'norm.weight'", "the same weights")


def test_long_rope_with_a_linear_factor(refused, write_gguf):
    refused(write_gguf(CASES["phi3-long"], edit=lambda out: out.add_rope_scaling_factor(2.0)), "rope.scaling.factor")


@pytest.mark.parametrize("name", ["blk.0.attn_q.weight", "blk.0.attn_k.bias"])
def test_a_projection_both_stacked_and_apart(refused, write_gguf, name):
    apart = tiny_gguf.weights(CASES["qwen2"])
    tensors = stack_qkv(apart) | {name: apart[name]}
    refused(write_gguf(CASES["qwen2"], tensors), "unknown tensor", name)


@pytest.mark.parametrize(
    "name", ["lm_head.bias", "rope_freqs.weight", "model.layers.0.mlp.up_proj.weight_scale", "two\nlines"]
)
def test_unknown_tensor(refused, tmp_path, name):
    model = tiny.write_folder(tmp_path, LLAMA, tiny.weights(LLAMA) | {name: np.ones(272, np.float32)})
    refused(model, "unknown tensor", name.split()[0], "use a plain export")


@pytest.mark.parametrize("name", ["blk.0.attn_q_norm_in.weight", "blk.0.attn_q_norm.weight"])
def test_unknown_gguf_tensor(refused, write_gguf, name):
    model = write_gguf(edit=lambda out: out.add_tensor(name, np.ones(16, np.float32)))
    refused(model, "unknown tensor", name, "use a plain export")


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("llama", "lm_head.weight"),
        ("qwen3", "model.layers.1.self_attn.k_norm.weight"),
        ("gemma3", "model.embed_tokens.weight"),
    ],
)
def test_missing_tensor(refused, tmp_path, case, name):
    tensors = tiny.weights(CASES[case])
    del tensors[name]
    refused(tiny.write_folder(tmp_path, CASES[case], tensors), name, "missing", "download")


def test_unknown_tensor_type(refused, folder, write_gguf):
    tiny.write_safetensors(folder / "model.safetensors", tiny.weights(LLAMA), "I8")
    refused(folder, "I8", "embed_tokens", "BF16")

    blocks = np.zeros((256, gguf.GGML_QUANT_SIZES[tiny_gguf.Type.Q8_K][1]), np.uint8)
    model = write_gguf(WIDE, tiny_gguf.weights(WIDE) | {"blk.0.attn_q.weight": blocks}, "Q8_K")
    refused(model, "Q8_K", "blk.0.attn_q.weight", "Q4_K")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("general.architecture", "rwkv7", ["unknown architecture", "rwkv7", *FAMILIES]),
        ("llama.rope.scaling.type", "ntk", ["RoPE", "ntk", "yarn"]),
        ("llama.attention.max_alibi_bias", 8.0, ["llama.attention.max_alibi_bias", "use another file"]),
        ("llama.logit_scale", 0.5, ["llama.logit_scale", "use another file"]),
        ("llama.rope.scaling.yarn_ext_factor", 0.5, ["llama.rope.scaling.yarn_ext_factor", "use another file"]),
        ("llama.attention.head_count_kv", [2, 1], ["llama.attention.head_count_kv", "differs from layer to layer"]),
        ("llama.final_logit_softcapping", 30.0, ["without soft caps"]),
        ("llama.expert_count", 8, ["without experts"]),
        ("llama.attention.causal", False, ["causal"]),
        ("llama.rope.dimension_count", 8, ["only part of each head", "use the original folder"]),
        ("llama.block_count", "two", ["llama.block_count"]),
        ("llama.feed_forward_length", 128, ["ffn_gate", "[96, 64]", "[128, 64]", "convert"]),
    ],
)
def test_bad_gguf_setting(refused, write_gguf, key, value, words):
    def edit(out):
        out.kv_data[0].pop(key, None)
        out.add_key_value(key, value, gguf.GGUFValueType.get_type(value))

    refused(write_gguf(edit=edit), *words)


@pytest.mark.parametrize("divisors", [[1.0] * 7, [0.0] * 8, [np.nan] * 8])
def test_bad_rope_divisors(refused, write_gguf, divisors):
    refused(write_gguf(edit=lambda out: out.add_tensor("rope_freqs.weight", np.float32(divisors))), "rope_freqs")


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("weights", ["q8_0", "keep"])
@pytest.mark.parametrize("name", ["model.layers.0.mlp.up_proj.weight", "model.layers.1.input_layernorm.weight"])
def test_weights_that_are_not_finite(refused, tmp_path, name, weights, value):
    tensors = tiny.weights(LLAMA)
    tensors[name].flat[5] = value
    refused(tiny.write_folder(tmp_path, LLAMA, tensors), "NaN", "download", options=("--weights", weights))


@pytest.mark.parametrize("kv", ["f16", "q8_0"])
@pytest.mark.parametrize("name", ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_down"])
def test_a_scale_that_is_nan(refused, write_gguf, name, kv):
    tensors = tiny_gguf.seeded_quantized_weights(WIDE, "Q4_0")
    tensors[f"blk.0.{name}.weight"][3, :2] = 0xFF
    refused(write_gguf(WIDE, tensors, "Q4_0"), "NaN", "download", options=("--kv", kv))


def test_a_tokenizer_larger_than_the_weights(refused, tmp_path):
    refused(tiny.write_folder(tmp_path, LLAMA.changed(vocab_size=200)), "vocabulary", "tokenizer")


def test_prompt_longer_than_the_context(lowbit, folder):
    line = lowbit.fails("run", folder, "--raw", "-p", "x" * 33, "-c", 32)
    assert "too long" in line and "33" in line and "32" in line and "raise -c" in line
    line = lowbit.fails("run", folder, "--raw", "-p", "x" * 1025)
    assert "too long" in line and "1025" in line and "1024" in line and "shorten" in line


@pytest.mark.parametrize(
    ("option", "known"),
    [("--weights", "q4_0"), ("--head", "q6_k"), ("--activations", "f32"), ("--kv", "q8_0"), ("--isa", "portable")],
)
def test_unknown_choice(lowbit, folder, option, known):
    done = lowbit.run("run", folder, "-p", "Hello", option, "q7_x")
    assert done.returncode in (1, 2) and "q7_x" in done.stderr and known in done.stderr.splitlines()[-1]
