"""Perplexity of both SmolLM2 models: at full precision, and from the files that llama-quantize makes of them.

LOWBIT_WIKITEXT names WikiText-2's wiki.test.raw. Without it the text is the project's own manual.
"""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from support.tiny_models import FULL_PRECISION

ROOT = Path(__file__).resolve().parents[2]
WIKITEXT = os.environ.get("LOWBIT_WIKITEXT")
WINDOWS = ("-c", "512", "--chunks", "8")
# From tools/reference_perplexity.py, with transformers 5.17.
ON_WIKITEXT = {"135M": 23.44108, "360M": 17.64724}

pytestmark = pytest.mark.parametrize("size", ON_WIKITEXT)


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def folder_of(size):
    return snapshot_download(f"HuggingFaceTB/SmolLM2-{size}-Instruct", allow_patterns=["*.json", "model.safetensors"])


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    if WIKITEXT:
        return WIKITEXT
    path = tmp_path_factory.mktemp("text") / "manual.txt"
    path.write_bytes(b"".join(page.read_bytes() for page in sorted(ROOT.glob("docs/*/*.md"))))
    return path


@pytest.fixture(scope="module")
def float_gguf(tmp_path_factory, llama_cpp_source):
    @functools.cache
    def convert(size):
        path = tmp_path_factory.mktemp(size) / "bf16.gguf"
        converter = llama_cpp_source / "convert_hf_to_gguf.py"
        output_of(sys.executable, converter, folder_of(size), "--outtype", "bf16", "--outfile", path)
        return path

    return convert


def test_full_precision(lowbit, text, size):
    if WIKITEXT:
        expected = {"perplexity": ON_WIKITEXT[size], "tokens": 4088}
    else:
        script = ROOT / "tools/reference_perplexity.py"
        expected = json.loads(output_of(sys.executable, script, folder_of(size), text, *WINDOWS))
    result = lowbit.json("eval", folder_of(size), "--text", text, *WINDOWS, *FULL_PRECISION)
    print(size, "full precision", result["perplexity"], "transformers", expected["perplexity"])
    assert result["tokens"] == expected["tokens"]
    assert result["perplexity"] == pytest.approx(expected["perplexity"], rel=1e-4)


def test_the_gguf_has_the_folders_logits(lowbit, text, float_gguf, size):
    options = ("--text", text, "-c", 80, "--chunks", 1, *FULL_PRECISION)
    from_gguf, from_folder = (lowbit.json("eval", model, *options) for model in (float_gguf(size), folder_of(size)))
    assert from_gguf["logits_hash"] == from_folder["logits_hash"]


@pytest.mark.parametrize("kind", ["Q4_0", "Q4_K_M", "Q8_0"])
def test_integer_arithmetic_costs_under_one_percent(lowbit, text, float_gguf, llama_cpp_bin, tmp_path, size, kind):
    model = tmp_path / f"{kind}.gguf"
    output_of(llama_cpp_bin / "llama-quantize", float_gguf(size), model, kind)
    default, exact = (
        lowbit.json("eval", model, "--text", text, *WINDOWS, *options)["perplexity"] for options in ((), FULL_PRECISION)
    )
    print(size, kind, default, "in f32", exact)
    assert default <= 1.01 * exact
