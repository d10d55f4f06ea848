"""Ternary models through `pack` and `unpack`."""

from pathlib import Path

import gguf
import pytest
from support import tiny_ternary as ternary
from support.packed_files import logits_hash, pack
from support.tiny_ternary import CASES

DATA = Path(__file__).resolve().parent.parent / "data/packed"
GGUF_SOURCES = [
    ("packed", "i2_s", False),
    ("packed-odd", "i2_s", False),
    ("packed", "tq1_0", False),
    ("packed", "tq2_0", False),
    ("packed", "tq2_0", True),
    ("packed", "q2_0", False),
    ("packed", "q2_0_g128", False),
]


def write_gguf(path, case, type_name, separate_scales=False):
    return ternary.write_gguf(path, CASES[case], ternary.gguf_weights(CASES[case], type_name, separate_scales))


def check_round_trip(lowbit, source):
    packed = pack(lowbit, source, source.with_suffix(".lowbit"), "--target", "avx512")
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)
    again = pack(lowbit, packed, packed)
    assert logits_hash(lowbit, again) == logits_hash(lowbit, source)
    lowbit("unpack", again, "-o", source.with_name("back.gguf"))
    assert source.with_name("back.gguf").read_bytes() == source.read_bytes()


@pytest.mark.parametrize(("case", "type_name", "separate_scales"), GGUF_SOURCES)
def test_rows_of_trits_come_back_byte_for_byte(lowbit, tmp_path, case, type_name, separate_scales):
    check_round_trip(lowbit, write_gguf(tmp_path / "model.gguf", case, type_name, separate_scales))


@pytest.mark.parametrize("type_name", ternary.BONSAI_TYPES)
def test_blocks_with_their_own_scales_come_back_too(lowbit, tmp_path, type_name):
    check_round_trip(lowbit, ternary.write_bonsai(tmp_path / "model.gguf", type_name))


@pytest.mark.parametrize("case", CASES)
def test_a_packed_folder_is_the_same_model(lowbit, tmp_path, case):
    source = ternary.write_case(tmp_path / "folder", case)
    packed = pack(lowbit, source, tmp_path / "model.lowbit")
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)
    assert "ternary weights" in lowbit.fails("unpack", packed, "-o", tmp_path / "model.gguf")


def test_any_kernel_runs_a_packed_file(lowbit, tmp_path):
    packed = pack(lowbit, write_gguf(tmp_path / "model.gguf", "packed", "i2_s"), tmp_path / "model.lowbit")
    for kernel in ("tl1", "tl2", "popcount"):
        assert logits_hash(lowbit, packed, "--ternary-kernel", kernel) == logits_hash(lowbit, packed)
    assert lowbit("inspect", packed, "--ternary-kernel", "tl2").stderr == ""
    assert "i2_s in" in lowbit("inspect", packed, "--layout").stdout


@pytest.mark.parametrize("type_name", ["i2_s", "tq2_0"])
def test_a_quantized_head_leaves_the_trits_in_their_format(lowbit, tmp_path, type_name):
    source = write_gguf(tmp_path / "model.gguf", "packed", type_name)
    packed = pack(lowbit, source, tmp_path / "model.lowbit", "--head", "q6_k")
    lowbit("unpack", packed, "-o", tmp_path / "back.gguf")
    assert logits_hash(lowbit, tmp_path / "back.gguf") == logits_hash(lowbit, source, "--head", "q6_k")
    if type_name == "tq2_0":
        types = {tensor.tensor_type.name for tensor in gguf.GGUFReader(tmp_path / "back.gguf").tensors}
        assert types == {"TQ2_0", "Q6_K", "F32"}


def test_a_ternary_file_of_version_one_still_opens(lowbit, tmp_path):
    source = write_gguf(tmp_path / "model.gguf", "packed-odd", "i2_s")
    assert logits_hash(lowbit, DATA / "v1-ternary.lowbit") == logits_hash(lowbit, source)
    lowbit("unpack", DATA / "v1-ternary.lowbit", "-o", tmp_path / "back.gguf")
    assert logits_hash(lowbit, tmp_path / "back.gguf") == logits_hash(lowbit, source)
