"""GGUF files with the keys and names of Ollama's converter. test_recurrent has Qwen3.5's."""

import pytest
from support import tiny_models as tiny
from support.gguf_layouts import as_gguf, rewritten
from support.recorded_logits import recorded, sample
from support.tiny_cases import CASES


def rename(items, **new_by_old):
    for name in list(items):
        for old, new in new_by_old.items():
            if old in name:
                items[name.replace(old, new)] = items.pop(name)


def gpt_oss(keys, tensors):
    for key in ("rope.scaling.type", "feed_forward_length", "expert_feed_forward_length"):
        del keys[key]
    rename(tensors, attn_output="attn_out", post_attention_norm="ffn_norm", **{"sinks.weight": "sinks"})


def lfm2(keys, tensors):
    keys["feed_forward_length"] = 130
    rename(tensors, token_embd_norm="output_norm")


def ministral3(keys, _tensors):
    rename(keys, yarn_log_multiplier="mscale_all_dim", **{"attention.temperature_scale": "rope.scaling_beta"})
    keys |= {"rope.scaling.beta_fast": 32.0, "rope.scaling.beta_slow": 1.0, "rope.scaling.mscale": 1.0}


def gemma4(_keys, tensors):
    rename(tensors, **{"ffn_down_exps.scale": "ffn_gate_inp.per_expert_scale"})


@pytest.mark.parametrize(
    ("name", "edit", "architecture"),
    [
        ("gpt-oss", gpt_oss, "gptoss"),
        ("lfm2", lfm2, None),
        ("ministral3", ministral3, None),
        ("gemma4-moe", gemma4, None),
    ],
)
def test_its_layout_gives_the_familys_logits(lowbit, tmp_path, name, edit, architecture):
    model = rewritten(as_gguf(lowbit, tmp_path, CASES[name]), edit, architecture)
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded(name))


@pytest.mark.parametrize(("name", "preset"), [("gpt-oss", "gpt-4o"), ("lfm2", "lfm2"), ("ministral3", "tekken")])
def test_a_default_pre_tokenizer_becomes_the_familys(lowbit, tmp_path, name, preset):
    model = rewritten(as_gguf(lowbit, tmp_path, CASES[name]), lambda *_: None, pre_tokenizer="default")
    assert f"so {preset} is used" in lowbit("tokenize", model, "-p", "a").stderr
