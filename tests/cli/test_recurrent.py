"""Models with recurrent state: their turns in a server, and the layouts of Qwen3.5's files."""

import json

import gguf
import numpy as np
import pytest
from support import tiny_models as tiny
from support.gguf_layouts import as_gguf, rewritten
from support.packed_files import logits_hash, pack
from support.recorded_logits import recorded, sample
from support.servers import Server, user
from support.tiny_cases import CASES

RECURRENT = ["qwen35", "lfm2", "lfm3", "granite4"]
# As Qwen3.5's does, it opens the reply with a block of reasoning, and leaves that out of earlier turns.
FORGETFUL_TEMPLATE = tiny.TEMPLATE + "<think>"


def joined(_keys, tensors):
    for layer in (0, 2):
        for name, parts in {"attn_qkv_gate": "attn_qkv attn_gate", "ssm_beta_alpha": "ssm_beta ssm_alpha"}.items():
            halves = [tensors.pop(f"blk.{layer}.{part}.weight") for part in parts.split()]
            tensors[f"blk.{layer}.{name}.weight"] = np.concatenate(halves)


def with_only_the_settings_of_a_prediction_layer(keys, _tensors):
    keys |= {"block_count": 4, "nextn_predict_layers": 1, "attention.recurrent_layers": [True, False, True, False]}


def by_interval(keys, _tensors):
    del keys["attention.recurrent_layers"]
    keys["full_attention_interval"] = 2


def as_ollama_writes_it(keys, tensors):
    del keys["attention.recurrent_layers"]
    keys |= {"attention.head_count_kv": [0, 2, 0], "ssm.v_head_reordered": True, "rope.mrope_interleaved": True}
    keys |= {"rope.dimension_sections": [2, 1, 1], "rope.mrope_section": [2, 1, 1], "vision.block_count": 1}
    for layer in (0, 2):
        tensors[f"blk.{layer}.ssm_dt"] = tensors.pop(f"blk.{layer}.ssm_dt.bias")
    tensors["v.blk.0.norm1.weight"] = np.ones(16, np.float32)


@pytest.mark.parametrize(
    "layout", [joined, with_only_the_settings_of_a_prediction_layer, by_interval, as_ollama_writes_it]
)
def test_every_layout_of_qwen35_gives_its_logits(lowbit, tmp_path, layout):
    model = rewritten(as_gguf(lowbit, tmp_path, CASES["qwen35"]), layout)
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("qwen35"))
    lowbit("unpack", pack(lowbit, model, tmp_path / "a.lowbit"), "-o", tmp_path / "back.gguf")
    assert (tmp_path / "back.gguf").read_bytes() == model.read_bytes()


def test_the_order_of_the_value_heads_moves_the_logits(lowbit, tmp_path):
    ours = as_gguf(lowbit, tmp_path, CASES["qwen35"])
    model = rewritten(ours, lambda keys, _: keys.update({"ssm.v_head_reordered": False}))
    assert np.abs(sample(tiny.logits(lowbit, model)) - recorded("qwen35")).max() > 100 * tiny.TOLERANCE


def test_heads_that_gguf_reorders_take_a_format_whose_blocks_they_hold(lowbit, tmp_path):
    case = CASES["qwen35"].changed(hidden_size=256, intermediate_size=256, linear_value_head_dim=64)
    model = as_gguf(lowbit, tmp_path, case, "--weights", "q4_k", "--method", "rtn")
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(model).tensors}
    assert [types[f"blk.0.{part}.weight"] for part in ("attn_qkv", "ssm_out", "ssm_beta")] == ["Q4_K", "Q5_0", "F32"]
    rounded = tiny.logits(lowbit, tmp_path / "folder", ("--weights", "q4_k", "--activations", "f32", "--kv", "f32"))
    tiny.assert_close(tiny.logits(lowbit, model), rounded)


@pytest.mark.parametrize("name", RECURRENT)
def test_a_second_turn_does_not_read_the_conversation_again(lowbit, tmp_path, name):
    model = tiny.write_folder(tmp_path, CASES[name])
    settings = json.loads((model / "tokenizer_config.json").read_text())
    (model / "tokenizer_config.json").write_text(json.dumps(settings | {"chat_template": FORGETFUL_TEMPLATE}))
    options = {"max_tokens": 12, "temperature": 0, "logprobs": True}
    with Server(lowbit, model, "-t", 1, "--ignore-eos") as server:
        first = server.chat(tiny.TEXT, **options)
        turns = [*user(tiny.TEXT), {"role": "assistant", "content": "Yes."}, *user("Why?")]
        warm = server.chat(turns, **options)
        again = server.chat(turns, **options)
        cold = server.chat(turns, **options, extra_body={"cache_prompt": False})
    reused = [reply.usage.prompt_tokens_details.cached_tokens for reply in (warm, again, cold)]
    assert reused == [first.usage.prompt_tokens - 8, warm.usage.prompt_tokens - 8, 0]
    assert warm.choices == again.choices == cold.choices


def test_a_long_conversation_keeps_only_a_few_copies_of_its_state(lowbit, tmp_path):
    case = CASES["qwen35"].changed(linear_key_head_dim=128, linear_value_head_dim=128, linear_num_value_heads=8)
    prompt, held = tiny.seeded_bytes("turns", 700).tolist(), []
    with Server(lowbit, tiny.write_folder(tmp_path, case), "-t", 1, "--cache-ram", 5, "--ignore-eos") as server:
        for length in range(20, 700, 20):
            reply = server.complete(prompt[:length], max_tokens=1)
            assert reply.usage.prompt_tokens_details.cached_tokens >= length - 28
            server.wait_for_metrics(generated=len(held) + 1)
            held.append(server.metric("kv_cache_bytes"))
    assert held[-1] < 1.1 * held[12]


@pytest.mark.parametrize("name", RECURRENT)
def test_replies_that_share_steps_are_those_that_run_alone(lowbit, tmp_path, name):
    prompts = [tiny.seeded_bytes(f"prompt {size}", size).tolist() for size in (3, 40, 150)]
    options = {"max_tokens": 20, "temperature": 0, "logprobs": 1, "extra_body": {"cache_prompt": False}}
    with Server(lowbit, tiny.write_folder(tmp_path, CASES[name]), "-t", 2, "-b", 32, "--ignore-eos") as server:
        together = server.complete(prompts, **options).choices
        alone = [server.complete(prompt, **options).choices[0] for prompt in prompts]
    assert [choice.logprobs for choice in together] == [choice.logprobs for choice in alone]


@pytest.mark.parametrize("name", RECURRENT)
def test_a_draft_model_leaves_the_reply_unchanged(lowbit, tmp_path, name):
    model = tiny.write_folder(tmp_path / "model", CASES[name])
    coarse = pack(lowbit, model, tmp_path / "draft.lowbit", "--weights", "q4_0")
    options = ("-p", "Hello", "-n", 150, "--temp", 0, "--ignore-eos", "-t", 1)
    drafted = lowbit.json("run", model, *options, "--speculation", "draft", "--draft-model", coarse)
    assert drafted["ids"] == lowbit.json("run", model, *options, "--draft-max", 0)["ids"]
    assert drafted["drafted"] > 0


def test_an_incomplete_vision_tower_is_left_out_of_its_packed_file(lowbit, tmp_path):
    folder = tiny.write_folder(tmp_path / "folder", CASES["qwen35-multimodal"])
    packed = pack(lowbit, folder, tmp_path / "a.lowbit")
    assert b"visual.merger" not in packed.read_bytes()
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, folder)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("qwen35", {"linear_num_key_heads": 3}, "4 value heads for 3 key heads"),
        ("qwen35", {"linear_conv_kernel_dim": 1}, "1 taps"),
        ("qwen35", {"linear_key_head_dim": 1 << 20}, "heads larger than the limit"),
        ("qwen35", {"layer_types": ["linear_attention"]}, "a list of 3"),
        ("lfm2", {"layer_types": ["conv", "sliding_attention", "conv"]}, "layer_types"),
        ("lfm3", {"layer_types": ["conv", "chunked_attention", "conv", "conv"]}, "layer_types"),
        ("lfm3", {"sliding_window": None}, "sliding_window"),
        ("lfm3", {"rope_parameters": None}, "rope_parameters"),
        ("granite4", {"mamba_n_groups": 2}, "mamba_n_groups"),
        ("granite4", {"mamba_n_heads": 1000}, "1000 value heads"),
    ],
)
def test_a_bad_setting_is_named(lowbit, tmp_path, name, change, words):
    model = tiny.write_folder(tmp_path, CASES[name].changed(**change), tiny.weights(CASES[name]))
    assert words in lowbit.fails("inspect", model)


def test_a_parameter_that_is_not_finite_is_named(lowbit, tmp_path):
    tensors = tiny.weights(CASES["granite4"])
    tensors["model.layers.2.mamba.A_log"][1] = 200
    assert "layers.2.mamba.A_log" in lowbit.fails("inspect", tiny.write_folder(tmp_path, CASES["granite4"], tensors))
