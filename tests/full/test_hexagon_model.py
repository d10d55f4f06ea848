"""Every 4-bit matrix of a published model through the HVX library, under qemu."""

import gguf
from support import hvx
from support.packed_files import logits_hash, pack


@hvx.needs_hexagon
def test_every_sum_of_a_real_model(lowbit, smol, tmp_path):
    source = tmp_path / "smol.gguf"
    lowbit("quantize", smol, "-o", source, "--weights", "q4_0", "--head", "q4_0")
    packed = pack(lowbit, source, tmp_path / "smol.lowbit", "--target", "hvx")
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)

    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(source).tensors}
    entries = hvx.stored_matrices(lowbit, packed)
    assert len(entries) == 30 * 7 + 1
    for entry in entries:
        tensor = tensors[entry["name"]]
        hvx.check_matrices(packed, [entry], {tensor.name: hvx.gguf_weights(tensor.data, tensor.tensor_type)}, [7])
