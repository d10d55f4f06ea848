"""Models whose matrices are stored in a Hadamard basis, against the same models without the rotation."""

import numpy as np
import pytest
from support import c_library as c
from support import tiny_models as tiny
from support.packed_files import logits_hash, pack
from support.servers import Server
from support.tiny_rotated import ROTATED_CASES

BONSAI2, TIED = ROTATED_CASES["bonsai2"], ROTATED_CASES["tied"]
CALIBRATION = (tiny.seeded_bytes("calibration", 700) % 95 + 32).tobytes().decode()


def quantize(lowbit, model, output, weights, method="rtn"):
    calibration = () if method == "rtn" else ("--calibration", "-", "-c", 128)
    options = ("--weights", weights, "--head", weights, "--method", method, "-t", 1, *calibration)
    lowbit("quantize", model, "-o", output, *options, input=CALIBRATION)
    return output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return BONSAI2.write_folder(tmp_path_factory.mktemp("bonsai2"))


@pytest.fixture(scope="module")
def expected(lowbit, tmp_path_factory):
    return tiny.logits(lowbit, BONSAI2.write_plain_folder(tmp_path_factory.mktemp("plain")))


@pytest.fixture(scope="module")
def ternary(lowbit, folder, tmp_path_factory):
    return quantize(lowbit, folder, tmp_path_factory.mktemp("ternary") / "model.gguf", "ptq1_0")


@pytest.mark.parametrize("name", ROTATED_CASES)
def test_every_container_has_the_logits_of_the_plain_weights(lowbit, tmp_path, name):
    rotated = ROTATED_CASES[name]
    folder = rotated.write_folder(tmp_path / "folder")
    models = [folder, *(quantize(lowbit, folder, tmp_path / output, "f32") for output in ("a.gguf", "a.lowbit", "a"))]
    if rotated is not BONSAI2:
        models.append(rotated.write_gguf(tmp_path / "theirs.gguf"))
    plain = tiny.logits(lowbit, rotated.write_plain_folder(tmp_path / "plain"))
    for model in models:
        tiny.assert_close(tiny.logits(lowbit, model), plain)


@pytest.mark.parametrize("weights", ["pq2_0", "ptq1_0"])
def test_ternary_blocks_are_exact_and_come_back_from_a_packed_file(lowbit, folder, expected, tmp_path, weights):
    model = quantize(lowbit, folder, tmp_path / "a.gguf", weights)
    tiny.assert_close(tiny.logits(lowbit, model), expected)
    kernels = {tensor["name"]: tensor for tensor in lowbit.json("inspect", model)["kernels"]}
    for name in ("output", "blk.0.ssm_out", "blk.1.attn_q"):
        assert (kernels[f"{name}.weight"]["format"], kernels[f"{name}.weight"]["activations"]) == (
            weights,
            "int8/group, rotated",
        )
    packed = pack(lowbit, model, tmp_path / "a.lowbit")
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, model)
    assert logits_hash(lowbit, folder, "--weights", weights, "--head", weights) == logits_hash(lowbit, model)
    lowbit("unpack", packed, "-o", tmp_path / "b.gguf")
    assert (tmp_path / "b.gguf").read_bytes() == model.read_bytes()


def test_one_hash_on_every_instruction_set_and_split(lowbit, ternary, tmp_path):
    splits = [("-t", 1), ("-t", 2, "-b", 1), ("-t", 5, "-b", 7)]
    ways = [("--isa", isa, *split) for isa in lowbit.json("inspect")["available_isas"] for split in splits]
    for model in (ternary, ROTATED_CASES["experts"].write_folder(tmp_path)):
        assert len({tiny.evaluate(lowbit, model, *way, length=40)["logits_hash"] for way in ways}) == 1


@pytest.mark.parametrize("part", ["embed_tokens", "lm_head", "0.linear_attn.out_proj", "o_proj", "2.mlp.down_proj"])
def test_each_rotation_moves_the_logits(lowbit, expected, tmp_path, part):
    manifest = BONSAI2.manifest()
    manifest["tensors"] = [tensor for tensor in manifest["tensors"] if part not in tensor["name"]]
    logits = tiny.logits(lowbit, BONSAI2.write_folder(tmp_path, manifest))
    assert np.abs(logits - expected).max() > 100 * tiny.TOLERANCE


def test_a_screened_head_has_the_exact_best_logit(lowbit, folder):
    options = tiny.FULL_PRECISION
    screened, exact = (tiny.logits(lowbit, folder, (*options, *more)) for more in (("--screen-head", "q4_0"), ()))
    np.testing.assert_array_equal(screened.max(axis=1), exact.max(axis=1))


def test_calibration_keeps_the_logits_of_exact_weights(lowbit, folder, expected, tmp_path):
    tiny.assert_close(tiny.logits(lowbit, quantize(lowbit, folder, tmp_path / "a.gguf", "f32", "awq+gptq")), expected)


def test_gptq_sees_the_rotated_inputs(lowbit, tmp_path):
    model = tiny.write_folder(TIED.write_folder(tmp_path / "model"), TIED.case, tiny.with_weak_directions(TIED.case))
    results = (quantize(lowbit, model, tmp_path / f"{method}.lowbit", "q4_0", method) for method in ("gptq", "rtn"))
    options = (*tiny.FULL_PRECISION, "--against", model, "-t", 1)
    with_feedback, rounded = (tiny.evaluate(lowbit, result, *options)["kl"] for result in results)
    assert with_feedback < 0.8 * rounded


def test_the_server_replies_as_the_command_line_does(lowbit, ternary):
    reply = lowbit.json("run", ternary, "-p", "Hello", "-n", 20, "--temp", 0, "--ignore-eos", "-t", 1)
    with Server(lowbit, ternary, "-t", 2, "--ignore-eos") as server:
        assert server.chat("Hello", max_tokens=20, temperature=0).choices[0].message.content == reply["text"]


def test_a_saved_state_belongs_to_its_signs(library, folder, tmp_path):
    tokens, path = tiny.seeded_bytes("state", 40).tolist(), str(tmp_path / "state")
    model = c.Model(library, folder)
    first, second = c.Session(model), c.Session(model)
    first.logits(tokens[:30], rows=0)
    first("save", path)
    second("restore", path)
    assert second.info().cached_tokens == 30
    np.testing.assert_array_equal(second.logits(tokens[30:]), first.logits(tokens[30:]))

    manifest = BONSAI2.manifest()
    manifest["signs"]["384"][0] *= -1
    other = c.Session(c.Model(library, BONSAI2.write_folder(tmp_path / "other", manifest)))
    other("restore", path)
    assert other.info().cached_tokens == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"version": 3}, "'prism.hadamard.version' must be"),
        ({"version": 1, "tied_output": None}, "must set tied_output"),
        ({"block_size": 24}, "a power of two"),
        ({"block_size": 64}, "do not divide its 96 inputs"),
        ({"transform": "dct"}, "'prism.hadamard.transform' must be"),
        ({"axis": None}, "'prism.hadamard.axis' must be"),
        ({"sign_mode": "seeded"}, "explicit or identity"),
        ({"sign_widths": [64, 97]}, "the sum of sign_widths"),
        ({"sign_widths": [64], "sign_values": [1] * 64}, "no Hadamard signs for the 96 inputs"),
        ({"sign_values": [2] * 160}, "+1 or -1"),
        ({"seed": 1}, "'prism.hadamard.seed'"),
        ({"weight_names": ["blk.0.attn_q.weight"]}, "only some of the matrices"),
        ({"weight_names": ["blk.0.attn_norm.weight"]}, "lists 'blk.0.attn_norm.weight'"),
        ({"inverse_weight_names": ["token_embd.weight", "blk.0.attn_q.weight"]}, "not its embedding table"),
    ],
)
def test_a_bad_key_is_named(lowbit, tmp_path, changes, words):
    assert words in lowbit.fails("inspect", TIED.write_gguf(tmp_path / "model.gguf", **changes))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"schema_version": 4}, "'schema_version' must be"),
        ({"transform": []}, "'name' must be"),
        ({"signs": {"64": [1] * 63}}, "under their lengths"),
        ({"tensors": [{"name": "lm_head.weight", "axis": 0}]}, "'axis' must be -1"),
        ({"tensors": [{"name": "lm_head.weight", "axis": -1, "role": "other"}]}, "'role' must be"),
    ],
)
def test_a_bad_manifest_is_named(lowbit, tmp_path, changes, words):
    assert words in lowbit.fails("inspect", TIED.write_folder(tmp_path, TIED.manifest() | changes))
