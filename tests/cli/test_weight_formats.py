"""Each GGUF weight type against the `gguf` package's decoding, and what --weights and --head choose and say."""

import gguf
import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.tiny_cases import CASES, WIDE


@pytest.mark.parametrize("type_name", tiny_gguf.SCALE_OFFSETS)
def test_gguf_type_runs_as_its_decoded_weights(lowbit, tmp_path, type_name):
    tensors = tiny_gguf.seeded_quantized_weights(WIDE, type_name)
    decoded = {name: t if t.ndim == 1 else gguf.dequantize(t, tiny_gguf.Type[type_name]) for name, t in tensors.items()}
    quantized = tiny_gguf.write_gguf(tmp_path / "quantized.gguf", WIDE, tensors, type_name)
    expected = tiny.logits(lowbit, tiny_gguf.write_gguf(tmp_path / "decoded.gguf", WIDE, decoded), length=40)
    np.testing.assert_array_equal(tiny.logits(lowbit, quantized, length=40), expected)

    # Each of five products in a row rounds its input to 8 bits, with an error of up to 1% of the input's size.
    error = tiny.logits(lowbit, quantized, ("--kv", "f32"), length=40) - expected
    assert 0 < error.std() < 0.05 * expected.std()


def loaded(lowbit, model, *options):
    """The formats of the layers' matrices, those of the embedding and the head, and the notices."""
    tensors = [tensor for tensor in lowbit.json("inspect", model, *options)["kernels"] if len(tensor["shape"]) == 2]
    layers = {tensor["format"] for tensor in tensors if tensor["name"].startswith(("blk.", "model.layers."))}
    ends = {tensor["format"] for tensor in tensors if not tensor["name"].startswith(("blk.", "model.layers."))}
    return layers, ends, lowbit("inspect", model, *options).stderr


def test_a_folder_of_floats_becomes_q8_0_with_a_notice(lowbit, tmp_path):
    layers, head, notices = loaded(lowbit, tiny.write_folder(tmp_path, CASES["qwen2"]))
    assert layers == head == {"q8_0"}
    assert len(notices.splitlines()) == 1
    assert all(words in notices for words in ("bf16", "q8_0", "rounding", "--weights keep"))


@pytest.mark.parametrize(
    ("options", "layers", "head"),
    [
        (("--weights", "keep"), "f32", "f32"),
        (("--weights", "bf16"), "bf16", "bf16"),
        (("--weights", "q8_0"), "q8_0", "q8_0"),
        (("--weights", "Q4_K"), "q4_k", "q8_0"),
        (("--weights", "q4_0", "--head", "q6_k"), "q4_0", "q6_k"),
        (("--weights", "q4_0", "--head", "keep"), "q4_0", "f32"),
        (("--weights", "keep", "--head", "q4_0"), "f32", "q4_0"),
    ],
)
def test_what_was_asked_for_needs_no_notice(lowbit, tmp_path, options, layers, head):
    assert loaded(lowbit, tiny.write_folder(tmp_path, WIDE), *options) == ({layers}, {head}, "")


def test_a_gguf_of_floats_is_kept(lowbit, tmp_path):
    assert loaded(lowbit, tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["qwen2"])) == ({"bf16"}, {"bf16"}, "")


def test_quantized_weights_are_quantized_again_only_on_request(lowbit, tmp_path):
    model = tiny_gguf.write_gguf(tmp_path / "m.gguf", WIDE, tiny_gguf.seeded_quantized_weights(WIDE, "Q6_K"), "Q6_K")
    assert loaded(lowbit, model) == loaded(lowbit, model, "--weights", "q6_k") == ({"q6_k"}, {"q6_k"}, "")
    layers, head, notices = loaded(lowbit, model, "--weights", "q4_0")
    assert (layers, head) == ({"q4_0"}, {"q6_k"}) and "quantized already" in notices


def test_rows_too_short_for_a_format_fall_back_with_a_notice(lowbit, tmp_path):
    layers, _, notices = loaded(lowbit, tiny.write_folder(tmp_path, CASES["llama"]), "--weights", "q4_k")
    assert layers == {"q5_0"} and "rows of 96 weights are not whole blocks of q4_k, so they run as q5_0" in notices


def test_rows_that_fit_no_block_stay_exact(lowbit, tmp_path):
    layers, head, notices = loaded(lowbit, tiny.write_folder(tmp_path, CASES["llama-odd"]))
    assert layers == head == {"f32"} and "rows of 101 weights" in notices and "--weights keep" not in notices
