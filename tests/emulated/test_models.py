"""Every emulated CPU gives this machine's `logits_hash`."""

import pytest
from support import tiny_embedders as embedders
from support import tiny_models as tiny
from support import tiny_ternary as ternary
from support.emulators import CPUS, cpus
from support.same_bits import FAMILIES, FORMATS, LOW_BIT, TERNARY_KERNELS, logits_hash, wide_model
from support.tiny_cases import CASES

EACH_ISA = ("nehalem", "cortex-a53", "cortex-a76", "cortex-a710", "sme-512")
# A batch of 21 and then a single row reach both the prefill and the decode kernels.
BOTH_PHASES = {"options": ("-t", 1, "-b", 21), "length": 23}


@pytest.fixture
def assert_same_hash(lowbit, lowbit_on, cpu):
    def check(*arguments, options=("-t", 1), length=70):
        hashes = [logits_hash(program, *arguments, *options, length=length) for program in (lowbit_on(cpu), lowbit)]
        assert hashes[0] == hashes[1]

    return check


@pytest.mark.parametrize("cpu", cpus(*EACH_ISA))
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("llama-odd", tiny.FULL_PRECISION),
        ("llama-yarn", ("--weights", "q4_0", "--kv", "q8_0")),
        ("llama3-new", ("--weights", "iq4_nl", "--activations", "f32")),
        ("phi3-long", ("-t", 3, "--kv", "q8_0", "--queries", "f32")),
        ("gemma3-scalar", ("-b", 1)),
    ],
)
def test_options(assert_same_hash, tmp_path, name, options):
    assert_same_hash(tiny.write_folder(tmp_path, CASES[name]), options=options)


@pytest.mark.parametrize("cpu", cpus())
@pytest.mark.parametrize("name", FAMILIES)
def test_family(assert_same_hash, tmp_path, name):
    assert_same_hash(tiny.write_folder(tmp_path, CASES[name]), options=("-t", 2, "-b", 68))


@pytest.mark.parametrize("cpu", cpus("cortex-a53", "sme-512"))
@pytest.mark.parametrize("name", ["bert-dense", "embeddinggemma"])
def test_embedding(lowbit, lowbit_on, cpu, tmp_path, name):
    folder = embedders.write_folder(tmp_path, name)
    emulated, native = (
        embedders.results(program, folder, name, "--weights", "q8_0", "-t", 1, texts=embedders.TEXTS[:3])
        for program in (lowbit_on(cpu), lowbit)
    )
    assert emulated.tobytes() == native.tobytes()


@pytest.mark.parametrize("cpu", cpus("nehalem", "cortex-a53", "cortex-a710"))
@pytest.mark.parametrize("weights", FORMATS)
def test_weight_format(assert_same_hash, tmp_path, weights):
    assert_same_hash(*wide_model(tmp_path, weights), **BOTH_PHASES)


@pytest.mark.parametrize("cpu", cpus(*EACH_ISA))
@pytest.mark.parametrize("options", LOW_BIT)
def test_low_bit_formats(assert_same_hash, tmp_path, options):
    assert_same_hash(tiny.write_folder(tmp_path, CASES["llama"]), *options.split(), **BOTH_PHASES)


@pytest.mark.parametrize("cpu", cpus("cortex-a53", "sme-512"))
@pytest.mark.parametrize("activations", ["int8", "int4"])
@pytest.mark.parametrize("kernel", TERNARY_KERNELS)
def test_ternary_kernel(assert_same_hash, tmp_path, kernel, activations):
    model = ternary.write_case(tmp_path, "master")
    assert_same_hash(model, "--ternary-kernel", kernel, "--activations", activations, **BOTH_PHASES)


@pytest.mark.parametrize("cpu", cpus("cortex-a76", "sme-512"))
@pytest.mark.parametrize("type_name", ternary.BONSAI_TYPES)
def test_scale_per_block(assert_same_hash, tmp_path, type_name):
    assert_same_hash(ternary.write_bonsai(tmp_path / "model.gguf", type_name), **BOTH_PHASES)


@pytest.mark.parametrize("cpu", [param for param in cpus("sme-512") if "sme" in param.values[0]])
@pytest.mark.parametrize("weights", ["int4", "q4_0"])
def test_plain_sme(lowbit, lowbit_on, tmp_path, cpu, weights):
    arguments = (*wide_model(tmp_path, weights), *BOTH_PHASES["options"])
    emulated = logits_hash(lowbit_on(cpu), *arguments, "--isa", "sme1", length=23)
    assert emulated == logits_hash(lowbit, *arguments, length=23)


@pytest.mark.slow
@pytest.mark.parametrize("cpu", [name for name in CPUS if name != "nehalem"])
def test_published_model(assert_same_hash, lowbit, smol, tmp_path):
    model = tmp_path / "smol.lowbit"
    lowbit("pack", smol, "-o", model, "--weights", "q4_0", "--target", "neon")
    assert_same_hash(model, options=("-t", 1, "-b", 17), length=19)
