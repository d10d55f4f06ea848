"""The IQ1, IQ2 and IQ3 types, which lowbit reads and does not write."""

import gguf
import numpy as np
import pytest
from support import python_package, tiny_gguf
from support import tiny_models as tiny
from support.same_bits import logits_hash
from support.tiny_cases import WIDE

TYPES = ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]


@pytest.fixture
def mixed(tmp_path):
    """A file whose matrices take the types in turn, as in a "dynamic" quantization."""
    tensors = tiny_gguf.weights(WIDE)
    matrices = [name for name, values in tensors.items() if values.ndim == 2]
    for name, type_name in zip(matrices, TYPES * len(matrices), strict=False):
        blocks = tiny_gguf.seeded_blocks(name, tensors[name].shape, type_name)
        tensors[name] = tiny_gguf.Raw(tiny_gguf.Type[type_name], tensors[name].shape, blocks.tobytes())
    return tiny_gguf.write_gguf(tmp_path / "mixed.gguf", WIDE, tensors)


@pytest.mark.parametrize("type_name", TYPES)
def test_decodes_to_the_bits_of_the_gguf_package(type_name):
    # 65,536 indices or more, so that each entry of the largest codebook is met many times.
    blocks = tiny_gguf.seeded_blocks("rows", (512, 1024), type_name)
    expected = gguf.dequantize(blocks, tiny_gguf.Type[type_name])
    assert python_package.load().decode(blocks, type_name, 1024).tobytes() == expected.tobytes()


def test_takes_at_most_a_twelfth_more_memory_than_the_file(lowbit, mixed):
    # The vocabulary is left out, since its 263 rows are padded to whole tiles.
    stored = {t.name: t.n_bytes for t in gguf.GGUFReader(mixed).tensors if len(t.shape) == 2 and "blk" in t.name}
    loaded = {tensor["name"]: tensor["bytes"] for tensor in lowbit.json("inspect", mixed)["kernels"]}
    assert len(stored) == len(TYPES)
    assert all(size <= loaded[name] <= size * 13 / 12 for name, size in stored.items())


@pytest.mark.parametrize("activations", ["auto", "f32", "int8", "nvfp4"])
def test_one_token_and_a_batch_give_the_same_bits(lowbit, mixed, activations):
    hashes = {logits_hash(lowbit, mixed, "--activations", activations, "-b", batch, length=40) for batch in (1, 3, 40)}
    assert len(hashes) == 1


def test_quantize_keeps_the_matrices_that_it_is_told_to(lowbit, mixed, tmp_path):
    lowbit("quantize", mixed, "-o", tmp_path / "q.gguf", "--weights", "q8_0", "--tensor", "ffn=keep")
    before, after = ({t.name: t for t in gguf.GGUFReader(path).tensors} for path in (mixed, tmp_path / "q.gguf"))
    assert after["blk.0.attn_q.weight"].tensor_type == tiny_gguf.Type.Q8_0
    np.testing.assert_array_equal(after["blk.0.ffn_up.weight"].data, before["blk.0.ffn_up.weight"].data)


def test_is_refused_as_a_format_to_quantize_to(lowbit, tmp_path):
    refusal = lowbit.fails("inspect", tiny.write_folder(tmp_path, WIDE), "--weights", "iq2_xs")
    assert "cannot quantize to it" in refusal and "q2_k" in refusal
