"""The trellis formats in numpy, as docs/internals/trellis.md defines them. Running it prints the golden vectors."""

import re
from pathlib import Path

import numpy as np

PAGE = Path(__file__).resolve().parents[2] / "docs/internals/trellis.md"


def page_table(heading):
    """The lists of numbers in each row of the table under this heading, by the format's bits."""
    section = PAGE.read_text().split(f"# {heading}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| `trellis(\d)` \|(.*)\|$", section, re.MULTILINE)
    return {int(bits): [np.float32(cell.split()) for cell in cells.split("|")] for bits, cells in rows}


def plane(words, bits):
    """From [rows, runs, words, 4] bytes to the codes [rows, runs, 32]."""
    fields = words[..., None, :] >> np.arange(0, 8, bits)[:, None] & (1 << bits) - 1
    return fields.reshape(*words.shape[:2], 32)


def integers(codes, bits):
    """`codes` is [rows, bytes], without the scales."""
    low_bits, rows = bits & ~1, len(codes)
    words = codes.reshape(rows, -1, bits, 4).astype(int)
    low = plane(words[:, :, :low_bits], low_bits).reshape(rows, -1)

    def before(lags):
        return np.pad(low, [(0, 0), (lags * 32 // low_bits, 0)])[:, : low.shape[1]]

    index = low ^ before(1) ^ before(4)
    if bits % 2:
        high = plane(words[:, :, low_bits:], 1).reshape(rows, -1, 8, 4)
        index |= (high[:, :, [0, 2, 4, 6, 1, 3, 5, 7]] if bits == 3 else high).reshape(rows, -1) << low_bits
    levels = page_table("Levels")[bits][0][index]
    return np.where(before(2) >> low_bits - 1, -1 - levels, levels)


def scales(stored):
    return (stored.copy().view("<u2").astype(np.uint32) << 16).view(np.float32)


def decode(rows, bits):
    places = np.arange(64)
    hadamard = (-1.0) ** np.bitwise_count(places[:, None] & places) / 8
    signs = (-1.0) ** np.bitwise_count(places >> 3 & places & 7)
    plain = integers(rows[:, 2:], bits).reshape(len(rows), -1, 64) @ hadamard * signs
    return np.float32(plain.reshape(len(rows), -1)) * scales(rows[:, :2])


def golden_row(bits):
    return np.uint8([[0x80, 0x3F, *((37 * np.arange(16 * bits) + 11) % 256)]])


def read_strips(packed, entry):
    """The integers and the row scales of a matrix that `inspect` lists."""
    (rows, inputs), height, bits = entry["shape"], entry["tile_rows"], int(entry["format"][-1])
    strips = np.fromfile(packed, np.uint8, entry["bytes"], offset=entry["offset"]).reshape(-(-rows // height), -1)
    codes = strips[:, 2 * height :].reshape(len(strips), -1, height, 4).swapaxes(1, 2).reshape(-1, inputs * bits // 8)
    return integers(codes[:rows], bits), scales(strips[:, : 2 * height]).reshape(-1, 1)[:rows]


if __name__ == "__main__":
    for bits in range(2, 6):
        row = golden_row(bits)
        cells = (
            " ".join(f"{value:g}" for value in part[0, -count:])
            for part, count in ((integers(row[:, 2:], bits), 8), (decode(row, bits), 4))
        )
        print(f"| `trellis{bits}` | {' | '.join(cells)} |")
