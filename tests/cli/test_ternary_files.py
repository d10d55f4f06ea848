"""What is repaired, converted and refused in ternary models' files."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support import tiny_cases
from support import tiny_models as tiny
from support import tiny_ternary as ternary
from support.tiny_gguf import Raw
from support.tiny_ternary import CASES, MULTIPLIES

PACKED = CASES["packed"]
QUERY = "model.layers.0.self_attn.q_proj.weight"
BROKEN_TEMPLATE = (
    "{% for message in messages %}{% if message['role'] == 'user' %}"
    "{{ 'Human: ' + message['content'] + '\\n\\nBITNETAssistant: ' + eos_token }}{% endif %}{% endfor %}"
)


@pytest.fixture
def refused(lowbit, tmp_path):
    def check(model, *words, options=()):
        # The folder is named after the test, which must not supply the words.
        line = lowbit.fails("run", model, "-p", "Hello", "-n", 1, "-t", 1, *options).replace(str(tmp_path), "")
        assert all(word in line for word in words), line

    return check


@pytest.fixture
def write_gguf(tmp_path):
    def write(type_name="i2_s", edit=None):
        return ternary.write_gguf(tmp_path / "model.gguf", PACKED, ternary.gguf_weights(PACKED, type_name), edit)

    return write


def matrices(lowbit, model, key, *options):
    """The values of `key` among the layers' matrices, and among the embedding and the head."""
    tensors = [tensor for tensor in lowbit.json("inspect", model, *options)["kernels"] if len(tensor["shape"]) == 2]
    layers = [tensor for tensor in tensors if tensor["name"].startswith(("blk.", "model.layers."))]
    return {tensor[key] for tensor in layers}, {tensor[key] for tensor in tensors if tensor not in layers}


@pytest.mark.parametrize("type_name", ["i2_s", "tq1_0", "tq2_0", "q2_0", "q2_0_g128"])
def test_a_type_is_known_by_its_id_and_size(lowbit, write_gguf, type_name):
    model = write_gguf(type_name)
    assert matrices(lowbit, model, "source_format") == ({type_name}, {"bf16"})
    assert matrices(lowbit, model, "format") == ({"ternary"}, {"bf16"})
    assert lowbit("inspect", model).stderr == ""


@pytest.mark.parametrize(
    ("type_id", "bits", "words"),
    [
        (38, 2, ["TL1", "tiling", "ggml-model-i2_s.gguf"]),
        (39, 5 / 3, ["TL2", "tiling", "ggml-model-i2_s.gguf"]),
        (42, 5 / 3, ["TL2", "tiling", "ggml-model-i2_s.gguf"]),
        (135, 2, ["IQ2_BN", "not supported"]),
    ],
)
def test_types_that_cannot_be_read(refused, tmp_path, type_id, bits, words):
    tensors = ternary.gguf_weights(PACKED, "i2_s")
    for name, tensor in tensors.items():
        if isinstance(tensor, Raw):
            tensors[name] = Raw(type_id, tensor.shape, bytes(int(np.prod(tensor.shape) * bits / 8) + 32))
    refused(ternary.write_gguf(tmp_path / "model.gguf", PACKED, tensors), *words)


@pytest.mark.parametrize("type_name", ["i2_s", "q2_0", "q2_0_g128"])
def test_a_cut_file_is_not_taken_for_another_type(refused, write_gguf, type_name):
    model = write_gguf(type_name)
    model.write_bytes(model.read_bytes()[:-20_000])
    refused(model, "truncated")


def like_the_official_file(out):
    del out.kv_data[0]["tokenizer.ggml.pre"]
    del out.kv_data[0]["tokenizer.chat_template"]
    out.add_chat_template(BROKEN_TEMPLATE)


def test_the_official_file_is_repaired(lowbit, write_gguf):
    model = write_gguf(edit=like_the_official_file)
    done = lowbit("run", model, "--system", "Be brief.", "-p", " Hi ", "-n", 2, "--json")
    repairs = [line for line in done.stderr.splitlines() if "repaired" in line]
    assert len(repairs) == 2 and "pre-tokenizer" in repairs[0] and "chat template" in repairs[1]
    prompt = tiny.tokenizer().decode(json.loads(done.stdout)["prompt_ids"])
    assert prompt == "System: Be brief.<|eot_id|>User: Hi<|eot_id|>Assistant: "


def test_a_sound_file_keeps_its_template(lowbit, write_gguf):
    done = lowbit("run", write_gguf(), "-p", "Hi", "--show-prompt")
    assert "<s>user: Hi</s><s>assistant:" in done.stdout and "repaired" not in done.stderr


@pytest.mark.parametrize(
    ("options", "layers", "head"),
    [
        ((), "ternary", "bf16"),
        (("--head", "q6_k"), "ternary", "q6_k"),
        (("--weights", "tq2_0"), "ternary", "bf16"),
        (("--weights", "f16"), "f16", "f16"),
    ],
)
def test_formats_on_request(lowbit, tmp_path, write_gguf, options, layers, head):
    models = (ternary.write_case(tmp_path / "folder", "packed"), write_gguf())
    for model in models:
        assert matrices(lowbit, model, "format", *options) == ({layers}, {head})
    assert len({tiny.evaluate(lowbit, model, *options, length=16)["logits_hash"] for model in models}) == 1


def test_f16_weights_are_the_same_model(lowbit, tmp_path):
    model = ternary.write_case(tmp_path, "packed")
    as_f16 = tiny.logits(lowbit, model, ("--weights", "f16", "--head", "keep", "--kv", "f32"), 16)
    np.testing.assert_array_equal(as_f16, tiny.logits(lowbit, model, length=16))


@pytest.mark.parametrize("kernel", ["i2_s", "tl1", "tl2", "popcount"])
def test_the_kernel_asked_for_is_used(lowbit, write_gguf, kernel):
    model = write_gguf()
    assert all(kernel in layout for layout in matrices(lowbit, model, "layout", "--ternary-kernel", kernel)[0])
    for option, reported in [("auto", "int8/token"), ("int4", "int4/token")]:
        options = ("--ternary-kernel", kernel, "--activations", option, "--head", "q8_0")
        assert matrices(lowbit, model, "activations", *options) == ({reported}, {"int8/group"})


def test_a_kernel_that_does_not_apply(lowbit, refused, tmp_path):
    model = ternary.write_bonsai(tmp_path / "model.gguf", "q2_0")
    assert "--ternary-kernel applies only" in lowbit("inspect", model, "--ternary-kernel", "tl2").stderr
    refused(model, "tl3", "auto, i2_s, tl1, tl2, popcount", options=("--ternary-kernel", "tl3"))


@pytest.mark.parametrize("weights", ["ternary", "i2_s", "tq1_0", "tq2_0", "q1_0", "q2_0", "q2_0_g128", "ptq1_0"])
def test_an_ordinary_model_cannot_be_made_ternary(refused, tmp_path, smol, weights):
    for model in (tiny.write_folder(tmp_path, tiny_cases.WIDE), smol):
        refused(model, "not trained", "--weights q4_0", options=("--weights", weights))


@pytest.mark.parametrize(
    "change",
    [{"use_rms_norm": True}, {"linear_class": "x"}, {"quantization_mode": "x"}, {"modules_to_not_convert": ["mlp"]}],
)
def test_unknown_quantization_settings(refused, tmp_path, change):
    case = PACKED.changed(quantization_config=MULTIPLIES | change)
    refused(tiny.write_folder(tmp_path, case, ternary.folder_weights(PACKED)), *change)


def test_damaged_trits_and_scales(refused, tmp_path):
    tensors = ternary.folder_weights(PACKED)
    refused(tiny.write_folder(tmp_path, PACKED, tensors | {QUERY: tensors[QUERY] | 3}), QUERY, "damaged")
    refused(tiny.write_folder(tmp_path, PACKED, tensors | {f"{QUERY}_scale": np.float32([np.nan])}), QUERY, "damaged")
    del tensors[f"{QUERY}_scale"]
    refused(tiny.write_folder(tmp_path, PACKED, tensors), f"{QUERY}_scale", "missing")

    tensors = ternary.gguf_weights(PACKED, "i2_s")
    query = tensors["blk.0.attn_q.weight"]
    tensors["blk.0.attn_q.weight"] = replace(query, data=b"\xff" + query.data[1:])
    refused(ternary.write_gguf(tmp_path / "model.gguf", PACKED, tensors), "blk.0.attn_q.weight", "damaged")
