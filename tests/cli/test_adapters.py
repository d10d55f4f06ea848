"""LoRA adapters: against models that have them merged in, and in the server and the library."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gguf
import numpy as np
import pytest
from support import python_package, tiny_embedders, tiny_gguf
from support import tiny_adapters as adapters
from support import tiny_models as tiny
from support.same_bits import logits_hash
from support.servers import Server
from support.tiny_cases import CASES

LLAMA = CASES["llama"]
GREEDY = ("--raw", "-p", "Once upon a time", "-n", 12, "--temp", 0, "--ignore-eos")


@pytest.fixture
def base(tmp_path):
    return tiny.write_folder(tmp_path / "base", LLAMA)


@pytest.fixture
def adapter(tmp_path):
    return adapters.write_adapter(tmp_path / "pirate", adapters.factors(LLAMA))


def logits_with(lowbit, model, *loras):
    return tiny.logits(
        lowbit, model, (*tiny.FULL_PRECISION, *(word for lora in loras for word in ("--lora", lora))), 70
    )


def logits_of_merged(lowbit, folder, case, tensors):
    return logits_with(lowbit, tiny.write_folder(folder, replace(case, dtype="F32"), tensors))


@pytest.mark.parametrize("name", ["llama", "phi3-window", "qwen35", "qwen3-moe"])
def test_equals_the_merged_model_from_a_folder_and_from_gguf(lowbit, tmp_path, name):
    case, pairs = CASES[name], adapters.factors(CASES[name])
    lora = adapters.write_adapter(tmp_path / "lora", pairs)
    expected = logits_of_merged(lowbit, tmp_path / "merged", case, adapters.merged(tiny.weights(case), pairs))
    folder = tiny.write_folder(tmp_path / "base", case)
    assert np.abs(logits_with(lowbit, folder) - expected).max() > 0.1
    tiny.assert_close(logits_with(lowbit, folder, lora), expected)
    lowbit("quantize", folder, "-o", tmp_path / "base.gguf", "--weights", "keep")
    tiny.assert_close(logits_with(lowbit, tmp_path / "base.gguf", lora), expected)


def test_several_adapters_add_up_with_their_scales(lowbit, base, adapter, tmp_path):
    other = adapters.factors(LLAMA, "other", ("v_proj", "up_proj"))
    second = adapters.write_adapter(tmp_path / "a:b", other, use_rslora=True)
    tensors = adapters.merged(tiny.weights(LLAMA), adapters.factors(LLAMA), -0.5)
    expected = logits_of_merged(lowbit, tmp_path / "merged", LLAMA, adapters.merged(tensors, other, use_rslora=True))
    tiny.assert_close(logits_with(lowbit, base, f"{adapter}:-0.5", second), expected)


def test_a_gguf_adapter_has_its_query_rows_interleaved(lowbit, base, tmp_path):
    pairs = adapters.factors(LLAMA, targets=("layers.0.self_attn.q_proj",))
    ((a, b),) = pairs.values()
    writer = gguf.GGUFWriter(tmp_path / "lora.gguf", "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", 6)
    writer.add_tensor("blk.0.attn_q.weight.lora_a", a)
    heads = LLAMA.settings["num_attention_heads"]
    writer.add_tensor(
        "blk.0.attn_q.weight.lora_b", b.reshape(heads, 2, -1, adapters.RANK).swapaxes(1, 2).reshape(b.shape)
    )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    expected = logits_with(lowbit, base, adapters.write_adapter(tmp_path / "peft", pairs))
    np.testing.assert_array_equal(logits_with(lowbit, base, tmp_path / "lora.gguf"), expected)
    other = tiny_gguf.write_gguf(tmp_path / "qwen.gguf", CASES["qwen2"])
    assert "is for a llama model" in lowbit.fails("run", other, *GREEDY, "--lora", tmp_path / "lora.gguf")


def test_same_bits_over_a_quantized_base(lowbit, base, adapter):
    ways = [("-t", 1), ("-t", 3, "-b", 7), ("-b", 1), ("--isa", "portable")]
    assert (
        len({logits_hash(lowbit, base, "--weights", "q4_0", "--lora", adapter, *way, length=70) for way in ways}) == 1
    )


@pytest.mark.parametrize(
    ("pairs", "settings", "words"),
    [
        (
            {"model.layers.0.mlp.up_proj": (np.ones((4, 5)), np.ones((7, 4)))},
            {},
            "up_proj.lora_A.weight' of the adapter",
        ),
        ({"model.layers.9.mlp.up_proj": (np.ones((4, 5)), np.ones((7, 4)))}, {}, "layers.9.mlp.up_proj.lora_A.weight"),
        ({"lm_head": (np.ones((4, 64)), np.ones((272, 4)))}, {}, "lm_head.lora_A.weight"),
        ({}, {"use_dora": True}, "use_dora"),
        ({}, {"init_lora_weights": "pissa_niter_4"}, "init_lora_weights"),
        ({}, {"peft_type": "IA3"}, "peft_type"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(lowbit, base, tmp_path, pairs, settings, words):
    lora = adapters.write_adapter(tmp_path / "lora", adapters.factors(LLAMA) | pairs, **settings)
    assert words in lowbit.fails("run", base, *GREEDY, "--lora", lora)


@pytest.mark.parametrize("ending", ["gguf", "lowbit"])
def test_a_smoothed_base_is_refused(lowbit, base, adapter, tmp_path, ending):
    output = tmp_path / f"awq.{ending}"
    lowbit(
        "quantize",
        base,
        "-o",
        output,
        "--weights",
        "q4_0",
        "--method",
        "awq",
        "--calibration",
        "-",
        "-c",
        64,
        input=tiny.TEXT,
    )
    assert "awq or smoothquant" in lowbit.fails("run", output, *GREEDY, "--lora", adapter)


def test_the_server_mixes_adapters_in_a_batch_and_keeps_their_caches_apart(lowbit, base, adapter, tmp_path):
    poet = adapters.write_adapter(tmp_path / "poet", adapters.factors(LLAMA, "poet"))
    flags = {"base": (), "pirate": ("--lora", adapter), "poet": ("--lora", f"{poet}:2")}
    prompt = tiny.TEXT[:80]
    alone = ("--raw", "-p", prompt, "-n", 20, "--temp", 0, "--ignore-eos")
    expected = {name: lowbit.json("run", base, *alone, *own)["text"] for name, own in flags.items()}
    assert len(set(expected.values())) == 3
    with (
        Server(lowbit, base, *flags["pirate"], *flags["poet"], "--ignore-eos") as server,
        ThreadPoolExecutor(6) as pool,
    ):
        assert [model.id for model in server.client.models.list()] == list(flags)

        def ask(name):
            reply = server.client.completions.create(model=name, prompt=prompt, max_tokens=20, temperature=0)
            return reply.model, reply.choices[0].text

        assert list(pool.map(ask, list(flags) * 4)) == list(expected.items()) * 4
        assert server.request("POST", "/v1/completions", {"model": "pirat", "prompt": "x"}).status == 404


def test_the_library_applies_it_and_does_not_trust_a_cache_made_without(lowbit, base, adapter, tmp_path):
    lb = python_package.load()
    with lb.Model(base) as plain, lb.Model(base, lora=adapter) as adapted:
        ids = plain.tokenize(tiny.TEXT[:40])
        assert np.abs(adapted.session().logits(ids) - plain.logits(ids)).max() > 0.1
        plain.save(tmp_path / "state")
        adapted.restore(tmp_path / "state")
        np.testing.assert_array_equal(adapted.logits(ids, last=1), adapted.session().logits(ids, last=1))


def test_the_server_embeds_with_the_adapter_that_is_named(lowbit, tmp_path):
    model = tiny_embedders.write_folder(tmp_path / "bert", "bert")
    pair = np.ones((adapters.RANK, 64), "f") / 8, np.eye(64, adapters.RANK, dtype="f")
    lora = adapters.write_adapter(tmp_path / "legal", {"encoder.layer.0.attention.self.value": pair})
    plain, adapted = (
        lowbit.json("embed", model, "-p", "a", *options)["embeddings"] for options in ((), ("--lora", lora))
    )
    assert plain != adapted
    with Server(lowbit, model, "--lora", lora) as server:
        for name, expected in ("bert", plain), ("legal", adapted):
            assert [server.post("/v1/embeddings", {"model": name, "input": "a"})["data"][0]["embedding"]] == expected


def test_a_named_file_of_weights_is_the_one_that_is_read(lowbit, base, adapter, tmp_path):
    folder = adapters.write_adapter(tmp_path / "other", adapters.factors(CASES["llama"], "other"))
    (folder / "step-500.safetensors").write_bytes((adapter / "adapter_model.safetensors").read_bytes())
    named, expected = (
        tiny.logits(lowbit, base, ("--lora", path)) for path in (folder / "step-500.safetensors", adapter)
    )
    np.testing.assert_array_equal(named, expected)
