"""`quantize` with trellises, a size target, a text that the model writes, presets and importance matrices."""

import json
import subprocess

import gguf
import numpy as np
import pytest
from support import tiny_adapters, tiny_embedders
from support import tiny_models as tiny
from support.importance_files import write_importance
from support.same_bits import logits_hash
from support.tiny_cases import CASES, WIDE

TEXT = (tiny.seeded_bytes("calibration", 1400) % 95 + 32).tobytes().decode()
CASE = WIDE.changed(intermediate_size=256)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("model"), CASE, tiny.with_weak_directions(CASE))


@pytest.fixture
def quantize(lowbit, tmp_path):
    def run(source, *options, name="out.lowbit", text=TEXT):
        calibration = ("--calibration", "-") if text else ()
        return lowbit.json("quantize", source, "-o", tmp_path / name, "-t", 1, *calibration, *options, input=text)

    return run


def kl(lowbit, result, original):
    return tiny.evaluate(lowbit, result["path"], "--against", original, "-t", 1)["kl"]


def test_gptq_on_a_trellis_beats_rounding_and_gguf_at_that_size(lowbit, quantize, model):
    plain, searched, standard = (
        kl(lowbit, quantize(model, "--weights", weights, "--method", method), model)
        for weights, method in [("trellis3", "rtn"), ("trellis3", "gptq"), ("q3_k", "gptq")]
    )
    # A bit for each weight quarters the divergence, and q3_k has 0.375 more.
    assert searched < 0.1 * plain and searched < 0.8 * standard * 4**0.375


@pytest.mark.parametrize("weights", ["trellis4", "iq4_nl"])
def test_gptq_improves_the_head(lowbit, quantize, model, weights):
    rounded, searched = (
        kl(lowbit, quantize(model, "--weights", "keep", "--head", weights, "--method", method), model)
        for method in ("rtn", "gptq")
    )
    assert searched < 0.9 * rounded


@pytest.mark.parametrize("repeats_head", [False, True])
def test_channel_scales_reach_every_reader(lowbit, quantize, tmp_path, repeats_head):
    case = CASE.changed(tie_word_embeddings=True)
    tensors = tiny.weights(case)
    source = tiny.write_folder(
        tmp_path / "tied",
        case,
        tensors | ({"lm_head.weight": tensors["model.embed_tokens.weight"]} if repeats_head else {}),
    )
    lora = tiny_adapters.write_adapter(tmp_path / "lora", tiny_adapters.factors(case))
    options = ("--weights", "trellis4", "--head", "trellis5", "--method", "gptq")
    packed, folder = (quantize(source, *options, name=name)["path"] for name in ("a.lowbit", "decoded"))
    again = quantize(packed, "--weights", "f32", "--method", "gptq", name="b.lowbit")["path"]
    expected = tiny.logits(lowbit, folder, (*tiny.FULL_PRECISION, "--lora", lora), 48)
    for result in (packed, again):
        tiny.assert_close(tiny.logits(lowbit, result, (*tiny.FULL_PRECISION, "--lora", lora), 48), expected)
    assert "keep a .lowbit file" in lowbit.fails("unpack", packed, "-o", tmp_path / "a.gguf")


@pytest.mark.parametrize("name", ["a.lowbit", "a.gguf"])
def test_a_larger_size_is_kept_to_and_loses_less(lowbit, quantize, model, name):
    results = [quantize(model, "--size", f"{size}kB", name=name) for size in (260, 340)]
    for result, size in zip(results, (260_000, 340_000), strict=True):
        assert size - 60_000 < result["bytes"] <= size
    assert results[0]["weights"].startswith("trellis") == (name == "a.lowbit")
    assert results[1]["kl"] < results[0]["kl"] / 2
    assert results[1]["kl"] == pytest.approx(kl(lowbit, results[1], model), rel=0.7)


@pytest.mark.parametrize(
    "options", [("--tensor", "blk=trellis3"), ("--activations", "nvfp4-calibrated"), ("--method", "awq")]
)
def test_what_calibration_adds_to_a_deep_model_counts_in_its_size(lowbit, quantize, tmp_path, options):
    source = tiny.write_folder(tmp_path / "model", CASES["llama"].changed(num_hidden_layers=40, intermediate_size=64))
    options += ("--calibration-tokens", 16)
    least = lowbit.fails("quantize", source, "-o", tmp_path / "out.lowbit", "--size", "1kB", *options).split()[-1]
    assert (
        quantize(source, "--size", least, *options, text=TEXT[:100])["bytes"] <= float(least.removesuffix("MB")) * 1e6
    )


def test_an_embedders_table_is_no_head(lowbit, quantize, tmp_path):
    source = tiny_embedders.write_folder(tmp_path / "model", "qwen3")
    options = ("--weights", "keep", "--head", "iq4_nl", "--method")
    rounded, calibrated = (
        tiny_embedders.results(lowbit, quantize(source, *options, method)["path"], "qwen3")
        for method in ("rtn", "gptq")
    )
    np.testing.assert_allclose(calibrated, rounded, atol=1e-5)


def test_bits_leave_out_what_is_named(lowbit, quantize, model):
    result = quantize(model, "--bits", 3.2, "--head", "q8_0")
    assert 2.9 < result["bits_per_weight"] <= 3.2 and result["head"] == "q8_0"
    assert quantize(model, "--bits", 3.2, "--tensor", "ffn_up=f16")["formats"]["f16"] == 256 * 256


@pytest.mark.parametrize(("option", "name"), [("--size", "a.lowbit"), ("--size", "a.gguf"), ("--bits", "a.lowbit")])
def test_too_small_a_target_gives_the_least_that_works(lowbit, quantize, model, tmp_path, option, name):
    error = lowbit.fails("quantize", model, "-o", tmp_path / name, option, "1kB" if option == "--size" else 1)
    assert list(tmp_path.iterdir()) == []
    assert quantize(model, option, error.split(option)[1].split()[0], name=name)["kl"] > 0


@pytest.mark.parametrize("case", ["qwen35-moe", "lfm2-moe", "gemma4-small", "phi3-window", "granite4"])
def test_experts_and_recurrent_blocks_take_a_size(lowbit, quantize, tmp_path, case):
    source = tiny.write_folder(tmp_path / "model", CASES[case])
    fine, coarse = (quantize(source, "--bits", bits, "--calibration-tokens", 256) for bits in (9, 5.2))
    assert any(format.startswith("trellis") for format in coarse["formats"])
    rounded = quantize(source, "--bits", 5.2, "--method", "rtn")
    assert fine["kl"] < coarse["kl"] < rounded["kl"]


def test_the_model_writes_the_same_text_on_any_threads(lowbit, quantize, model, tmp_path):
    options = ("--weights", "q4_0", "--method", "gptq", "--calibration-tokens", 600)
    results = [quantize(model, *options, "-t", threads, name=f"{threads}.gguf", text=None) for threads in (1, 3)]
    assert results[0]["calibration_tokens"] == 600
    assert (tmp_path / "1.gguf").read_bytes() == (tmp_path / "3.gguf").read_bytes()
    assert kl(lowbit, results[0], model) < kl(lowbit, quantize(model, "--weights", "q4_0", text=None), model)


def test_calibration_comes_from_all_over_the_text(lowbit, quantize, model):
    options = ("--weights", "q4_0", "--method", "gptq", "--calibration-tokens", 256)
    assert (
        len({logits_hash(lowbit, quantize(model, *options, text=TEXT + end * 1400)["path"], length=8) for end in "ab"})
        == 2
    )


def test_an_interrupted_run_goes_on_and_gives_the_same_file(lowbit, tmp_path):
    source = tiny.write_folder(tmp_path / "model", CASES["llama"].changed(num_hidden_layers=24, intermediate_size=128))
    (tmp_path / "text").write_text(TEXT)
    options = ("quantize", source, "--bits", 4, "--calibration", tmp_path / "text", "-t", 1, "-o")
    with subprocess.Popen(lowbit.command(*options, tmp_path / "a.lowbit"), stderr=subprocess.PIPE) as process:
        assert any(b"quantizing: 1 of" in line for line in process.stderr)
        process.kill()
    with (tmp_path / "a.lowbit.resume").open("ab") as journal:
        journal.write(b"a record that was cut short")
    assert "repeat that command" in lowbit.fails(*options, tmp_path / "a.lowbit", "--calibration-tokens", 99)
    assert "going on from" in lowbit(*options, tmp_path / "a.lowbit").stderr
    lowbit(*options, tmp_path / "b.lowbit")
    assert (tmp_path / "a.lowbit").read_bytes() == (tmp_path / "b.lowbit").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.lowbit", "b.lowbit", "model", "text"]

    (tmp_path / "a.lowbit.resume").write_text("someone's notes, which are long")
    assert "is in the way" in lowbit.fails(*options, tmp_path / "a.lowbit")


def test_a_preset_mixes_formats_and_is_named_in_the_file(lowbit, quantize, tmp_path):
    source = tiny.write_folder(tmp_path / "model", CASE.changed(num_hidden_layers=2))
    result = quantize(source, "--weights", "Q4_K_M", name="a.gguf", text=None)
    reader = gguf.GGUFReader(result["path"])
    finer = {tensor.name for tensor in reader.tensors if tensor.tensor_type.name == "Q6_K"}
    assert finer == {"output.weight", "blk.1.attn_v.weight", "blk.1.ffn_down.weight"}
    assert list(result["formats"]) == ["q4_k", "q6_k"] and reader.fields["general.file_type"].contents() == 15
    assert (
        gguf.GGUFReader(quantize(source, "--weights", "q4_k_s", name="a.gguf", text=None)["path"])
        .fields["general.file_type"]
        .contents()
        == 14
    )


def test_the_summary_names_the_format_that_was_used(quantize, tmp_path):
    assert (
        quantize(tiny.write_folder(tmp_path / "narrow", CASES["llama"]), "--weights", "q2_k", text=None)["weights"]
        == "q4_0"
    )


@pytest.mark.parametrize("weights", ["q4_k", "trellis4"])
@pytest.mark.parametrize("name", ["imatrix.gguf", "imatrix.dat"])
def test_an_importance_matrix_spares_the_inputs_that_matter(lowbit, quantize, model, tmp_path, name, weights):
    importance = np.where(np.arange(256) % 16 == 0, 1000, 1).astype("f")
    path = write_importance(tmp_path / name, {"blk.0.ffn_up.weight": importance})
    up = "model.layers.0.mlp.up_proj.weight"

    def error(folder, *options):
        quantize(model, "--weights", weights, *options, name=folder, text=None)
        file = (tmp_path / folder / "model.safetensors").read_bytes()
        size = int.from_bytes(file[:8], "little")
        stored = file[8 + size :][slice(*json.loads(file[8 : 8 + size])[up]["data_offsets"])]
        return (
            np.square(np.frombuffer(stored, "f").reshape(256, 256) - tiny.with_weak_directions(CASE)[up]) * importance
        ).sum()

    assert error("guided", "--imatrix", path) < 0.6 * error("plain")


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"blk.0.ffn_up.weight": np.ones(512, "f")}, "has 512 values"),
        ({"other": np.ones(256, "f")}, "none of this model's"),
        ({"a": np.float32([np.nan])}, "not finite"),
        ({}, "holds no importance"),
    ],
)
def test_a_wrong_importance_matrix_is_refused(lowbit, model, tmp_path, entries, words):
    path = write_importance(tmp_path / "imatrix.dat", entries)
    assert words in lowbit.fails("quantize", model, "-o", tmp_path / "a.gguf", "--weights", "q4_0", "--imatrix", path)
    assert list(tmp_path.iterdir()) == [path]


def test_compare_plots_named_files_among_its_rows(lowbit, quantize, model, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path / "cache"))
    files = [
        quantize(model, "--weights", weights, name=name, text=None)["path"]
        for weights, name in [("q4_k", "theirs.gguf"), ("trellis2", "ours.lowbit")]
    ]
    options = ("--text", "-", "-c", 64, "--no-speed", "--report", tmp_path / "report.html", "--weights", "q8_0")
    rows = lowbit.json("compare", model, *options, "--with", files[0], "--with", files[1], input=TEXT)["rows"]
    assert [row["name"] for row in rows][-2:] == files
    assert rows[-3]["kl"] < rows[-2]["kl"] < rows[-1]["kl"]
    report = (tmp_path / "report.html").read_text()
    assert ">theirs.gguf</text>" in report
    assert "Files keep their own formats. Every other row has the embedding and the head in f32" in report
