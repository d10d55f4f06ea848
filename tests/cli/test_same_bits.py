"""One `logits_hash` whatever the instruction set, threads, batch, container or CPU."""

import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.same_bits import FAMILIES, FORMATS, LOW_BIT, logits_hash, wide_model
from support.tiny_cases import CASES, GGUF_CASES, WIDE

SPLITS = [("-t", 1), ("-t", 2, "-b", 1), ("-t", 5, "-b", 7)]

# Every machine is held to these. They change only with the definition of the arithmetic, or of a quantizer.
PINNED = [
    ("gemma3-linear", (), "5cf458baacec14f2"),
    ("llama-odd", tiny.FULL_PRECISION, "6a8d496e3dd0c735"),
    ("llama-yarn", ("--weights", "q4_0", "--kv", "q8_0"), "2fbf7915599573ec"),
    ("llama-yarn", ("--weights", "q4_0", "--kv", "q8_0", "--queries", "f32"), "9291ea47f20eea7a"),
]


@pytest.fixture(scope="module")
def isas(lowbit):
    names = lowbit.json("inspect")["available_isas"]
    assert "portable" in names
    return names


@pytest.fixture
def assert_one_hash(lowbit, isas):
    def check(model, *options, length=tiny.LENGTH):
        ways = [("--isa", isa, *split) for isa in isas for split in SPLITS]
        hashes = {way: logits_hash(lowbit, model, *options, *way, length=length) for way in ways}
        assert len(set(hashes.values())) == 1, hashes

    return check


@pytest.mark.parametrize("name", FAMILIES)
def test_family(assert_one_hash, tmp_path, name):
    assert_one_hash(tiny.write_folder(tmp_path, CASES[name]))


@pytest.mark.parametrize("activations", [(), ("--activations", "f32")], ids=["default", "f32"])
@pytest.mark.parametrize("weights", FORMATS)
def test_weight_format(assert_one_hash, tmp_path, weights, activations):
    assert_one_hash(*wide_model(tmp_path, weights), *activations, length=38)


@pytest.mark.parametrize("kv", ["f32", "f16", "q8_0", "q8_0 --queries f32"])
@pytest.mark.parametrize("name", ["llama-odd", "gemma3-scalar"])
def test_cache_format(assert_one_hash, tmp_path, name, kv):
    assert_one_hash(tiny.write_folder(tmp_path, CASES[name]), "--weights", "keep", "--kv", *kv.split())


@pytest.mark.parametrize("options", LOW_BIT)
@pytest.mark.parametrize("name", ["llama-odd", "qwen2-window"])
def test_low_bit_formats(assert_one_hash, tmp_path, name, options):
    assert_one_hash(tiny.write_folder(tmp_path, CASES[name]), *options.split(), length=70)


def test_quantizing_on_load_ignores_the_threads(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, WIDE)
    for weights in (name for name in FORMATS if not name.startswith(("iq1", "iq2", "iq3"))):
        assert len({logits_hash(lowbit, model, "--weights", weights, "-t", t, length=8) for t in (1, 5)}) == 1


# With Llama 3's scaling the containers do not hold the same numbers: GGUF has its writer's rounding of the divisors.
@pytest.mark.parametrize("name", [name for name in GGUF_CASES if not name.startswith("llama3")])
def test_containers(lowbit, tmp_path, name):
    folder = tiny.write_folder(tmp_path / "folder", CASES[name])
    file = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES[name])
    for weights in ("keep", "q4_0"):
        options = ("--weights", weights, "-t", 1)
        assert logits_hash(lowbit, folder, *options, length=80) == logits_hash(lowbit, file, *options, length=80)


def test_the_hash_tells_number_formats_apart(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["llama"])
    choices = [(), ("--weights", "keep"), ("--activations", "f32"), ("--kv", "f32"), ("--kv", "q8_0")]
    assert len({logits_hash(lowbit, model, *options) for options in choices}) == len(choices)


@pytest.mark.parametrize(("name", "options", "expected"), PINNED, ids=[name for name, _, _ in PINNED])
def test_pinned_hash(lowbit, tmp_path, name, options, expected):
    assert logits_hash(lowbit, tiny.write_folder(tmp_path, CASES[name]), *options) == expected


@pytest.mark.parametrize("weights", ["q8_0", "q4_0"])
def test_published_model(lowbit, smol, isas, weights):
    ways = [("--isa", isa, "-t", 2) for isa in isas] + [("-t", 1, "-b", 1), ("-t", 5, "-b", 7)]
    hashes = {way: logits_hash(lowbit, smol, "--weights", weights, *way, length=12) for way in ways}
    assert len(set(hashes.values())) == 1, hashes
