"""The trellis formats: their definition, their error, and models in them."""

import numpy as np
import pytest
from support import python_package, trellis
from support import tiny_models as tiny
from support.same_bits import logits_hash
from support.tiny_cases import WIDE

BITS = [2, 3, 4, 5]
# In dB on normal values: Lloyd and Max's quantizer, the best that rounds each value alone.
SCALAR_BEST = {2: 9.30, 3: 14.62, 4: 20.22, 5: 26.01}


@pytest.fixture(scope="module")
def lb():
    return python_package.load()


def sqnr(values, rounded):
    return 10 * np.log10(np.square(values, dtype=float).sum() / np.square(values - rounded, dtype=float).sum())


@pytest.mark.parametrize("bits", BITS)
def test_decoding_follows_the_manual(lb, bits):
    golden = trellis.golden_row(bits)
    integers, values = trellis.page_table("Golden vectors")[bits]
    np.testing.assert_array_equal(trellis.integers(golden[:, 2:], bits)[0, -8:], integers)
    np.testing.assert_array_equal(lb.decode(golden, f"trellis{bits}", 128)[0, -4:], values)
    rows = tiny.seeded_bytes("codes", 5 * (2 + 40 * bits)).reshape(5, -1).copy()
    rows[:, 1] = 0xBC
    np.testing.assert_array_equal(lb.decode(rows, f"trellis{bits}", 320), trellis.decode(rows, bits))


@pytest.mark.parametrize("bits", BITS)
def test_it_beats_any_rounding_of_single_values_also_with_heavy_tails(lb, bits):
    random = np.random.default_rng(bits)
    normal, heavy = np.float32(random.normal(size=(16, 2048))), np.float32(random.standard_t(5, (16, 2048)))
    assert SCALAR_BEST[bits] + 1.1 < sqnr(normal, lb.cast(normal, f"trellis{bits}")) < 6.02 * bits
    assert sqnr(heavy, lb.cast(heavy, f"trellis{bits}")) > SCALAR_BEST[bits] + 0.5


@pytest.mark.parametrize("size", [1e-30, 1, 3e35])
def test_a_spike_a_constant_and_a_short_row_survive_at_any_size(lb, size):
    rows = np.float32([np.eye(4000)[7], np.ones(4000)]) * np.float32(size)
    for row, rounded in zip(rows, lb.cast(rows, "trellis4"), strict=True):
        assert sqnr(row, rounded) > 4


@pytest.mark.parametrize("bits", BITS)
def test_one_hash_on_any_instruction_set_and_batch_and_from_any_file(lowbit, tmp_path, bits):
    model = tiny.write_folder(tmp_path / "model", WIDE)
    formats = ("--weights", f"trellis{bits}", "--head", f"trellis{bits}")
    packed = tmp_path / "a.lowbit"
    lowbit("pack", model, "-o", packed, *formats, "--target", "amx")
    ways = [("-b", 1), ("-b", 3, "-t", 3), *(("--isa", isa) for isa in lowbit.json("inspect")["available_isas"])]
    assert {logits_hash(lowbit, packed, *way, length=40) for way in ways} == {
        logits_hash(lowbit, model, *formats, length=40)
    }


@pytest.mark.parametrize("option", ["--activations", "--kv", "--queries"])
def test_it_is_only_for_weights(lowbit, tmp_path, option):
    assert "trellis4" in lowbit.fails("run", tiny.write_folder(tmp_path, WIDE), "-p", "a", option, "trellis4")
