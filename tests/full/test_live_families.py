"""Every family against `transformers` itself, as llama.cpp converts it, and openPangu against llama.cpp."""

import functools
import subprocess
import sys

import gguf
import numpy as np
import pytest
from support import convert_with_llama_cpp
from support import tiny_models as tiny
from support.recorded_logits import live, load_in_transformers, recorded, sample
from support.tiny_cases import CASES, CONVERTIBLE_CASES, GGUF_CASES, long_rope
from support.tiny_mxfp4 import with_mxfp4_experts
from support.tiny_rotated import ROTATED_CASES
from support.tiny_variants import FOLDER_VARIANTS, GGUF_VARIANTS


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return functools.cache(lambda name: load_in_transformers(CASES[name], tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def converted(tmp_path_factory, llama_cpp_source):
    folders = {name: tiny.write_folder(tmp_path_factory.mktemp(name), CASES[name]) for name in CONVERTIBLE_CASES}
    # The converter cannot rotate experts that have a tensor each.
    for name in ROTATED_CASES.keys() - {"experts"}:
        folders[name] = ROTATED_CASES[name].write_folder(tmp_path_factory.mktemp(name))
    command = [sys.executable, convert_with_llama_cpp.__file__, llama_cpp_source, *folders.values()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return {name: folder / "model.gguf" for name, folder in folders.items()}


@pytest.mark.parametrize("name", CASES)
def test_every_logit(lowbit, reference, tmp_path, name):
    expected = live(reference(name))
    tiny.assert_close(recorded(name), sample(expected))
    tiny.assert_close(tiny.logits(lowbit, tiny.write_folder(tmp_path, CASES[name])), expected)


@pytest.mark.parametrize("name", CASES)
def test_saved_by_transformers(lowbit, reference, tmp_path, name):
    reference(name).save_pretrained(tmp_path, max_shard_size="300KB")
    tiny.write_tokenizer(tmp_path)
    tiny.assert_close(tiny.logits(lowbit, tmp_path), live(reference(name)))


@pytest.mark.parametrize("name", CONVERTIBLE_CASES)
def test_converted_by_llama_cpp(lowbit, reference, converted, name):
    # The converter drops the rows of Gemma's embedding that no token reaches.
    vocabulary = tiny.tokenizer().get_vocab_size() if name.startswith("gemma") else None
    tiny.assert_close(tiny.logits(lowbit, converted[name]), live(reference(name))[:, :vocabulary])


def test_mxfp4_experts_against_transformers(lowbit, tmp_path):
    import torch
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    case, published, decoded = with_mxfp4_experts(CASES["gpt-oss"])
    name = "model.layers.0.mlp.experts.gate_up_proj"
    parts = (torch.tensor(published[f"{name}_{part}"]) for part in ("blocks", "scales"))
    np.testing.assert_array_equal(convert_moe_packed_tensors(*parts, dtype=torch.float32), decoded[name])
    expected = live(load_in_transformers(CASES["gpt-oss"], tmp_path / "decoded", decoded))
    tiny.assert_close(tiny.logits(lowbit, tiny.write_folder(tmp_path / "published", case, published)), expected)


@pytest.mark.parametrize("name", [name for name in GGUF_CASES if not name.startswith(("gemma3", "llama3"))])
def test_conversion_keeps_the_hash(lowbit, converted, name):
    """Gemma's file has fewer logits, and Llama 3's has divisors that depend on how torch rounds."""
    file, folder = (tiny.evaluate(lowbit, m, "--weights", "q8_0") for m in (converted[name], converted[name].parent))
    assert file["logits_hash"] == folder["logits_hash"]


def read_log_probabilities(path):
    """The first window of llama-perplexity's file: its tokens, its second half's log-probabilities, and their step.

    After an 8-byte tag come the window's length, the vocabulary, the windows and all tokens, as i32. Each row is then
    an f32 step, an f32 origin and a u16 per token, padded to an even count. Code 0 stands for anything lower too.
    """
    length, vocabulary, windows = np.fromfile(path, "<i4", 3, offset=8).tolist()
    tokens = np.fromfile(path, "<i4", length, offset=20)
    row = np.dtype([("step", "<f4"), ("origin", "<f4"), ("codes", "<u2", vocabulary + vocabulary % 2)])
    rows = np.fromfile(path, row, length - 1 - length // 2, offset=20 + 4 * length * windows)
    codes = rows["codes"][:, :vocabulary]
    assert np.all((codes == 0).sum(axis=1) <= 2)
    return tokens.tolist(), rows["origin"][:, None] + rows["step"][:, None] * codes, rows["step"].max()


def assert_as_llama_cpp(lowbit, llama_cpp_bin, scratch, file, models, tolerance=tiny.TOLERANCE):
    (scratch / "text").write_text(tiny.TEXT)
    options = ["-c", tiny.LENGTH, "-b", tiny.LENGTH, "--chunks", 1, "-t", 1, "-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    options += ["-m", file, "-f", scratch / "text", "--no-escape"]
    options += ["--save-all-logits", scratch / "logits"]
    subprocess.run([llama_cpp_bin / "llama-perplexity", *map(str, options)], check=True, capture_output=True)
    tokens, expected, step = read_log_probabilities(scratch / "logits")
    assert tokens == tiny.tokenizer().encode(tiny.TEXT).ids[: tiny.LENGTH]

    for model in models:
        logits = tiny.logits(lowbit, model)[tiny.LENGTH // 2 :]
        actual = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance + step / 2)


def test_pangu_against_llama_cpp(lowbit, converted, llama_cpp_bin, tmp_path):
    folder = tiny.write_folder(tmp_path / "folder", CASES["pangu"])
    assert_as_llama_cpp(lowbit, llama_cpp_bin, tmp_path, converted["pangu"], [converted["pangu"], folder])


@pytest.mark.parametrize(
    "name",
    [
        "llama-biases",
        "llama3",
        "llama-linear",
        "mistral",
        "qwen2-yarn",
        "qwen3",
        "smollm3",
        "phi4-mini",
        "pangu",
        "gemma3-linear",
        "qwen35",
        "qwen35-moe",
        "lfm2",
        "lfm2-moe",
        "lfm3",
        "granite4",
        "granite4-moe",
        "gemma4-small",
        "gemma4-moe",
        "ministral3",
    ],
)
def test_llama_cpp_runs_what_unpack_writes(lowbit, llama_cpp_bin, tmp_path, name):
    # llama.cpp takes the norms' epsilon for the length of DeltaNet's keys too. In published models the two are equal.
    case = CASES[name].changed(rms_norm_eps=1e-6) if name.startswith("qwen35") else CASES[name]
    folder = tiny.write_folder(tmp_path / "folder", case)
    lowbit("pack", folder, "-o", tmp_path / "a.lowbit", "--weights", "f32")
    lowbit("unpack", tmp_path / "a.lowbit", "-o", tmp_path / "a.gguf")
    # llama.cpp reads GELU from a table of f16, which is exact to one part in a thousand, in each of seven layers.
    tolerance = 7e-3 if name.startswith("gemma") else tiny.TOLERANCE
    assert_as_llama_cpp(lowbit, llama_cpp_bin, tmp_path, tmp_path / "a.gguf", [folder], tolerance)


@pytest.mark.parametrize("name", ROTATED_CASES)
def test_rotated_weights_against_transformers_and_llama_cpp(lowbit, converted, llama_cpp_bin, tmp_path, name):
    rotated, ours = ROTATED_CASES[name], tmp_path / "ours.gguf"
    folder = rotated.write_folder(tmp_path / "folder")
    theirs = converted.get(name) or rotated.write_gguf(tmp_path / "theirs.gguf")
    expected = live(load_in_transformers(rotated.case, tmp_path / "plain", rotated.plain_weights()))
    for model in (theirs, folder):
        tiny.assert_close(tiny.logits(lowbit, model), expected)
    lowbit("quantize", folder, "-o", ours, "--weights", "f32")
    for file in (theirs, ours):
        assert_as_llama_cpp(lowbit, llama_cpp_bin, tmp_path, file, [file])


def test_llama_cpp_runs_a_llama_with_long_rope(lowbit, llama_cpp_bin, tmp_path):
    scaling = long_rope(8, rope_type="longrope", original_max_position_embeddings=64)
    folder = tiny.write_folder(tmp_path / "folder", CASES["llama"].changed(rope_scaling=scaling))
    lowbit("quantize", folder, "-o", tmp_path / "a.gguf", "--weights", "f32")
    assert_as_llama_cpp(lowbit, llama_cpp_bin, tmp_path, tmp_path / "a.gguf", [folder, tmp_path / "a.gguf"])


@pytest.mark.parametrize("name", GGUF_VARIANTS)
def test_gguf_variant_against_llama_cpp(lowbit, llama_cpp_bin, tmp_path, name):
    # Against weights of 16 bits, llama.cpp would round its activations.
    file = GGUF_VARIANTS[name].write(tmp_path / "model.gguf", "F32")
    tolerance = 7e-3 if GGUF_VARIANTS[name].case.startswith("gemma3") else tiny.TOLERANCE
    assert_as_llama_cpp(lowbit, llama_cpp_bin, tmp_path, file, [file], tolerance)


@pytest.mark.parametrize("name", FOLDER_VARIANTS)
def test_folder_variant_against_transformers(lowbit, tmp_path, name):
    import torch
    from transformers import AutoModelForCausalLM

    folder = FOLDER_VARIANTS[name].write(tmp_path)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    tiny.assert_close(tiny.logits(lowbit, folder), live(model.eval()))


@pytest.mark.parametrize(
    "name", ["llama3", "llama-linear", "llama-yarn", "mistral", "qwen3", "smollm3", "phi3-window", "phi4-mini", "pangu"]
)
def test_quantize_writes_the_converters_keys(lowbit, converted, tmp_path, name):
    def keys(file):
        return {key: (field.types, field.contents()) for key, field in gguf.GGUFReader(file).fields.items()}

    lowbit("quantize", converted[name].parent, "-o", tmp_path / "a.gguf", "--weights", "f32")
    ours, theirs = keys(tmp_path / "a.gguf"), keys(converted[name])
    del theirs["GGUF.kv_count"]
    assert {key: ours.get(key) for key in theirs} == theirs
