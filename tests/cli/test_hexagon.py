"""`pack --target hvx`, and the HVX library reading such files under qemu."""

import gguf
import numpy as np
import pytest
from support import hvx, tiny_gguf, trellis
from support import tiny_models as tiny
from support import tiny_ternary as ternary
from support.hvx import Weights, needs_hexagon
from support.packed_files import logits_hash, pack
from support.tiny_cases import WIDE, Case, llama, phi3
from support.tiny_gguf import Raw, Type

# Between them, every way to end after blocks of 4, 2 and 1.
TOKEN_COUNTS = (1, 2, 3, 4, 11)
# Neither rows nor inputs fill a tile.
ODD = Case(llama(vocab_size=263, num_hidden_layers=1, **ternary.ODDER | {"intermediate_size": 301}))
STACKED = Case(phi3(vocab_size=263, num_hidden_layers=1))
SMOL_LAYER = WIDE.changed(hidden_size=576, intermediate_size=1536, num_attention_heads=9, num_key_value_heads=3)


def seeded_integers(name, shape, least, most):
    """The first two rows are the extremes."""
    integers = tiny.seeded_bytes(name, shape[0] * shape[1]).reshape(shape).astype(np.int16) % (most - least + 1) + least
    integers[:2] = [[least], [most]]
    return integers.astype(np.float32)


def seeded_scales(name, shape, group):
    """Exact in f16, even times 7."""
    groups = -(-shape[1] // group)
    return (tiny.seeded_bytes(f"{name} scales", shape[0] * groups).reshape(-1, groups) + np.float32(1)) / 8192


def in_gguf_blocks(kind):
    """Row i of the first 16 has the nibble i throughout. The next has denormal scales."""

    def make(name, shape):
        size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        scales = seeded_scales(name, shape, size)[..., None]
        blocks = tiny.seeded_bytes(name, scales.size * block_bytes).reshape(shape[0], -1, block_bytes).copy()
        blocks[:16] = np.arange(16)[:, None, None] * 0x11
        if kind == Type.MXFP4:
            blocks[..., 0] = blocks[..., 0] % 8 + 115
            blocks[16, :, 0] = np.arange(blocks.shape[1]) % 3
        else:
            scales[16] /= 1024
            scales[::3] *= -1
            blocks[..., slice(-2, None) if kind == Type.TQ2_0 else slice(2)] = scales.astype("<f2").view(np.uint8)
        return Raw(kind, shape, blocks.tobytes()), hvx.gguf_weights(blocks.reshape(shape[0], -1), kind)

    return make


def in_two_bit_blocks(type_name):
    def make(name, shape):
        group, levels = ternary.BONSAI_TYPES[type_name]
        integers, scales = seeded_integers(name, shape, levels[0], levels[-1]), seeded_scales(name, shape, group)
        return ternary.blocks_of(integers, scales, type_name), Weights(integers, scales.repeat(group, 1))

    return make


def in_i2_s(name, shape):
    integers, scale = seeded_integers(name, shape, -1, 1), np.float32(0.1)
    return ternary.encode(integers * scale, "i2_s"), Weights(integers, np.full(shape, scale))


def in_floats(group=None):
    """Values that int4 holds exactly: each group has a 7 or a -7."""

    def make(name, shape):
        size = group or shape[1]
        integers = seeded_integers(name, shape, -7, 7)
        integers[2:, ::size] = 7
        scales = seeded_scales(name, shape, size).repeat(size, 1)[:, : shape[1]]
        return integers * scales, Weights(integers, scales)

    return make


# The encoding, the model's shape, what makes a matrix of it, and the options of `pack`.
SOURCES = {
    "q4_0": ("i4/32", SMOL_LAYER, in_gguf_blocks(Type.Q4_0), ()),
    "q4_0-stacked": ("i4/32", STACKED, in_gguf_blocks(Type.Q4_0), ()),
    "iq4_nl": ("t4/32", WIDE, in_gguf_blocks(Type.IQ4_NL), ()),
    "mxfp4": ("e2m1/32 e8m0", WIDE, in_gguf_blocks(Type.MXFP4), ()),
    "int4": ("i4/row", ODD, in_floats(), ("--weights", "int4", "--head", "int4")),
    "int4-g64": ("i4/64", ODD, in_floats(64), ("--weights", "int4-g64", "--head", "int4-g64")),
    "int4-g128": ("i4/128", ODD, in_floats(128), ("--weights", "int4-g128", "--head", "int4-g128")),
    "i2_s": ("i2_s", WIDE, in_i2_s, ()),
    "i2_s-odd": ("i2_s", ODD.changed(vocab_size=264, **ternary.ODD), in_i2_s, ()),
    "q2_0": ("i2/64", WIDE, in_two_bit_blocks("q2_0"), ()),
    "q2_0_g128": ("i2/128", WIDE, in_two_bit_blocks("q2_0_g128"), ()),
    "tq2_0": ("i2/256", WIDE, in_gguf_blocks(Type.TQ2_0), ()),
}


def write_source(folder, name):
    """The GGUF file, and the integers and scales of its matrices."""
    _, case, make, _ = SOURCES[name]
    tensors, weights = tiny_gguf.weights(case), {}
    for tensor, values in tensors.items():
        if values.ndim == 2:
            tensors[tensor], weights[tensor] = make(tensor, values.shape)
    return tiny_gguf.write_gguf(folder / "model.gguf", case, tensors), weights


def pack_for_hvx(lowbit, source, *options):
    return pack(lowbit, source, source.with_suffix(".lowbit"), "--target", "hvx", *options)


@needs_hexagon
@pytest.mark.parametrize("name", SOURCES)
def test_sums_and_scales_are_the_sources(lowbit, tmp_path, name):
    encoding, _, _, options = SOURCES[name]
    source, weights = write_source(tmp_path, name)
    packed = pack_for_hvx(lowbit, source, *options)
    entries = hvx.stored_matrices(lowbit, packed)
    assert {(entry["name"], entry["encoding"]) for entry in entries} == {(tensor, encoding) for tensor in weights}
    hvx.check_matrices(packed, entries, weights, TOKEN_COUNTS)


@needs_hexagon
def test_a_trellis_gives_the_sums_of_its_definition(lowbit, tmp_path):
    packed = pack(
        lowbit,
        tiny.write_folder(tmp_path / "model", SMOL_LAYER),
        tmp_path / "a.lowbit",
        "--target",
        "hvx",
        "--weights",
        "trellis4",
        "--head",
        "trellis4",
    )
    entries = hvx.stored_matrices(lowbit, packed)
    hvx.check_matrices(
        packed,
        entries,
        {entry["name"]: Weights(*trellis.read_strips(packed, entry)) for entry in entries},
        TOKEN_COUNTS,
    )


@pytest.mark.parametrize("name", ["q4_0-stacked", "mxfp4", "int4", "i2_s-odd", "tq2_0"])
def test_a_cpu_runs_the_file_and_unpacks_it(lowbit, tmp_path, name):
    *_, options = SOURCES[name]
    source, _ = write_source(tmp_path, name)
    packed = pack_for_hvx(lowbit, source, *options)
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source, *options)
    if not options:
        lowbit("unpack", packed, "-o", tmp_path / "back.gguf")
        assert (tmp_path / "back.gguf").read_bytes() == source.read_bytes()


def test_inspect_says_where_every_tensor_lies(lowbit, tmp_path):
    source, _ = write_source(tmp_path, "q4_0-stacked")
    packed = pack_for_hvx(lowbit, source)
    stored = lowbit.json("inspect", packed)["stored"]
    tensors = {tensor.name: tensor.data for tensor in gguf.GGUFReader(source).tensors}
    assert {entry["name"] for entry in stored} == set(tensors)
    assert all(entry["offset"] % 128 == 0 for entry in stored)
    stacked = [(entry["first_row"], entry["shape"]) for entry in stored if "attn_qkv" in entry["name"]]
    assert stacked == [(0, [64, 64]), (64, [32, 64]), (96, [32, 64])]
    norm = next(entry for entry in stored if entry["name"] == "output_norm.weight")
    assert packed.read_bytes()[norm["offset"] :][: norm["bytes"]] == tensors["output_norm.weight"].tobytes()


@needs_hexagon
def test_the_library_refuses_what_it_cannot_compute(lowbit, tmp_path):
    no_kernel, other_target, bad_shape, misaligned, no_such_strip, other_input = range(1, 7)
    source, _ = write_source(tmp_path, "q4_0-stacked")
    packed = pack_for_hvx(lowbit, source)
    entry = hvx.stored_matrices(lowbit, packed)[0]
    rows, inputs = entry["shape"]

    def status(changes, **misuse):
        return hvx.run(packed, hvx.request(entry | changes, hvx.activations(1, inputs), **misuse)).returncode

    assert status({}) == 0
    for encoding in ("i8/32", "i4", "i4/320", ""):
        assert status({"encoding": encoding}) == no_kernel
    assert status({"tile_rows": 8}) == other_target
    for shape in ([rows + 128, inputs], [rows, inputs + 1], [0, inputs], [rows, 0], [rows, inputs + 2**29]):
        assert status({"shape": shape}) == bad_shape
    assert status({"offset": entry["offset"] + 64}) == misaligned
    assert status({}, room_shift=4) == status({}, sums_shift=64) == misaligned
    assert status({}, extra_strips=1) == no_such_strip

    codes = hvx.activations(1, inputs)
    first = hvx.request(entry, codes)
    assert (
        hvx.run(packed, first + hvx.request(entry, codes, keeps_input=True)).stdout == hvx.run(packed, first).stdout * 2
    )
    for changes in ({"encoding": "t4/32"}, {"shape": [rows, inputs - 1]}):
        second = hvx.request(entry | changes, codes, keeps_input=True)
        assert hvx.run(packed, first + second).returncode == other_input
