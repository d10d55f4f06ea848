"""Every family's logits against those recorded from `transformers`, from each container."""

import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.recorded_logits import recorded, sample
from support.tiny_cases import CASES, GEMMA_ROPES, GGUF_CASES, GLOBAL, LOCAL, YARN, long_rope

LFM3_ROPES = CASES["lfm3"].config["rope_parameters"]


@pytest.mark.parametrize("name", CASES)
def test_folder_matches_transformers(lowbit, tmp_path, name):
    tiny.assert_close(sample(tiny.logits(lowbit, tiny.write_folder(tmp_path, CASES[name]))), recorded(name))


@pytest.mark.parametrize("name", GGUF_CASES)
def test_gguf_matches_transformers(lowbit, tmp_path, name):
    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES[name])
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded(name))


@pytest.mark.parametrize("name", ["llama3", "phi3-long"])
def test_split_gguf_matches_transformers(lowbit, tmp_path, name):
    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES[name], tensors_per_file=5)
    assert len(list(tmp_path.glob("*.gguf"))) > 2
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded(name))


def test_gguf_may_record_mistrals_window(lowbit, tmp_path):
    case = CASES["mistral-window"]
    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", case, edit=lambda out: out.add_sliding_window(40))
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("mistral-window"))


def test_gguf_may_list_the_local_layers(lowbit, tmp_path):
    def edit(out):
        out.add_sliding_window_pattern([True, False, True])
        out.add_attention_scale(20**-0.5)

    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["gemma3-scalar"], edit=edit)
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("gemma3-scalar"))


@pytest.mark.parametrize(
    ("name", "mistake"),
    [
        ("llama", {"rope_theta": 4.9e4}),
        ("llama", {"rms_norm_eps": 1e-5}),
        ("llama", {"hidden_act": "gelu_pytorch_tanh"}),
        ("llama3", {"rope_scaling": None}),
        ("llama-yarn", {"rope_scaling": YARN | {"attention_factor": 1.0}}),
        ("mistral-window", {"sliding_window": 41}),
        ("qwen2", {"use_sliding_window": True}),
        ("qwen2-window", {"max_window_layers": 0}),
        ("smollm3", {"no_rope_layer_interval": 5}),
        ("phi3-window", {"sliding_window": 64}),
        ("phi3-long", {"rope_scaling": long_rope(8, type="longrope", attention_factor=1.0)}),
        ("gemma3", {"sliding_window": 39}),
        ("gemma3", {"rope_theta": 1e4}),
        ("gemma3", {"rope_local_base_freq": 1e6}),
        ("gemma3-linear", {"rope_scaling": None}),
        ("gemma3-new", {"layer_types": [LOCAL] * 6 + [GLOBAL]}),
        ("gemma3-27b", {"query_pre_attn_scalar": 32}),
        ("granite", {"embedding_multiplier": 1.0}),
        ("granite", {"attention_multiplier": 0.25}),
        ("granite", {"residual_multiplier": 1.0}),
        ("granite", {"logits_scaling": 1.0}),
        ("granite-moe", {"num_experts_per_tok": 2}),
        ("qwen3-moe", {"norm_topk_prob": False}),
        ("lfm2", {"norm_eps": 1e-5}),
        ("lfm2-moe", {"routed_scaling_factor": 1.1}),
        ("lfm2-moe", {"norm_topk_prob": False}),
        ("lfm3", {"norm_eps": 1e-5}),
        ("lfm3", {"sliding_window": 41}),
        ("lfm3", {"layer_types": ["conv", LOCAL, "conv", GLOBAL]}),
        ("lfm3", {"rope_parameters": LFM3_ROPES | {GLOBAL: LFM3_ROPES[GLOBAL] | {"partial_rotary_factor": 1.0}}}),
        ("lfm3", {"rope_parameters": LFM3_ROPES | {LOCAL: LFM3_ROPES[LOCAL] | {"rope_theta": 1e4}}}),
        ("lfm3", {"use_attention_gate": False}),
        ("lfm3", {"use_sandwich_norm": False}),
        ("granite4", {"position_embedding_type": "rope"}),
        ("gemma4-moe", {"final_logit_softcapping": 5.0}),
        ("gemma4-moe", {"sliding_window": 41}),
        ("gemma4-unified", {"rope_parameters": GEMMA_ROPES}),
        ("gpt-oss", {"rope_scaling": YARN}),
        (
            "ministral3",
            {"rope_parameters": CASES["ministral3"].config["rope_parameters"] | {"llama_4_scaling_beta": 0}},
        ),
    ],
)
def test_the_cases_reveal_a_wrong_setting(lowbit, tmp_path, name, mistake):
    logits = tiny.logits(lowbit, tiny.write_folder(tmp_path, CASES[name].changed(**mistake)))
    assert np.abs(sample(logits) - recorded(name)).max() > 100 * tiny.TOLERANCE


def test_long_rope_follows_the_context_and_not_the_text(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["phi3-long"])
    at_limit, past_limit = (tiny.logits(lowbit, model, length=length) for length in (64, 65))
    tiny.assert_close(sample(past_limit), recorded("phi3-long")[:64])
    np.testing.assert_array_equal(at_limit[:31], tiny.logits(lowbit, model, length=32))
    assert np.abs(at_limit - past_limit[:63]).max() > 0.1


def test_a_tied_head_that_is_written_twice_is_held_once(lowbit, tmp_path):
    case = CASES["llama-tied-f16"]
    tensors = tiny.weights(case)
    model = tiny.write_folder(tmp_path, case, tensors | {"lm_head.weight": tensors["model.embed_tokens.weight"]})
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("llama-tied-f16"))
    assert "lm_head.weight" not in [tensor["name"] for tensor in lowbit.json("inspect", model)["kernels"]]


def test_lfm3s_gates_may_have_the_name_that_transformers_gives_them(lowbit, tmp_path):
    tensors = {name.replace("gate_proj", "g_proj"): values for name, values in tiny.weights(CASES["lfm3"]).items()}
    model = tiny.write_folder(tmp_path, CASES["lfm3"], tensors)
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("lfm3"))


def test_a_stored_rope_table_is_passed_over(lowbit, tmp_path):
    case = CASES["llama"]
    table = {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(8, np.float32)}
    model = tiny.write_folder(tmp_path, case, tiny.weights(case) | table)
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("llama"))


def test_both_containers_give_one_reply_through_the_template(lowbit, tmp_path):
    case = CASES["gemma3"]
    models = tiny.write_folder(tmp_path / "folder", case), tiny_gguf.write_gguf(tmp_path / "model.gguf", case)
    options = ("-p", "Hello", "-n", 60, "--temp", 1, "--seed", 1, "--ignore-eos", *tiny.FULL_PRECISION)
    first, second = (lowbit.json("run", model, *options) for model in models)
    assert first["prompt_ids"] == second["prompt_ids"] == tiny.tokenizer().encode("<s>user: Hello</s><s>assistant:").ids
    assert first["ids"] == second["ids"] and len(first["ids"]) == 60


def test_gemmas_local_layers_stop_growing_at_the_window(lowbit, tmp_path):
    def growth(case):
        options = (tiny.write_folder(tmp_path, case), "-p", 0, "-n", 1, "-r", 1, "-b", 64, "-t", 1)
        short, long = (lowbit.json("bench", *options, "-d", depth)["kv_mb"] for depth in (256, 768))
        return long - short

    case = CASES["gemma3"]
    every_layer = growth(case.changed(sliding_window_pattern=1))
    assert every_layer > 0
    assert growth(case) == pytest.approx(every_layer / 7)
    assert growth(case.changed(sliding_window_pattern=8)) == 0
