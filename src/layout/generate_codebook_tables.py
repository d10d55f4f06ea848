"""Writes codebook_tables.cpp from the grids of the `gguf` package: python generate_codebook_tables.py"""

from pathlib import Path

import numpy as np
from gguf import quants

HEAD = """\
// Written by generate_codebook_tables.py. The grids are those of ggml's IQ types; see NOTICE.

#include "layout/codebook.h"

namespace lowbit::codebooks {

// clang-format off
"""
TAIL = """\
// clang-format on

}  // namespace lowbit::codebooks
"""
WORDS_IN_LINE = 9


def grid_codes(name: str) -> np.ndarray:
    """[entries, 4 or 8]: each value's rank among the values that the grid uses."""
    kind = getattr(quants, name)
    kind.init_grid()
    return np.asarray(np.searchsorted(kind.grid_map, kind.grid.reshape(kind.grid_shape)))


def table(name: str, codes: np.ndarray) -> str:
    shifts = [i % 4 * 8 + i // 4 * 4 for i in range(codes.shape[1])]
    words = [f"0x{word:08x}," for word in (codes << shifts).sum(axis=1)]
    lines = ("    " + " ".join(words[at : at + WORDS_IN_LINE]) + "\n" for at in range(0, len(words), WORDS_IN_LINE))
    return f"const uint32_t {name}[{len(words)}] = {{\n{''.join(lines)}}};\n"


def main() -> None:
    # IQ1 takes the codes 3 to 5 of kIq2Levels with a positive delta, and 11 to 13 with a negative one.
    trits = grid_codes("IQ1_S")
    tables = [table("kIq1", np.concatenate([trits + 3, trits + 11]))]
    for name in ("IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"):
        tables.append(table("k" + name.title().replace("_", ""), grid_codes(name)))
    Path(__file__).with_name("codebook_tables.cpp").write_text(HEAD + "\n".join(tables) + TAIL)


if __name__ == "__main__":
    main()
