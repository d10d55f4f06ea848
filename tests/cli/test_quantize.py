"""`quantize` on tiny checkpoints: its methods, its three outputs and its refusals."""

import json
import subprocess

import gguf
import numpy as np
import pytest
from support import tiny_gguf, tiny_ternary
from support import tiny_models as tiny
from support.tiny_cases import CASES, WIDE

CALIBRATION = (tiny.seeded_bytes("calibration", 1100) % 95 + 32).tobytes().decode()
LENGTH = 48
UP = "model.layers.1.mlp.up_proj.weight"


@pytest.fixture
def quantize(lowbit, tmp_path):
    """Returns the output's path. Every method but rounding gets CALIBRATION."""

    def run(model, weights, method="rtn", *options, name="out.lowbit", text=CALIBRATION):
        calibration = ("--calibration", "-") if method != "rtn" else ()
        arguments = ("--weights", weights, "--method", method, *calibration, "-t", 1, *options)
        lowbit("quantize", model, "-o", tmp_path / name, *arguments, input=text)
        return tmp_path / name

    return run


@pytest.fixture
def llama(tmp_path):
    return tiny.write_folder(tmp_path / "llama", CASES["llama"])


def logits(lowbit, model, *options):
    return tiny.logits(lowbit, model, (*tiny.FULL_PRECISION, *options), LENGTH)


def kl(lowbit, model, original, *options):
    return tiny.evaluate(lowbit, model, *tiny.FULL_PRECISION, *options, "--against", original, "-t", 1)["kl"]


def formats(lowbit, model):
    return {tensor["name"]: tensor["format"] for tensor in lowbit.json("inspect", model)["kernels"]}


@pytest.mark.parametrize(("case", "weights"), [("llama", "q4_0"), ("phi3-window", "nvfp4"), ("llama-odd", "hif4")])
def test_rounding_gives_what_loading_does(lowbit, quantize, tmp_path, case, weights):
    model = tiny.write_folder(tmp_path / "model", CASES[case])
    expected = logits(lowbit, model, "--weights", weights)
    np.testing.assert_array_equal(logits(lowbit, quantize(model, weights)), expected)


@pytest.mark.parametrize("method", ["awq", "svdquant"])
@pytest.mark.parametrize("case", ["llama-biases", "llama-odd", "gemma3-scalar", "phi3-window"])
def test_smoothing_and_a_branch_keep_the_logits(lowbit, quantize, tmp_path, case, method):
    model = tiny.write_folder(tmp_path / "model", CASES[case])
    actual, expected = logits(lowbit, quantize(model, "f32", method, "--calibration-tokens", 64)), logits(lowbit, model)
    assert not np.array_equal(actual, expected)
    tiny.assert_close(actual, expected)


@pytest.mark.parametrize("case", ["llama-biases", "gemma3", "phi3-window"])
def test_gguf_and_packed_sources_keep_the_logits(lowbit, quantize, tmp_path, case):
    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES[case])
    few = ("--calibration-tokens", 64)
    with_branch = quantize(model, "f32", "svdquant", *few, "--rank", 5)
    merged = quantize(with_branch, "f32", "smoothquant", *few, name="merged.lowbit")
    assert any("lowrank" in name for name in formats(lowbit, with_branch))
    assert not any("lowrank" in name for name in formats(lowbit, merged))
    assert not lowbit.json("unpack", merged, "-o", tmp_path / "back.gguf")["original"]
    for result in (with_branch, merged, tmp_path / "back.gguf"):
        tiny.assert_close(logits(lowbit, result), logits(lowbit, model))


@pytest.fixture(scope="module")
def correlated(tmp_path_factory):
    case = WIDE.changed(intermediate_size=256)
    return tiny.write_folder(tmp_path_factory.mktemp("correlated"), case, tiny.with_weak_directions(case))


# One for each kind of scale and of level.
GRIDS = "trellis2 trellis5 q4_0 q4_1 iq4_nl iq4_xs q2_k q6_k q8_0 int4 int4-g128 mxfp4 mxfp8 nvfp4 hif4 hif8-scaled"


@pytest.mark.parametrize("weights", GRIDS.split())
def test_gptq_beats_rounding(lowbit, quantize, correlated, weights):
    result = quantize(correlated, weights, "gptq", "--head", "keep", "--calibration-tokens", 600)
    assert formats(lowbit, result)["model.layers.0.mlp.down_proj.weight"] == weights
    assert kl(lowbit, result, correlated) < 0.6 * kl(
        lowbit, correlated, correlated, "--weights", weights, "--head", "keep"
    )


@pytest.mark.parametrize("case", ["llama-odd", "qwen2-window", "qwen3", "gemma3-scalar", "phi4-mini", "smollm3-listed"])
def test_each_method_adds_to_the_others_in_every_family(lowbit, quantize, tmp_path, case):
    model = tiny.write_folder(tmp_path / "model", CASES[case], tiny.with_weak_directions(CASES[case]))
    rtn, gptq, both = (
        kl(lowbit, quantize(model, "hif4", method, "--head", "keep"), model)
        for method in ("rtn", "gptq", "svdquant,gptq")
    )
    assert both < gptq < 0.6 * rtn


def test_smoothing_tames_an_outlier_channel(lowbit, quantize, tmp_path):
    tensors = tiny.weights(CASES["llama"])
    tensors[UP][7] *= 100
    tensors["model.layers.1.mlp.down_proj.weight"][:, 7] /= 100
    model = tiny.write_folder(tmp_path / "model", CASES["llama"], tensors)
    rtn, smooth = (
        kl(lowbit, quantize(model, "int8", m), model, "--activations", "int8") for m in ("rtn", "smoothquant")
    )
    assert smooth < rtn / 4


def test_the_file_does_not_depend_on_the_threads(quantize, correlated):
    files = [quantize(correlated, "iq4_nl", "svdquant+gptq", "-t", threads).read_bytes() for threads in (1, 3)]
    assert files[0] == files[1]


def test_the_weights_do_not_depend_on_the_instruction_set(quantize, llama):
    def written(name, *options):
        return quantize(llama, "q4_0", "svdquant+gptq", "--calibration-tokens", 100, *options, name=name).read_bytes()

    portable = written("portable.lowbit", "--isa", "portable")
    assert portable == written("best.lowbit", "--target", "portable", "-b", 7)
    assert portable != written("wide.lowbit", "--target", "avx512")


def test_the_window_of_calibration(quantize, llama):
    usual, same, short = (quantize(llama, "q4_0", "awq+gptq", *c).read_bytes() for c in ((), ("-c", 512), ("-c", 50)))
    assert usual == same != short


@pytest.mark.parametrize(("weights", "stored"), [("int4-g32", "Q4_0"), ("int8-g32", "Q8_0")])
def test_plain_integers_stay_symmetric_in_gguf(quantize, llama, weights, stored):
    result = gguf.GGUFReader(quantize(llama, weights, "gptq", "--calibration-tokens", 64, name="OUT.GGUF"))
    tensor = next(tensor for tensor in result.tensors if tensor.name == "blk.0.ffn_up.weight")
    assert tensor.tensor_type.name == stored
    codes = tensor.data.reshape(-1, gguf.GGML_QUANT_SIZES[tensor.tensor_type][1])[:, 2:]
    assert (codes != 128).all() if stored == "Q8_0" else (codes & 15).all() and (codes >> 4).all()


def test_an_empty_folder_is_filled_and_not_replaced(lowbit, llama, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    before = (tmp_path / "here").stat().st_ino
    assert "decoded to f32" in lowbit("quantize", llama, "-o", ".", "--weights", "q4_0").stderr
    names = {path.name for path in (tmp_path / "here").iterdir()}
    assert (tmp_path / "here").stat().st_ino == before
    assert {"config.json", "model.safetensors"} <= names <= {path.name for path in llama.iterdir()}


def test_a_kill_among_the_layers_leaves_nothing(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path / "model", CASES["llama"].changed(num_hidden_layers=64))
    (tmp_path / "text").write_text(CALIBRATION * 8)
    options = ("--weights", "q4_0", "--method", "gptq", "--calibration", tmp_path / "text", "-t", 1)
    command = lowbit.command("quantize", model, "-o", tmp_path / "out.gguf", *options)
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        assert any(b"quantizing: 1 of" in line for line in process.stderr)
        process.kill()
    assert not list(tmp_path.glob("lowbit-*"))


def test_rounding_reports_no_calibration(lowbit, llama, tmp_path):
    options = ("-o", tmp_path / "out.lowbit", "--weights", "q4_0", "--calibration", "-")
    assert "needs a --method" in lowbit.run("quantize", llama, *options, input=CALIBRATION).stderr
    assert lowbit.json("quantize", llama, *options, "--method", "rtn", input=CALIBRATION)["calibration_tokens"] == 0


@pytest.mark.parametrize("command", ["quantize", "compare"])
def test_help_lists_every_method(lowbit, command):
    assert "rtn, smoothquant, awq, svdquant, gptq" in " ".join(lowbit("help", command).stdout.split())


def test_zero_rows_dead_channels_and_a_repeated_text_work(lowbit, quantize, tmp_path):
    tensors = tiny.weights(CASES["llama"])
    tensors[UP][:40] = 0
    tensors["model.layers.0.input_layernorm.weight"][3] = 0
    tensors["model.layers.1.self_attn.v_proj.weight"][:] = 0
    model = tiny.write_folder(tmp_path / "model", CASES["llama"], tensors)
    for text in (CALIBRATION, "a" * 16):
        assert kl(lowbit, quantize(model, "q5_0", "svdquant+gptq", text=text), model) < 0.05


@pytest.mark.parametrize(("case", "weights"), [("llama-biases", "iq4_nl"), ("gemma3", "q4_0"), ("qwen2", "nvfp4")])
def test_the_three_outputs_agree(lowbit, quantize, tmp_path, case, weights):
    model = tiny.write_folder(tmp_path / "model", CASES[case].changed(intermediate_size=128))
    packed, standard, folder = (
        quantize(model, weights, "smoothquant+gptq", "--calibration-tokens", 64, name=name)
        for name in ("out.lowbit", "out.gguf", "decoded")
    )
    for result in (standard, folder):
        tiny.assert_close(logits(lowbit, result), logits(lowbit, packed))
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(standard).tensors}
    assert types["blk.0.ffn_up.weight"] == weights.upper()
    assert ("blk.0.ffn_up.scale" in types) == (weights == "nvfp4")
    assert {path.name for path in tmp_path.iterdir()} == {"model", "out.lowbit", "out.gguf", "decoded"}


def test_a_folder_has_the_branch_merged_in(lowbit, quantize, tmp_path):
    model = tiny.write_folder(tmp_path / "model", CASES["phi3-window"])
    packed, folder = (quantize(model, "mxfp4", "svdquant", name=name) for name in ("out.lowbit", "decoded/"))
    tiny.assert_close(logits(lowbit, folder), logits(lowbit, packed))
    assert not any("lowrank" in name for name in formats(lowbit, folder))
    assert json.loads((folder / "config.json").read_text())["dtype"] == "float32"


@pytest.mark.parametrize(("case", "method"), [("llama", "rtn"), ("phi3-window", "smoothquant")])
def test_recorded_scales_serve_as_well_as_each_tokens_own(lowbit, quantize, tmp_path, case, method):
    model = tiny.write_folder(tmp_path / "model", CASES[case])
    result = quantize(model, "f16", method, "--activations", "nvfp4-calibrated", "--calibration", "-")
    for option in ("--activations", "--kv"):
        recorded, own = (kl(lowbit, result, model, option, name) for name in ("nvfp4-calibrated", "nvfp4-token"))
        assert recorded != own and recorded == pytest.approx(own, rel=0.3)


def test_chosen_tensors_take_their_own_format(lowbit, quantize, llama):
    found = formats(lowbit, quantize(llama, "hif4", "gptq", "--tensor", "ffn_down=q8_0", "--tensor", "v_proj=keep"))
    layer = [found[f"model.layers.1.{name}_proj.weight"] for name in ("mlp.up", "mlp.down", "self_attn.v")]
    assert layer == ["hif4", "q8_0", "f32"]


def test_weights_that_are_exact_already_stay(lowbit, quantize, llama, tmp_path):
    source, again = quantize(llama, "q4_0"), tmp_path / "again.lowbit"
    options = ("--weights", "q4_0", "--method", "smoothquant+gptq", "--calibration", "-")
    assert "stay as they are" in lowbit("quantize", source, "-o", again, *options, input=CALIBRATION).stderr
    np.testing.assert_array_equal(logits(lowbit, again), logits(lowbit, source))


@pytest.mark.parametrize("name", ["packed-biases", "master", "llama-packed"])
def test_a_ternary_model_is_read_as_its_values(lowbit, quantize, tmp_path, name):
    """BitNet also has norms before its output and down projections, which take their smoothing."""
    model = tiny_ternary.write_case(tmp_path / "model", name)
    for output in ("out.lowbit", "decoded"):
        result = quantize(model, "f32", "smoothquant", "--calibration-tokens", 64, name=output)
        tiny.assert_close(logits(lowbit, result), logits(lowbit, model))


def test_it_reports_its_progress_and_its_result(lowbit, llama, tmp_path):
    output = tmp_path / "out.gguf"
    options = ("--weights", "Q4_0", "--method", "GPTQ,smoothquant", "--calibration", "-", "--calibration-tokens", 600)
    done = lowbit("quantize", llama, "-o", output, *options, "--json", input=CALIBRATION)
    facts = {"weights": "q4_0", "method": "smoothquant+gptq", "calibration_tokens": 600, "bytes": output.stat().st_size}
    assert facts.items() <= json.loads(done.stdout).items()
    assert "quantizing: 1 of 2 layers, about " in done.stderr and "\r" not in done.stderr


def test_calibration_text_may_be_saved_in_any_way(quantize, llama):
    text = "one line of text\n\nand another, café\n"
    variants = [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16")]
    assert len({quantize(llama, "q4_0", "gptq", text=variant).read_bytes() for variant in variants}) == 1


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("out.gguf", ("--weights", "hif4"), "GGUF has no type for hif4"),
        ("out.gguf", ("--weights", "nvfp4"), "whole blocks of nvfp4, and tensor blk.0.ffn_down.weight has rows of 96"),
        ("out.gguf", ("--head", "nvfp4"), "no place for the nvfp4 scale of tensor token_embd.weight"),
        ("out.gguf", ("--method", "svdquant"), "low-rank branch"),
        ("out.gguf", ("--kv", "nvfp4-calibrated"), "scales of nvfp4-calibrated"),
        ("llama", (), "exists already"),
        ("out.safetensors", (), "named as another format"),
        ("out.BIN", (), "writes no .bin file"),
        ("out.gguf", ("--target", "avx2"), "only a packed file has a target"),
        ("out.lowbit", ("--target", "z80"), "unknown target"),
        ("llama/model.safetensors", (), "named as another format"),
        ("absent/out.lowbit", (), "folder does not exist"),
        ("absent/decoded", (), "folder does not exist"),
        ("out.lowbit", ("--method", "gptq+quip"), "no method 'quip'"),
        ("out.lowbit", ("--method", "awq+smoothquant"), "choose one"),
        ("out.lowbit", ("--calibration", "absent.txt"), "absent.txt"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_work(lowbit, llama, tmp_path, name, options, words):
    usual = ("--weights", "q4_0", "--method", "gptq", *(() if "--calibration" in options else ("--calibration", "-")))
    done = lowbit.run("quantize", llama, "-o", tmp_path / name, *usual, *options, input=CALIBRATION)
    assert done.returncode == 1 and words in done.stderr and len(done.stderr.splitlines()) == 1
    assert list(tmp_path.iterdir()) == [llama]


def test_a_gguf_source_gives_no_folder(lowbit, tmp_path):
    model = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["llama"])
    assert "config.json" in lowbit.fails("quantize", model, "-o", tmp_path / "decoded", "--weights", "q4_0")


@pytest.mark.parametrize(("text", "words"), [("", "is empty"), (" \n\n", "is empty"), ("abc", "it has 3 tokens")])
def test_a_useless_calibration_file_is_named(lowbit, llama, tmp_path, text, words):
    (tmp_path / "notes.txt").write_text(text)
    options = ("--weights", "q4_0", "--method", "gptq", "--calibration", tmp_path / "notes.txt")
    error = lowbit.fails("quantize", llama, "-o", tmp_path / "out.lowbit", *options)
    assert "notes.txt" in error and words in error


@pytest.mark.parametrize("options", [("q4_0",), ("f32",), ("q4_0", "--method", "gptq", "--calibration", "-")])
@pytest.mark.parametrize(("name", "value", "place"), [(UP, np.nan, "row 5"), ("model.norm.weight", np.inf, "entry 5")])
def test_a_weight_that_is_not_finite_is_named(lowbit, tmp_path, options, name, value, place):
    tensors = tiny.weights(CASES["llama"])
    tensors[name][5] = value
    model = tiny.write_folder(tmp_path / "model", CASES["llama"], tensors)
    error = lowbit.fails("quantize", model, "-o", tmp_path / "out.lowbit", "--weights", *options, input=CALIBRATION)
    assert f"{place} of tensor '{name}'" in error and list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "--weights"),
        (("--weights", "q4_0", "--bits", 4), "just one"),
        (("--size", "700"), "a number and a unit"),
        (("--bits", 4, "--method", "svdquant"), "would not fit"),
        (("--weights", "q4_0", "--method", "gptq", "--imatrix", "a.dat"), "give only one"),
        (("--weights", "q4_0", "--rank", 8), "svdquant"),
        (("--weights", "q4_0", "--alpha", 0.3), "smoothquant, awq, svdquant"),
        (("--weights", "q4_0", "-c", 8), "at least 16"),
    ],
)
def test_bad_usage(lowbit, llama, tmp_path, options, words):
    done = lowbit.run("quantize", llama, "-o", tmp_path / "out.lowbit", *options)
    assert done.returncode == 2 and words in done.stderr
