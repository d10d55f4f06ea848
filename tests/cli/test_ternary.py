"""Ternary and 1-bit models: the logits of `transformers`, and one hash from every kernel and container."""

from dataclasses import replace

import numpy as np
import pytest
from support import tiny_models as tiny
from support import tiny_ternary as ternary
from support.recorded_logits import sample
from support.recorded_ternary import recorded
from support.same_bits import TERNARY_KERNELS as KERNELS
from support.tiny_cases import Case, llama
from support.tiny_ternary import AS_TRAINED, BONSAI_TYPES, CASES, DIVIDES, MULTIPLIES, ROUNDS, distance

SPLITS = [("-t", 1), ("-t", 2, "-b", 1), ("-t", 5, "-b", 7)]
GGUF_TYPES = ["i2_s", "tq1_0", "tq2_0", "q2_0", "q2_0_g128"]


def logits(lowbit, model, options=AS_TRAINED):
    return sample(tiny.logits(lowbit, model, options, ternary.LENGTH))


def logits_hash(program, model, *options, length=24):
    return tiny.evaluate(program, model, *options, length=length)["logits_hash"]


@pytest.fixture(scope="module")
def isas(lowbit):
    return lowbit.json("inspect")["available_isas"]


@pytest.mark.parametrize("name", CASES)
def test_logits(lowbit, tmp_path, name):
    model = ternary.write_case(tmp_path, name)
    rounded, unrounded = recorded(name)
    tiny.assert_close(logits(lowbit, model, tiny.FULL_PRECISION), unrounded)

    actual = logits(lowbit, model)
    assert distance(actual, rounded) < ternary.tolerance(rounded, unrounded)
    # About one activation in 100,000 is close enough to a tie. Until the first, nothing differs but f32's rounding.
    tiny.assert_close(actual[:4], rounded[:4])


@pytest.mark.parametrize("mistake", ["activation", "meaning of the scale", "no sub-norms", "no sub-norm weights"])
def test_a_mistake_is_far_beyond_the_tolerance(lowbit, tmp_path, mistake):
    case = CASES["packed-odd"]
    tensors = ternary.folder_weights(case)
    sub_norms = [name for name in tensors if "sub_norm" in name]
    if mistake == "activation":
        case = case.changed(hidden_act="silu")
    elif mistake == "meaning of the scale":
        case = case.changed(quantization_config=DIVIDES)
    elif mistake == "no sub-norms":
        case = case.changed(model_type="llama", architectures=["LlamaForCausalLM"])
        tensors = {name: values for name, values in tensors.items() if name not in sub_norms}
    else:
        tensors |= {name: np.ones_like(tensors[name]) for name in sub_norms}
    rounded, unrounded = recorded("packed-odd")
    wrong = logits(lowbit, tiny.write_folder(tmp_path, case, tensors))
    assert distance(wrong, rounded) > 5 * ternary.tolerance(rounded, unrounded)


@pytest.mark.parametrize("type_name", BONSAI_TYPES)
def test_logits_with_a_scale_per_block(lowbit, tmp_path, type_name):
    model, expected = ternary.write_bonsai(tmp_path / "model.gguf", type_name), recorded(type_name)
    assert {t["format"] for t in lowbit.json("inspect", model)["kernels"] if len(t["shape"]) == 2} == {type_name}
    tiny.assert_close(logits(lowbit, model, tiny.FULL_PRECISION), expected)
    # The bound of every other block format; see test_weight_formats.py.
    assert 0 < distance(logits(lowbit, model), expected) < 0.05 * expected.std()


@pytest.mark.parametrize("activations", ["int8", "int4"])
@pytest.mark.parametrize("name", ["packed", "master", "llama-biases"])
def test_one_hash_from_every_kernel(lowbit, isas, tmp_path, name, activations):
    model = ternary.write_case(tmp_path, name)
    ways = [("--ternary-kernel", k, "--isa", isa, *split) for k in KERNELS for isa in isas for split in SPLITS]
    hashes = {way: logits_hash(lowbit, model, "--activations", activations, *way) for way in [(), *ways]}
    assert len(set(hashes.values())) == 1, hashes


@pytest.mark.parametrize("activations", ["auto", "int8", "int4", "f32"])
@pytest.mark.parametrize("type_name", BONSAI_TYPES)
def test_one_hash_with_a_scale_per_block(lowbit, isas, tmp_path, type_name, activations):
    model = ternary.write_bonsai(tmp_path / "model.gguf", type_name)
    ways = [("--isa", isa, *split) for isa in isas for split in SPLITS]
    hashes = {way: logits_hash(lowbit, model, "--activations", activations, *way) for way in ways}
    assert len(set(hashes.values())) == 1, hashes


def test_the_hash_tells_activations_apart(lowbit, tmp_path):
    model = ternary.write_case(tmp_path, "packed-odd")
    hashes = {name: logits_hash(lowbit, model, "--activations", name) for name in ("auto", "int8", "int4", "f32")}
    assert hashes["auto"] == hashes["int8"] and len(set(hashes.values())) == 3


def containers(root, case, type_names):
    """The same values in every way that they are published: each model, and its options."""
    values = ternary.weights(case)
    master = {name: 2 * tensor if ternary.is_projection(name) else tensor for name, tensor in values.items()}
    multiplies, divides = (case.changed(quantization_config=scheme) for scheme in (MULTIPLIES, DIVIDES))

    def file(type_name, separate_scales=False):
        path = root / f"{type_name}{'-scales' * separate_scales}.gguf"
        return ternary.write_gguf(path, case, ternary.gguf_weights(case, type_name, separate_scales))

    yield (tiny.write_folder(root / "multiplies", multiplies, ternary.packed_weights(multiplies)),)
    # bf16 cannot hold the reciprocals.
    yield (tiny.write_folder(root / "divides", replace(divides, dtype="F32"), ternary.packed_weights(divides)),)
    yield (tiny.write_folder(root / "master", case.changed(quantization_config=ROUNDS), master),)
    yield file("f16"), "--weights", "ternary"
    for type_name in type_names:
        yield (file(type_name),)
        yield (file(type_name, separate_scales=True),)
    if case.config.get("hidden_act") == "silu":
        yield (ternary.write_early_folder(root / "early", case, master),)


@pytest.mark.parametrize(
    ("case", "type_names"),
    [
        (CASES["packed"], GGUF_TYPES),
        (CASES["packed-odd"], ["i2_s"]),
        (CASES["packed"].changed(hidden_act="silu"), GGUF_TYPES),
        (Case(llama(**ternary.WIDE), "BF16"), GGUF_TYPES),
    ],
    ids=["bitnet-b1.58", "odd", "bitnet", "llama"],
)
def test_one_hash_from_every_container(lowbit, tmp_path, case, type_names):
    models = list(containers(tmp_path, case, type_names))
    for activations in ("auto", "int4", "f32"):
        hashes = {model[0].name: logits_hash(lowbit, *model, "--activations", activations, "-t", 1) for model in models}
        assert len(set(hashes.values())) == 1, (activations, hashes)
