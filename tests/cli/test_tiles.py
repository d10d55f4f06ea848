"""pack --tile and inspect --layout --tile, against NumPy, safetensors, gguf and the golden vectors."""

import itertools
import json
import re
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
DOCS = (ROOT / "docs/reference/accelerators.md").read_text(encoding="utf-8")
GOLDEN = json.loads((ROOT / "tests/data/vectors/tile_int4.json").read_text())["cases"]
MATRIX = np.random.default_rng(1).standard_normal((21, 38)).astype(np.float32)


@pytest.fixture(scope="module")
def read_tiles():
    """The very lines that the docs show."""
    (code,) = re.findall(r"```python\n(.*?)```", DOCS, re.DOTALL)
    names = {}
    exec(code, names)
    return names["read_tiles"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "tiles.bin"


@pytest.fixture
def npy(tmp_path):
    def save(array):
        np.save(tmp_path / "matrix.npy", array)
        return tmp_path / "matrix.npy"

    return save


def rounded(matrix, scale="row"):
    matrix = matrix.astype(np.float32)
    group = int(scale) if scale.isdigit() else matrix.shape[1]
    parts = []
    for part in np.split(matrix, range(group, matrix.shape[1], group), axis=1):
        step = np.abs(part).max(axis=None if scale == "tensor" else 1, keepdims=True) / np.float32(7)
        parts.append(np.rint(part / step) * step)
    return np.hstack(parts)


def floats(text):
    return np.frombuffer(bytes.fromhex(text), ">f4")


@pytest.mark.parametrize("case", GOLDEN, ids=lambda case: f"{case['rows']}x{case['cols']}")
def test_golden_vectors(lowbit, npy, out, case):
    source = npy(floats(case["input"]).reshape(case["rows"], case["cols"]))
    flags = f"--tile {case['tile_n']}x{case['tile_k']} --tile-order kn --nibble-order high --offset --scale tensor"
    lowbit("pack", source, "-o", out, *flags.split())
    tensors = load_file(out)
    assert tensors["weight.tiles"].tobytes().hex() == case["bytes"]
    assert tensors["weight.scales"].item() == floats(case["scale"]).item()


@pytest.mark.parametrize("tile", ["8x4", "16x64", "3x2", "2x5"])
@pytest.mark.parametrize("scale", ["tensor", "row", "7", "64"])
def test_the_docs_read_back_any_flags(lowbit, npy, out, read_tiles, tile, scale):
    source = npy(MATRIX)
    for order, nibble, codes in itertools.product(["nk", "kn"], ["low", "high"], ["--signed", "--offset"]):
        flags = ["--tile", tile, "--tile-order", order, "--nibble-order", nibble, codes, "--scale", scale]
        lowbit("pack", source, "-o", out, *flags)
        np.testing.assert_array_equal(read_tiles(out), rounded(MATRIX, scale), err_msg=str(flags))


def test_the_file_describes_itself(lowbit, npy, out):
    facts = lowbit.json("pack", npy(MATRIX), "-o", out, "--tile", "8x4")
    assert (facts["matrices"], facts["bytes"]) == (1, out.stat().st_size)
    with safe_open(out, "numpy") as file:
        tiles = file.get_tensor("weight.tiles")
        assert (tiles.shape, file.get_tensor("weight.scales").shape) == ((3, 10, 16), (21, 1))
        assert file.metadata() == {
            "format": "lowbit-tiles",
            "version": "1",
            "tile": "8x4",
            "tile_order": "nk",
            "nibble_order": "low",
            "codes": "offset",
            "scale": "row",
            "weight.shape": "21x38",
        }
    assert (out.stat().st_size - tiles.size) % 64 == 0


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_kind_of_npy(lowbit, tmp_path, out, read_tiles, version):
    for dtype, order in itertools.product(["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"], "CF"):
        matrix = MATRIX.astype(dtype, order=order)
        with open(tmp_path / "m.npy", "wb") as file:
            np.lib.format.write_array(file, matrix, version)
        lowbit("pack", tmp_path / "m.npy", "-o", out, "--tile", "8x4")
        np.testing.assert_array_equal(read_tiles(out), rounded(matrix), err_msg=dtype + order)


def test_a_lone_safetensors_file(lowbit, tmp_path, out, read_tiles):
    matrices = {"half": MATRIX.astype(np.float16), "double": MATRIX.astype(np.float64)}
    others = {"norm": MATRIX[0].astype(np.float16), "stack": MATRIX.reshape(3, 7, 38), "scalar": np.array(2.0)}
    save_file(matrices | others, tmp_path / "layer.safetensors")
    assert "more than two dimensions" in lowbit("pack", tmp_path / "layer.safetensors", "-o", out, "--tile=3x2").stderr
    for name, matrix in matrices.items():
        np.testing.assert_array_equal(read_tiles(out, name), rounded(matrix))
    for name, tensor in others.items():
        np.testing.assert_array_equal(load_file(out)[name], tensor.astype(np.float32), strict=True)


def test_a_folder_keeps_its_own_files(lowbit, tmp_path, out, read_tiles):
    (tmp_path / "config.json").write_text("{}")
    shards = [tmp_path / f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
    for name, shard in zip("ab", shards, strict=True):
        save_file({name: MATRIX}, shard)
    for source in (tmp_path, shards[0]):
        assert lowbit.json("pack", source, "-o", out, "--tile", "8x4")["matrices"] == 2
        np.testing.assert_array_equal(read_tiles(out, "b"), rounded(MATRIX))
        for own, words in ((shards[1], "is the input"), (tmp_path / "config.json", "another format")):
            assert words in lowbit.fails("pack", source, "-o", own, "--tile", "8x4")


def test_a_llama_gguf_keeps_its_row_order_and_says_so(lowbit, tmp_path, out, read_tiles):
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(MATRIX[:16, :32], kind)
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "llama")
    writer.add_tensor("blk.0.attn_q.weight", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert "Q and K rows" in lowbit("pack", tmp_path / "model.gguf", "-o", out, "--tile", "8x4").stderr
    np.testing.assert_array_equal(read_tiles(out, "blk.0.attn_q.weight"), rounded(gguf.dequantize(blocks, kind)))


def test_a_real_model(lowbit, smol, out, read_tiles):
    facts = lowbit.json("pack", smol, "-o", out, "--tile", "32x32", "--scale", "32")
    assert (facts["matrices"], facts["other_tensors"]) == (30 * 7 + 1, 30 * 2 + 1)
    assert read_tiles(out, "model.layers.29.mlp.down_proj.weight").shape == (576, 1536)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([[1, 2], [3, np.nan]]), "NaN at row 1, column 1"),
        (np.array([[1, 1e300]]), "infinity at row 0, column 1"),
        (np.zeros(4), "1-dimensional"),
        (np.zeros((0, 4)), "no matrix"),
        (np.zeros((2, 2), np.int32), "'<i4'"),
        (np.zeros((2, 2), "f4,f4"), "records"),
    ],
)
def test_bad_matrices_are_refused(lowbit, npy, out, array, cause):
    source = npy(array)
    assert cause in lowbit.fails("pack", source, "-o", out, "--tile", "8x4")
    assert list(out.parent.iterdir()) == [source]


def test_integer_tensors_are_refused(lowbit, tmp_path, out):
    save_file({"qweight": np.zeros((2, 2), np.int32)}, tmp_path / "q.safetensors")
    assert "'qweight' is stored as I32" in lowbit.fails("pack", tmp_path / "q.safetensors", "-o", out, "--tile", "8x4")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--tile 32", "such as 32x32"),
        ("--tile 0x4", "from 1 to"),
        ("--tile 8x4x2", "such as 32x32"),
        ("--tile 3x3", "half a byte"),
        ("--tile 8x4 --scale 0", "tensor, row or"),
        ("--tile 8x4 --tile-order nn", "nk or kn"),
        ("--tile 8x4 --signed --offset", "either"),
        ("--signed", "needs --tile"),
    ],
)
def test_bad_flags_are_usage_errors(lowbit, npy, out, flags, cause):
    done = lowbit.run("pack", npy(MATRIX), "-o", out, *flags.split())
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("name", ["tiles.safetensors", "tiles.lowbit"])
def test_run_says_what_the_file_is(lowbit, npy, tmp_path, name):
    lowbit("pack", npy(MATRIX), "-o", tmp_path / "tiles", "--tile", "8x4")
    (tmp_path / "tiles").rename(tmp_path / name)
    assert "tiles for an accelerator" in lowbit.fails("run", tmp_path / name, "-p", "Hi")


def test_the_docs_show_the_real_drawing(lowbit):
    command, drawing = re.search(r"```console\n\$ lowbit (.*?)\n(.*?)```", DOCS, re.DOTALL).groups()
    assert lowbit(*command.split()).stdout == drawing


@pytest.mark.parametrize(("order", "nibble"), [("nk", "high"), ("kn", "low")])
def test_the_drawing_is_where_the_weights_land(lowbit, npy, out, order, nibble):
    flags = ["--tile", "6x40", "--tile-order", order, "--nibble-order", nibble]
    integers = np.random.default_rng(2).integers(-7, 8, (6, 40))
    lowbit("pack", npy(integers.astype(np.float32)), "-o", out, "--scale", "tensor", *flags)
    tile = load_file(out)["weight.tiles"][0, 0].tolist()
    drawn = [[] for _ in integers]
    for row, cells in re.findall(r"^n(\d+) (.*)", lowbit("inspect", "--layout", *flags).stdout, re.MULTILINE):
        drawn[int(row)] += [(tile[int(cell[:-1])] >> 4 * (cell[-1] == "H") & 15) - 8 for cell in cells.split()]
    assert drawn == integers.tolist()


def test_a_packed_model_is_not_a_source(lowbit, smol, tmp_path, out):
    lowbit("pack", smol, "-o", tmp_path / "smol.lowbit")
    assert "unpack" in lowbit.fails("pack", tmp_path / "smol.lowbit", "-o", out, "--tile", "8x4")
