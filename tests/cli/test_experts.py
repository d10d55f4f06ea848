"""Models with experts through `quantize`, `unpack` and `compare`. test_families checks their logits."""

import gguf
import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.packed_files import pack
from support.recorded_logits import recorded, sample
from support.tiny_cases import CASES

CALIBRATION = (tiny.seeded_bytes("calibration", 1100) % 95 + 32).tobytes().decode()
# A folder has Granite's experts in one tensor, and Qwen's in a tensor each.
WITH_EXPERTS = ["granite-moe", "qwen3-moe"]


def quantize(lowbit, model, output, weights, method, *options):
    arguments = ("--weights", weights, "--method", method, "--calibration", "-", "-t", 1, *options)
    lowbit("quantize", model, "-o", output, *arguments, input=CALIBRATION)
    return output


def kl(lowbit, model, original, *options):
    return tiny.evaluate(lowbit, model, *tiny.FULL_PRECISION, *options, "--against", original, "-t", 1)["kl"]


@pytest.mark.parametrize("name", WITH_EXPERTS)
@pytest.mark.parametrize("container", ["folder", "gguf"])
def test_smoothing_keeps_the_routing_and_the_logits(lowbit, tmp_path, name, container):
    write = tiny.write_folder if container == "folder" else tiny_gguf.write_gguf
    model = write(tmp_path / f"model.{container}", CASES[name])
    # So few tokens leave some experts without any.
    for method, tokens in (("svdquant", 300), ("awq+gptq", 16)):
        result = quantize(lowbit, model, tmp_path / "out.lowbit", "f32", method, "--calibration-tokens", tokens)
        assert not np.array_equal(tiny.logits(lowbit, result), tiny.logits(lowbit, model))
        tiny.assert_close(sample(tiny.logits(lowbit, result)), recorded(name))


@pytest.mark.parametrize("name", WITH_EXPERTS)
def test_gptq_of_the_experts_beats_rounding_in_all_three_outputs(lowbit, tmp_path, name):
    case = CASES[name]
    model = tiny.write_folder(tmp_path / "model", case, tiny.with_weak_directions(case))
    only_experts = ("--head", "keep", "--tensor", "attn_=keep")
    packed, standard, folder = (
        quantize(lowbit, model, tmp_path / output, "q4_0", "gptq", *only_experts)
        for output in ("out.lowbit", "out.gguf", "decoded")
    )
    assert kl(lowbit, packed, model) < 0.7 * kl(lowbit, model, model, "--weights", "q4_0", *only_experts)
    for result in (standard, folder):
        tiny.assert_close(tiny.logits(lowbit, result), tiny.logits(lowbit, packed))
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(standard).tensors}
    assert [types[f"blk.1.ffn_{part}.weight"] for part in ("gate_inp", "up_exps")] == ["F32", "Q4_0"]


def test_a_model_that_uses_all_its_experts_is_quantized_like_any_other(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path / "model", CASES["granite-moe"].changed(num_local_experts=3))
    result = quantize(lowbit, model, tmp_path / "out.lowbit", "f32", "svdquant+gptq", "--calibration-tokens", 64)
    tiny.assert_close(tiny.logits(lowbit, result), tiny.logits(lowbit, model))


def test_a_format_for_half_of_a_stacked_tensor_holds_for_all_of_it(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path / "model", CASES["granite-moe"])
    packed = pack(lowbit, model, tmp_path / "out.lowbit", "--weights", "q4_0", "--tensor", "ffn_up=q8_0")
    kernels = lowbit.json("inspect", packed)["kernels"]
    assert {tensor["format"] for tensor in kernels if "input_linear" in tensor["name"]} == {"q8_0"}


def test_recorded_scales_serve_every_expert(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path / "model", CASES["qwen3-moe"])
    result = quantize(lowbit, model, tmp_path / "out.lowbit", "f16", "rtn", "--activations", "nvfp4-calibrated")
    calibrated, own = (kl(lowbit, result, model, "--activations", name) for name in ("nvfp4-calibrated", "nvfp4-token"))
    assert calibrated != own and calibrated == pytest.approx(own, rel=0.3)


def test_gguf_may_join_the_gate_and_up_of_its_experts(lowbit, tmp_path):
    tensors = tiny_gguf.weights(CASES["qwen3-moe"])
    for layer in range(2):
        halves = [tensors.pop(f"blk.{layer}.ffn_{part}_exps.weight") for part in ("gate", "up")]
        tensors[f"blk.{layer}.ffn_gate_up_exps.weight"] = np.concatenate(halves, axis=1)
    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["qwen3-moe"], tensors)
    tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded("qwen3-moe"))


def test_a_tie_in_the_router_goes_to_the_lower_experts(lowbit, tmp_path):
    case = CASES["qwen3-moe"]
    tensors = {name: values * ("mlp.gate." not in name) for name, values in tiny.weights(case).items()}
    spoiled = {name: values * (-9 if "experts.2" in name else 1) for name, values in tensors.items()}
    first, second = (tiny.write_folder(tmp_path / str(i), case, each) for i, each in enumerate((tensors, spoiled)))
    np.testing.assert_array_equal(tiny.logits(lowbit, first), tiny.logits(lowbit, second))


def test_a_packed_model_that_is_larger_than_memory_runs_from_its_mapping(lowbit, tmp_path):
    folder = tiny.write_folder(
        tmp_path / "model", CASES["granite-moe"].changed(num_local_experts=64, intermediate_size=1024)
    )
    packed = pack(lowbit, folder, tmp_path / "model.lowbit", "--weights", "f32")
    assert packed.stat().st_size > 100e6
    options = ("-p", "Hello", "-n", 20, "--temp", 0, "--ignore-eos", "-t", 1)
    scarce = {"LOWBIT_MEMORY_MB": "60"}
    assert "out of memory" in lowbit.fails("run", folder, "--weights", "f32", *options, env=scarce)
    assert lowbit.json("run", packed, *options, env=scarce)["ids"] == lowbit.json("run", packed, *options)["ids"]


def test_inspect_and_compare_walk_the_experts(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path / "model", CASES["qwen3-moe"])
    facts = lowbit.json("inspect", model)
    assert (facts["experts"], facts["experts_used"], facts["expert_width"]) == (5, 2, 32)
    assert "model.layers.*.mlp.experts.*.up_proj.weight 10 " in " ".join(lowbit("inspect", model).stdout.split())
    (tmp_path / "text").write_text(tiny.TEXT)
    rows = ("--row", "weights=int8-g32", "--row", "weights=int8-g32,method=smoothquant")
    text = ("--text", tmp_path / "text", "--calibration", tmp_path / "text", "-c", 128, "--chunks", 1)
    for row in lowbit.json("compare", model, *rows, *text, "--no-speed")["rows"][1:]:
        assert row["sqnr_db"]["weights"] > 42 and row["kl"] < 0.05


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"num_experts_per_tok": 7}, "at most the number of experts"),
        ({"num_experts_per_tok": 0}, "num_experts_per_tok"),
        ({"num_local_experts": 10**6}, "at most 4096"),
        ({"num_local_experts": 5}, "router"),
    ],
)
def test_a_wrong_count_of_experts_is_refused(lowbit, tmp_path, change, words):
    case = CASES["granite-moe"]
    assert words in lowbit.fails("inspect", tiny.write_folder(tmp_path, case.changed(**change), tiny.weights(case)))
