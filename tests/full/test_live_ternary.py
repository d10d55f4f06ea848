"""Ternary and 1-bit models against `transformers` itself, and as llama-quantize writes them."""

import subprocess

import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support import tiny_ternary as ternary
from support.recorded_logits import sample
from support.recorded_ternary import live_bonsai, live_case, recorded
from support.tiny_cases import Case, llama
from support.tiny_ternary import AS_TRAINED, BONSAI_TYPES, CASES, LENGTH, distance


def assert_matches(lowbit, model, rounded, unrounded):
    length = len(rounded) + 1
    tiny.assert_close(tiny.logits(lowbit, model, length=length), unrounded)
    assert distance(tiny.logits(lowbit, model, AS_TRAINED, length), rounded) < ternary.tolerance(rounded, unrounded)


@pytest.mark.parametrize("name", CASES)
def test_every_logit(lowbit, tmp_path, name):
    rounded, unrounded = live_case(CASES[name], tmp_path / "reference")
    tiny.assert_close(recorded(name)[1], sample(unrounded))
    assert_matches(lowbit, ternary.write_case(tmp_path / "model", name), rounded, unrounded)


@pytest.mark.parametrize("type_name", BONSAI_TYPES)
def test_every_logit_with_a_scale_per_block(lowbit, tmp_path, type_name):
    expected = live_bonsai(type_name, tmp_path / "reference")
    tiny.assert_close(recorded(type_name), sample(expected))
    model = ternary.write_bonsai(tmp_path / "model.gguf", type_name)
    tiny.assert_close(tiny.logits(lowbit, model, length=LENGTH), expected)


def test_four_layers_of_2b_4t(lowbit, tmp_path):
    shape = {"hidden_size": 2560, "intermediate_size": 6912, "num_attention_heads": 20, "num_key_value_heads": 5}
    case = ternary.bitnet(ternary.MULTIPLIES, num_hidden_layers=4, rms_norm_eps=1e-5, **shape)
    assert_matches(lowbit, tmp_path, *live_case(case, tmp_path, length=16))
    kernels = [("--ternary-kernel", kernel) for kernel in ("i2_s", "tl1", "tl2", "popcount")]
    assert len({tiny.evaluate(lowbit, tmp_path, *kernel, length=16)["logits_hash"] for kernel in kernels}) == 1


@pytest.mark.parametrize("scales", ["one", "per block"])
@pytest.mark.parametrize("type_name", ["tq1_0", "tq2_0", "q1_0", "q2_0"])
def test_quantized_by_llama_cpp(lowbit, llama_cpp_bin, tmp_path, type_name, scales):
    """These weights lose nothing in the type, so its file must give what the floats give."""
    case = Case(llama(tie_word_embeddings=True, **ternary.WIDE), "F16")
    values = ternary.weights(case)
    for name in filter(ternary.is_projection, values):
        if type_name == "q1_0":
            values[name] = np.where(values[name] == 0, values[name].max(), values[name])
        if scales == "per block":
            values[name][:, 256:] /= 2
    floats, quantized = (
        tiny_gguf.write_gguf(tmp_path / "f16.gguf", case, tiny_gguf.weights(case, values)),
        tmp_path / "q.gguf",
    )
    command = [llama_cpp_bin / "llama-quantize", "--pure", "--token-embedding-type", "f16", floats, quantized]
    subprocess.run([*command, type_name.upper(), "1"], check=True, capture_output=True)

    tensors = lowbit.json("inspect", quantized)["kernels"]
    assert {tensor["source_format"] for tensor in tensors} == {type_name, "f16", "f32"}
    assert (type_name in {tensor["format"] for tensor in tensors}) == (scales == "per block")
    np.testing.assert_array_equal(*(tiny.logits(lowbit, model, length=LENGTH) for model in (quantized, floats)))
    on_loading = tiny.evaluate(lowbit, floats, "--weights", type_name, length=LENGTH)
    assert tiny.evaluate(lowbit, quantized, length=LENGTH)["logits_hash"] == on_loading["logits_hash"]
