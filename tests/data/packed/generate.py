"""Makes the files of a new version of the format: `python tests/data/packed/generate.py build/lowbit`.

Files of earlier versions stay as they are. Every later release must open them.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent))

from support import tiny_gguf, tiny_models, tiny_ternary  # noqa: E402
from support.tiny_cases import CASES  # noqa: E402

VERSION = 1
LLAMA = CASES["llama"].changed(num_hidden_layers=1)
PHI3 = replace(CASES["phi3-window"].changed(num_hidden_layers=1, tie_word_embeddings=True), dtype="BF16")


def write_sources(folder):
    """A GGUF file with interleaved heads, a folder with stacked projections, and ternary rows of an odd length."""
    bitnet = tiny_ternary.CASES["packed-odd"]
    weights = tiny_gguf.seeded_quantized_weights(LLAMA, "Q4_0")
    return {
        "gguf": tiny_gguf.write_gguf(folder / "source.gguf", LLAMA, weights, "Q4_0"),
        "folder": tiny_models.write_folder(folder / "source", PHI3),
        "ternary": tiny_ternary.write_gguf(folder / "trits.gguf", bitnet, tiny_ternary.gguf_weights(bitnet, "i2_s")),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for kind, source in write_sources(Path(scratch)).items():
            output = HERE / f"v{VERSION}-{kind}.lowbit"
            if not output.exists():
                subprocess.run([sys.argv[1], "pack", source, "-o", output, "--target", "avx2"], check=True)
