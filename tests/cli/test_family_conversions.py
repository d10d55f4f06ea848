"""The families whose layers are not Llama's, through `unpack`, `quantize` and `compare`."""

import gguf
import numpy as np
import pytest
from support import tiny_models as tiny
from support.packed_files import logits_hash, pack
from support.recorded_logits import recorded, sample
from support.tiny_cases import CASES, UNPACKED_CASES
from support.tiny_mxfp4 import with_mxfp4_experts

CALIBRATION = (tiny.seeded_bytes("calibration", 700) % 95 + 32).tobytes().decode()


def quantize(lowbit, model, output, weights, method, *options):
    arguments = ("--weights", weights, "--method", method, "--calibration", "-", "-c", 128, "-t", 1, *options)
    lowbit("quantize", model, "-o", output, *arguments, input=CALIBRATION)
    return output


@pytest.mark.parametrize("name", [name for name, case in UNPACKED_CASES.items() if case.fits_gguf])
def test_smoothing_and_gguf_keep_the_logits(lowbit, tmp_path, name):
    folder = tiny.write_folder(tmp_path / "folder", CASES[name])
    converted = quantize(lowbit, folder, tmp_path / "a.gguf", "f32", "smoothquant")
    assert not np.array_equal(tiny.logits(lowbit, converted), tiny.logits(lowbit, folder))
    again = quantize(lowbit, converted, tmp_path / "b.lowbit", "f32", "awq+gptq")
    for model in (converted, again):
        tiny.assert_close(sample(tiny.logits(lowbit, model)), recorded(name))


@pytest.mark.parametrize("name", ["qwen35-moe", "lfm2", "lfm3", "granite4", "gemma4-small", "gemma4-moe", "gpt-oss"])
def test_gptq_beats_rounding(lowbit, tmp_path, name):
    """It can only if calibration gives each block the inputs that it has in a real step."""
    model = tiny.write_folder(tmp_path / "model", CASES[name], tiny.with_weak_directions(CASES[name]))
    result = quantize(lowbit, model, tmp_path / "out.lowbit", "q4_0", "gptq", "--head", "keep")
    options = (*tiny.FULL_PRECISION, "--against", model, "-t", 1)
    rounded = tiny.evaluate(lowbit, model, *options, "--weights", "q4_0", "--head", "keep")["kl"]
    assert tiny.evaluate(lowbit, result, *options)["kl"] < 0.8 * rounded


@pytest.mark.parametrize("name", ["qwen35", "gemma4-small"])
def test_a_decoded_folder_has_the_quantized_models_logits(lowbit, tmp_path, name):
    model = tiny.write_folder(tmp_path / "model", CASES[name])
    packed, folder = (quantize(lowbit, model, tmp_path / output, "q4_0", "awq") for output in ("a.lowbit", "decoded"))
    tiny.assert_close(tiny.logits(lowbit, folder), tiny.logits(lowbit, packed))


@pytest.mark.parametrize("name", ["qwen35-moe", "gemma4-small"])
def test_compare_walks_the_blocks(lowbit, tmp_path, name):
    model = tiny.write_folder(tmp_path / "model", CASES[name])
    (tmp_path / "text").write_text(tiny.TEXT)
    rows = ("--row", "weights=int8-g32", "--row", "weights=int8-g32,method=smoothquant")
    text = ("--text", tmp_path / "text", "--calibration", tmp_path / "text", "-c", 128, "--chunks", 1)
    for row in lowbit.json("compare", model, *rows, *text, "--no-speed")["rows"][1:]:
        assert row["sqnr_db"]["weights"] > 42 and row["kl"] < 0.05


def test_gpt_oss_keeps_its_mxfp4_experts(lowbit, tmp_path):
    case, published, decoded = with_mxfp4_experts(CASES["gpt-oss"])
    folder = tiny.write_folder(tmp_path / "published", case, published)
    floats = tiny.write_folder(tmp_path / "decoded", CASES["gpt-oss"], decoded)
    tiny.assert_close(tiny.logits(lowbit, folder), tiny.logits(lowbit, floats))

    lowbit("unpack", pack(lowbit, folder, tmp_path / "a.lowbit"), "-o", tmp_path / "a.gguf")
    assert logits_hash(lowbit, tmp_path / "a.gguf") == logits_hash(lowbit, folder)
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "a.gguf").tensors}
    assert tensors["blk.1.attn_q.weight"].tensor_type.name == "Q8_0"
    up = tensors["blk.1.ffn_up_exps.weight"]
    assert up.tensor_type.name == "MXFP4"
    expected = decoded["model.layers.1.mlp.experts.gate_up_proj"][:, :, 1::2].swapaxes(1, 2)
    np.testing.assert_array_equal(gguf.dequantize(up.data, up.tensor_type), expected)


@pytest.mark.parametrize("ending", ["gate_up_proj_scales", "down_proj_blocks", "down_proj_bias"])
def test_a_tensor_of_gpt_oss_that_does_not_fit_is_named(lowbit, tmp_path, ending):
    case, tensors, _ = with_mxfp4_experts(CASES["gpt-oss"])
    name = f"model.layers.0.mlp.experts.{ending}"
    assert "experts." in lowbit.fails("inspect", tiny.write_folder(tmp_path, case, tensors | {name: tensors[name][1:]}))
    del tensors[name]
    assert f"'{name}' is missing" in lowbit.fails("inspect", tiny.write_folder(tmp_path, case, tensors))
