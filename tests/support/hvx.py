"""Runs the HVX library under qemu on a packed file, and works out in numpy what it must give."""

import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import pytest
from support import tiny_models as tiny

PROGRAM = Path(__file__).resolve().parents[2] / "build/hexagon/run_hvx"
STRIP, FOLD = 128, 32
BY_ROW = ("i4/row", "i2_s", "trellis4/row")

needs_hexagon = pytest.mark.skipif(
    not (PROGRAM.is_file() and shutil.which("qemu-hexagon")), reason="needs qemu-hexagon and `make hexagon-program`"
)


@dataclass(frozen=True)
class Weights:
    """A source tensor: its integers, and the scale of each of them."""

    integers: np.ndarray
    scales: np.ndarray


def gguf_weights(blocks, kind):
    """The `gguf` package decodes the integers, from the same blocks with scales of 1."""
    size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    unit = np.array(blocks).reshape(len(blocks), -1, block_bytes)
    if kind.name == "MXFP4":
        scales = np.ldexp(np.float32(1), unit[..., 0].astype(int) - 128)
        unit[..., 0] = 128
    else:
        field = unit[..., -2:] if kind.name == "TQ2_0" else unit[..., :2]
        scales = field.copy().view("<f2")[..., 0].astype(np.float32)
        field[:] = np.float16([1]).view(np.uint8)
    return Weights(gguf.dequantize(unit.reshape(blocks.shape), kind), scales.repeat(size, 1))


def stored_matrices(lowbit, packed):
    return [entry for entry in lowbit.json("inspect", packed, "-t", 1)["stored"] if "encoding" in entry]


def activations(tokens, inputs):
    """Of many tokens, the first three and the last three are the extremes."""
    codes = tiny.seeded_bytes(f"{tokens} tokens", tokens * inputs).view(np.int8).reshape(tokens, inputs).copy()
    if tokens > 6:
        codes[:3] = codes[-3:] = [[127], [-127], [-128]]
    return codes


def request(entry, codes, extra_strips=0, room_shift=0, sums_shift=0, keeps_input=False):
    stored = entry["encoding"].encode(), entry["tile_rows"], *entry["shape"], entry["offset"], entry["bytes"]
    strips = -(-entry["shape"][0] // STRIP) + extra_strips
    return struct.pack("<32s10I", *stored, len(codes), strips, room_shift, sums_shift, keeps_input) + codes.tobytes()


def run(packed, requests):
    return subprocess.run(["qemu-hexagon", PROGRAM, packed], input=requests, capture_output=True)


def source_rows(entry):
    """As docs/internals/packed-file.md says."""
    rows, head = np.arange(entry["shape"][0]), entry["interleaved_head"]
    if head:
        within = rows % head
        rows += 2 * (within % (head // 2)) + within // (head // 2) - within
    return entry["first_row"] + rows


def expected(entry, weights, codes):
    """Sums as [fold, token, row], and scales as [fold, row]. Doubles hold the sums exactly."""
    integers, scales = (part[source_rows(entry)] for part in (weights.integers, weights.scales))
    fold = codes.shape[1] if entry["encoding"] in BY_ROW else FOLD
    parts = [slice(at, at + fold) for at in range(0, codes.shape[1], fold)]
    sums = [codes[:, part].astype(float) @ integers[:, part].T.astype(float) for part in parts]
    return np.stack(sums), scales[:, ::fold].T


def check_matrices(packed, entries, weights, token_counts):
    """`weights` has the source's tensors by name."""
    jobs = [(entry, activations(tokens, entry["shape"][1])) for entry in entries for tokens in token_counts]
    done = run(packed, b"".join(request(*job) for job in jobs))
    assert done.returncode == 0, done.stderr
    output = np.frombuffer(done.stdout, "<i4")
    for entry, codes in jobs:
        sums, scales = expected(entry, weights[entry["name"]], codes)
        folds, tokens, rows = sums.shape
        strips = -(-rows // STRIP)
        reply, output = np.split(output, [strips * (tokens + 1) * folds * STRIP])
        reply = np.concatenate(reply.reshape(strips, -1, STRIP), -1)[:, :rows]
        where = f"{entry['name']}, {tokens} tokens"
        np.testing.assert_array_equal(reply[:-folds].reshape(sums.shape), sums, where)
        np.testing.assert_array_equal(reply[-folds:].view("<f4"), scales, where)
    assert jobs and output.size == 0
