"""What `quantize` writes, in the programs that it writes for, and its quality against llama.cpp's quantizer."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from support import tiny_models as tiny
from support.tiny_cases import CASES

BEST_RECIPE = ("--weights", "iq4_nl", "--method", "awq+gptq")
BEST_RECIPE += ("--tensor", "ffn_down=iq4_xs", "--tensor", "attn_[kv]=q5_0")


@pytest.mark.parametrize("case", ["llama-biases", "qwen3", "gemma3", "phi4-mini"])
def test_transformers_runs_the_folder(lowbit, tmp_path, case):
    model = tiny.write_folder(tmp_path / "model", CASES[case])
    options = ("--weights", "hif4", "--method", "svdquant+gptq", "--rank", 4, "--calibration", "-")
    for name in ("out.lowbit", "decoded"):
        lowbit("quantize", model, "-o", tmp_path / name, *options, input=tiny.TEXT)
    theirs, loading = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "decoded", output_loading_info=True)
    assert not any(loading.values())
    ours = tiny.logits(lowbit, tmp_path / "out.lowbit")
    with torch.no_grad():
        expected = theirs(torch.tensor([tiny.tokenizer().encode(tiny.TEXT).ids[: len(ours)]])).logits[0]
    tiny.assert_close(ours, expected.numpy())


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, errors="replace")


@pytest.fixture(scope="module")
def wikitext():
    """The test set, and the validation set beside it."""
    if "LOWBIT_WIKITEXT" not in os.environ:
        pytest.skip("set LOWBIT_WIKITEXT to wiki.test.raw")
    test = Path(os.environ["LOWBIT_WIKITEXT"])
    return test, test.with_name("wiki.valid.raw")


@pytest.mark.parametrize(("weights", "method"), [("iq4_nl", "awq+gptq"), ("nvfp4", "smoothquant")])
def test_llama_cpp_runs_the_gguf(lowbit, smol, llama_cpp_bin, wikitext, tmp_path, weights, method):
    (test, valid), model, window = wikitext, tmp_path / "model.gguf", 256
    calibration = ("--calibration", valid, "--calibration-tokens", 256)
    lowbit("quantize", smol, "-o", model, "--weights", weights, "--method", method, *calibration)
    text = tmp_path / "text.txt"
    text.write_text(test.read_text()[:4000])
    report = run(llama_cpp_bin / "llama-perplexity", "-m", model, "-f", text, "-c", window, "-b", window, "--chunks", 1)
    theirs = float((report.stdout + report.stderr).split("PPL = ")[1].split()[0])

    # llama.cpp scores the second half of a window only.
    lowbit("eval", model, "--text", text, "-c", window, "--chunks", 1, "--save-logits", tmp_path / "logits.npy")
    logits = torch.from_numpy(np.load(tmp_path / "logits.npy")[window // 2 : window - 1])
    targets = torch.tensor(lowbit.json("tokenize", model, "-f", text)["ids"][window // 2 + 1 : window])
    assert torch.nn.functional.cross_entropy(logits, targets).exp().item() == pytest.approx(theirs, rel=0.03)


@pytest.mark.parametrize(
    ("target", "most_kl"),
    [(("--size", "74MB"), 0.06), (("--bits", 4.05), 0.055), (("--bits", 3.05), 0.2), (("--bits", 2.05), 0.75)],
)
def test_quality_at_a_size(lowbit, smol, wikitext, tmp_path, target, most_kl):
    (test, valid), model = wikitext, tmp_path / "model.lowbit"
    head = ("--head", "q8_0") if target[0] == "--bits" else ()
    made = lowbit.json("quantize", smol, "-o", model, *target, *head, "--calibration", valid)
    assert made["bits_per_weight"] <= target[1] if head else made["bytes"] <= 74e6
    assert lowbit.json("eval", model, "--text", test, "-c", 512, "--chunks", 4, "--against", smol)["kl"] <= most_kl


def test_the_best_recipe_beats_llama_cpp_by_30_percent(lowbit, smol, llama_cpp_bin, wikitext, tmp_path):
    test, valid = wikitext
    floats, importance, ours = tmp_path / "f32.gguf", tmp_path / "imatrix.gguf", tmp_path / "ours.gguf"
    lowbit("quantize", smol, "-o", floats, "--weights", "f32")
    run(
        llama_cpp_bin / "llama-imatrix",
        "-m",
        floats,
        "-f",
        valid,
        "-c",
        512,
        "--chunks",
        16,
        "--no-ppl",
        "-o",
        importance,
    )
    theirs = [tmp_path / f"{name}.gguf" for name in ("Q4_0", "IQ4_NL")]
    for file in theirs:
        options = ("--imatrix", importance, "--token-embedding-type", "q8_0", "--output-tensor-type", "q8_0")
        run(llama_cpp_bin / "llama-quantize", *options, floats, file, file.stem)
    lowbit("quantize", smol, "-o", ours, *BEST_RECIPE, "--calibration", valid, "--calibration-tokens", 16 * 512)

    def kl(file):
        return lowbit.json("eval", file, "--text", test, "-c", 512, "--chunks", 8, "--against", smol)["kl"]

    assert ours.stat().st_size <= min(file.stat().st_size for file in theirs)
    assert kl(ours) <= 0.7 * min(map(kl, theirs))
