"""HiFloat, MX, NVFP4, FP8 and plain integers as weights, activations and cache, against a simulation in NumPy."""

import json
from pathlib import Path

import gguf
import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.number_formats import FORMATS, e4m3
from support.tiny_cases import CASES, WIDE, Case, llama

VECTORS = Path(__file__).parent.parent / "data/vectors"
ODD = CASES["llama-odd"]
# One layer, so that a value that rounds the other way spoils only the few logits that depend on it.
PLAIN = Case(
    llama(
        hidden_size=160,
        intermediate_size=101,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=96,
        num_hidden_layers=1,
    )
)
LENGTH = 80


@pytest.mark.parametrize("name", ["hif4", "mxfp4", "mxfp8_e4m3", "mxfp8_e5m2", "mxint8", "nvfp4"])
def test_the_simulation_gives_the_golden_vectors(name):
    def floats(text):
        return np.array([int(word, 16) for word in text.split()], np.uint32).view(np.float32)

    for case in json.loads((VECTORS / f"{name}.json").read_text())["cases"]:
        known_as = "nvfp4-direct" if case["name"].endswith("_direct") else name.removesuffix("_e4m3").replace("_", "-")
        np.testing.assert_array_equal(FORMATS[known_as](floats(case["input"])), floats(case["output"]), case["name"])


def with_rounded_layers(case, rounding):
    return {name: rounding(t) if "_proj.weight" in name else t for name, t in tiny.weights(case).items()}


@pytest.mark.parametrize("name", FORMATS)
def test_weights_run_as_their_rounded_values(lowbit, tmp_path, name):
    """No row of this model is a whole number of blocks."""
    model = tiny.write_folder(tmp_path / "model", ODD)
    rounded = tiny.write_folder(tmp_path / "rounded", ODD, with_rounded_layers(ODD, FORMATS[name]))
    expected = tiny.logits(lowbit, rounded, length=40)
    options = ("--weights", name, "--head", "keep", "--kv", "f32")
    tiny.assert_close(tiny.logits(lowbit, model, (*options, "--activations", "f32"), length=40), expected)
    assert (tiny.logits(lowbit, model, options, length=40) - expected).std() < 0.05 * expected.std()


def hadamard(x):
    matrix = np.ones((1, 1))
    while x.shape[-1] % (2 * len(matrix)) == 0:
        matrix = np.kron([[1, 1], [1, -1]], matrix) / np.sqrt(2)
    return (x.reshape(*x.shape[:-1], -1, len(matrix)) @ matrix).reshape(x.shape)


def simulate(weights="f32", activations="f32", keys="f32", values="f32", queries="f32", rotate=False):
    """PLAIN's logits on the text. All but the rounding is in f64, so that it hardly depends on the machine."""
    formats = FORMATS | {"f32": np.float32}
    rounding = {name: lambda x, name=name: np.float64(formats[name](np.float32(x))) for name in formats}
    settings, size = PLAIN.settings, PLAIN.settings["head_dim"]
    tensors = {
        name.removeprefix("model.layers.0."): t for name, t in with_rounded_layers(PLAIN, rounding[weights]).items()
    }

    def norm(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + settings["rms_norm_eps"]) * tensors[f"{name}.weight"]

    def project(x, name):
        return rounding[activations](x) @ tensors[f"{name}_proj.weight"].T

    def heads(x, name):
        return project(x, f"self_attn.{name}").reshape(len(x), -1, size).swapaxes(0, 1)

    def turn(x):
        base = tiny_gguf.rope_settings(settings)["rope_theta"]
        angles = np.arange(x.shape[1])[:, None] * base ** -(np.arange(0, size, 2) / size)
        turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
        x = np.concatenate([turned.real, turned.imag], -1)
        return hadamard(x) if rotate else x

    x = np.float64(tensors["model.embed_tokens.weight"][tiny.tokenizer().encode(tiny.TEXT).ids[: LENGTH - 1]])
    normed = norm(x, "input_layernorm")
    q = rounding[queries](turn(heads(normed, "q")))
    k = rounding[keys](turn(heads(normed, "k"))).repeat(2, 0)
    v = rounding[values](heads(normed, "v")).repeat(2, 0)
    shares = np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(size)))
    x = x + project((shares / shares.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(len(x), -1), "self_attn.o")
    normed = norm(x, "post_attention_layernorm")
    gate = project(normed, "mlp.gate")
    x = x + project(gate / (1 + np.exp(-gate)) * project(normed, "mlp.up"), "mlp.down")
    return norm(x, "model.norm") @ tensors["lm_head.weight"].T


@pytest.fixture(scope="module")
def assert_simulated(lowbit, tmp_path_factory):
    model = tiny.write_folder(tmp_path_factory.mktemp("plain"), PLAIN)
    exact = simulate()

    def check(weights="f32", activations="f32", keys="f32", values="f32", queries="f32", rotate=False):
        options = ["--weights", weights, "--head", "keep", "--activations", activations, "--kv", f"{keys},{values}"]
        options += ["--queries", queries, *["--rotate-keys"] * rotate]
        actual = tiny.logits(lowbit, model, options, length=LENGTH)
        expected = simulate(weights, activations, keys, values, queries, rotate)
        # A last bit of difference now and then sends a value across a tie, and so a few tokens astray.
        assert np.median(np.abs(actual - expected).max(-1)) < tiny.TOLERANCE < np.median(np.abs(actual - exact).max(-1))

    return check


AT_RUN_TIME = [name for name in FORMATS if name != "nvfp4"]


@pytest.mark.parametrize("name", AT_RUN_TIME)
def test_a_format_for_both_weights_and_activations(assert_simulated, name):
    assert_simulated(weights=name, activations=name)


@pytest.mark.parametrize(
    ("weights", "activations"),
    [("int8", "hif8"), ("f32", "hif4"), ("f32", "int4"), ("hif8", "int8"), ("hif4", "nvfp4-token"), ("int4", "mxfp4")],
)
def test_a_mix_of_weights_and_activations(assert_simulated, weights, activations):
    assert_simulated(weights=weights, activations=activations)


@pytest.mark.parametrize("name", AT_RUN_TIME)
def test_a_format_for_the_cache(assert_simulated, name):
    assert_simulated(keys=name, values=name)


@pytest.mark.parametrize(
    "settings",
    [
        {"keys": "hif4"},
        {"values": "mxfp4"},
        {"queries": "hif8"},
        {"keys": "hif4", "values": "hif8", "queries": "hif4", "rotate": True},
        {"keys": "int4", "queries": "nvfp4-token", "rotate": True},
    ],
    ids=str,
)
def test_keys_values_and_queries_are_chosen_apart(assert_simulated, settings):
    assert_simulated(**settings)


def test_rotating_keys_alone_changes_nothing(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, PLAIN)
    tiny.assert_close(tiny.logits(lowbit, model, (*tiny.FULL_PRECISION, "--rotate-keys"), length=LENGTH), simulate())


def test_queries_meet_integer_keys_in_int8_with_a_notice(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, PLAIN)
    options = ("--weights", "keep", "-ctk", "hif4", "-ctv", "f32")
    expected = simulate(keys="hif4")
    assert 0 < (tiny.logits(lowbit, model, options, length=LENGTH) - expected).std() < 0.02 * expected.std()
    assert "rounding queries to int8; --queries f32" in lowbit("run", model, "-p", "Hi", "-n", 1, *options).stderr


def layer_tensors(lowbit, model, *options):
    return [t for t in lowbit.json("inspect", model, *options)["kernels"] if "_proj.weight" in t["name"]]


@pytest.mark.parametrize(
    ("name", "bits", "row_bits"),
    [("hif4", 4.5, 0), ("mxfp4", 4.25, 0), ("nvfp4", 4.5, 32), ("int4", 4, 32), ("hif8", 8, 0), ("mxfp8", 8.25, 0)],
)
def test_weights_take_their_true_size_and_the_head_stays_finer(lowbit, tmp_path, name, bits, row_bits):
    tensors = lowbit.json("inspect", tiny.write_folder(tmp_path, WIDE), "--weights", name)["kernels"]
    for tensor in (tensor for tensor in tensors if len(tensor["shape"]) == 2):
        rows, inputs = tensor["shape"]
        if "_proj" in tensor["name"]:
            assert (tensor["format"], tensor["bytes"] * 8) == (name, rows * (inputs * bits + row_bits))
        else:
            assert tensor["format"] == "q8_0"


@pytest.mark.parametrize(
    ("weights", "activations", "kernel"),
    [
        ("hif4", "hif4", "panel"),
        ("nvfp4", "nvfp4", "panel"),
        ("int8", "int8", "panel"),
        ("q4_k", "mxfp4", "fine-panel"),
        ("int8", "hif8", "float-panel"),
    ],
)
def test_integers_meet_on_integer_kernels(lowbit, tmp_path, weights, activations, kernel):
    tensors = layer_tensors(
        lowbit, tiny.write_folder(tmp_path, WIDE), "--weights", weights, "--activations", activations
    )
    assert {tensor["prefill_kernel"].split()[-1] for tensor in tensors} == {kernel}
    assert all(tensor["activations"].startswith(activations) for tensor in tensors)


def test_chosen_tensors_take_another_format(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, WIDE)
    options = ("--weights", "hif4", "--tensor", "blk.0.ffn_*=hif8", "--tensor", "down_proj=keep")
    formats = {t["name"].split(".")[-2]: t["format"] for t in layer_tensors(lowbit, model, *options)}
    assert formats == {f"{name}_proj": "hif4" for name in "qkvo"} | {
        "gate_proj": "hif8",
        "up_proj": "hif8",
        "down_proj": "f32",
    }
    assert "no matrix has 'ffn_dwn' in its name" in lowbit.fails("inspect", model, "--tensor", "ffn_dwn=q8_0")


def test_a_pattern_takes_no_lookalike(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["llama"].changed(num_hidden_layers=11, tie_word_embeddings=True))
    tensors = lowbit.json("inspect", model, "--tensor", "blk.1=hif4", "--tensor", "output.weight=hif8")["kernels"]
    assert {t["name"].split(".")[2] for t in tensors if t["format"] == "hif4"} == {"1"}
    assert [t["name"] for t in tensors if t["format"] == "hif8"] == ["model.embed_tokens.weight"]


@pytest.mark.parametrize("name", ["int8-g32", "int4-g32", "mxfp4", "e4m3"])
def test_unpacking_to_a_type_of_gguf(lowbit, tmp_path, name):
    lowbit("pack", tiny.write_folder(tmp_path / "model", WIDE), "--weights", name, "-o", tmp_path / "m.lowbit")
    lowbit("unpack", tmp_path / "m.lowbit", "-o", tmp_path / "m.gguf")
    assert tiny.evaluate(lowbit, tmp_path / "m.gguf", length=8) == tiny.evaluate(
        lowbit, tmp_path / "m.lowbit", length=8
    )


def test_a_packed_cache_does_not_hide_an_overflow(lowbit, tmp_path):
    tensors = tiny.weights(WIDE)
    tensors["model.layers.0.self_attn.k_proj.weight"][3] = 3e38
    model = tiny.write_folder(tmp_path, WIDE, tensors)
    assert "NaN or infinite" in lowbit.fails("run", model, "-p", "Hi", "--weights", "keep", "--kv", "hif4")


def test_a_head_that_wastes_much_of_a_block_gets_a_notice(lowbit, tmp_path):
    notices = lowbit("run", tiny.write_folder(tmp_path, PLAIN), "-p", "Hi", "-n", 1, "--kv", "hif4").stderr
    assert "heads of 96 take the room of 128 in hif4" in notices


@pytest.mark.parametrize("name", FORMATS)
def test_a_packed_file_for_any_cpu_gives_the_same_bits(lowbit, tmp_path, name):
    model = tiny.write_folder(tmp_path / "model", ODD)
    lowbit("pack", model, "--weights", name, "--target", "dotprod", "-o", tmp_path / "model.lowbit")
    packed = tiny.evaluate(lowbit, tmp_path / "model.lowbit", length=8)
    assert packed == tiny.evaluate(lowbit, model, "--weights", name, length=8)


@pytest.mark.parametrize("name", FORMATS)
def test_zeros_stay_zeros(lowbit, tmp_path, name):
    """With no weights in its projections, a layer has zeros for keys, values and most of its activations."""
    model = tiny.write_folder(tmp_path, PLAIN, with_rounded_layers(PLAIN, np.zeros_like))
    options = ("--weights", name, "--head", "keep", "--activations", name, "--kv", name)
    np.testing.assert_array_equal(tiny.logits(lowbit, model, options, length=8), tiny.logits(lowbit, model, length=8))


@pytest.mark.parametrize("name", ["hif4", "nvfp4", "hif8"])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_weight_that_is_not_finite_is_named(lowbit, tmp_path, name, value):
    tensors = tiny.weights(WIDE)
    tensors["model.layers.0.mlp.up_proj.weight"][17, 5] = value
    error = lowbit.fails("inspect", tiny.write_folder(tmp_path, WIDE, tensors), "--weights", name)
    assert "row 17 of tensor 'model.layers.0.mlp.up_proj.weight' holds a NaN or an infinity" in error


@pytest.mark.parametrize(
    ("option", "name", "words"),
    [
        ("--activations", "nvfp4-calibrated", "--calibration"),
        ("--kv", "nvfp4-calibrated", "--calibration"),
        ("--activations", "tq2_0", "hif4"),
        ("--kv", "hif4,q4_k", "'q4_k'"),
        ("--queries", "q1_0", "queries"),
    ],
)
def test_a_format_that_cannot_serve(lowbit, tmp_path, option, name, words):
    assert words in lowbit.fails("run", tiny.write_folder(tmp_path, WIDE), "-p", "Hi", option, name)


def seeded_gguf_blocks(name, shape, type_name):
    """Arbitrary codes as a Raw tensor, and what they stand for."""
    codes = tiny.seeded_bytes(name, shape[0] * shape[1]).copy()
    if type_name == "F8_E4M3":
        codes[codes & 0x7F == 0x7F] = 0
        magnitudes = np.unique(e4m3(np.arange(0, 448.1, 2**-9, np.float32)))
        return tiny_gguf.Raw(43, shape, codes.tobytes()), (magnitudes[codes & 0x7F] * (1 - codes // 128 * 2.0)).reshape(
            shape
        )
    kind = tiny_gguf.Type[type_name]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = codes[: codes.size // values * size].reshape(-1, size)
    scales = blocks[:, : size - values // 2]
    scales[:] = 130 + scales % 3 if type_name == "MXFP4" else scales % 0x68
    return tiny_gguf.Raw(kind, shape, blocks.tobytes()), gguf.dequantize(blocks, kind).reshape(shape)


def write_low_bit_gguf(folder, type_name):
    """With the scales that llama.cpp's converter leaves beside a matrix. Also writes the same model in f32."""
    stored, decoded = tiny_gguf.weights(WIDE), tiny_gguf.weights(WIDE)
    for name in [name for name, t in stored.items() if t.ndim == 2 and name != "token_embd.weight"]:
        stored[name], values = seeded_gguf_blocks(name, stored[name].shape, type_name)
        scale = np.float32([1.5 / values.std() / np.sqrt(values.shape[1])])
        stored |= {name.replace("weight", "scale"): scale, name.replace("weight", "input_scale"): np.float32([0.01])}
        decoded[name] = np.float32(values * scale)
    stored |= {"blk.0.attn_k.k_scale": np.float32([0.02]), "blk.0.attn_v.v_scale": np.float32([0.02])}
    return [tiny_gguf.write_gguf(folder / name, WIDE, t) for name, t in (("m.gguf", stored), ("f32.gguf", decoded))]


@pytest.mark.parametrize("type_name", ["MXFP4", "NVFP4", "F8_E4M3"])
def test_gguf_types(lowbit, tmp_path, type_name):
    model, decoded = write_low_bit_gguf(tmp_path, type_name)
    expected = tiny.logits(lowbit, decoded, length=40)
    tiny.assert_close(tiny.logits(lowbit, model, length=40), expected)
    assert (tiny.logits(lowbit, model, (), length=40) - expected).std() < 0.05 * expected.std()
    calibrated = tiny.logits(
        lowbit, model, ("--activations", "nvfp4-calibrated", "--kv", "nvfp4-calibrated"), length=40
    )
    assert 0.05 * expected.std() < (calibrated - expected).std() < 0.6 * expected.std()

    assert "use hif8-scaled" in lowbit.fails("inspect", model, "--weights", "hif8")

    lowbit("pack", model, "-o", tmp_path / "m.lowbit")
    lowbit("unpack", tmp_path / "m.lowbit", "-o", tmp_path / "back.gguf")
    assert (tmp_path / "back.gguf").read_bytes() == model.read_bytes()


def test_a_nan_among_stored_minifloats_is_named(lowbit, tmp_path):
    model, _ = write_low_bit_gguf(tmp_path, "F8_E4M3")
    row = seeded_gguf_blocks("blk.0.ffn_up.weight", (512, 256), "F8_E4M3")[0].data[3 * 256 : 4 * 256]
    model.write_bytes(model.read_bytes().replace(row, b"\x7f" + row[1:]))
    assert "row 3 of tensor 'blk.0.ffn_up.weight' holds a NaN" in lowbit.fails("inspect", model)
