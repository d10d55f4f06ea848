"""`cast` against the golden vectors of the formats' owners, and against NumPy."""

import json
from pathlib import Path

import numpy as np
import pytest

VECTORS = Path(__file__).parent.parent / "data/vectors"


def vectors(name):
    return json.loads((VECTORS / f"{name}.json").read_text())


def floats(words):
    return np.array([int(word, 16) for word in words.split()], np.uint32).view(np.float32)


def decoded(table, codes):
    return floats(table)[np.frombuffer(bytes.fromhex(codes), np.uint8)]


def gaussian(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.fixture
def cast(lowbit, tmp_path):
    def run(values, name):
        np.save(tmp_path / "in.npy", values)
        facts = lowbit.json("cast", tmp_path / "in.npy", "--format", name, "-o", tmp_path / "out.npy")
        rounded = np.load(tmp_path / "out.npy")
        assert rounded.dtype == np.float32 and rounded.shape == values.shape == tuple(facts["shape"])
        return rounded, facts

    return run


@pytest.mark.parametrize("name", ["hif4", "mxfp4", "mxfp8_e4m3", "mxfp8_e5m2", "mxint8", "nvfp4"])
def test_block_formats_give_the_golden_values(cast, name):
    for case in vectors(name)["cases"]:
        rounded, _ = cast(floats(case["input"]), f"{name}-direct" if case["name"].endswith("_direct") else name)
        np.testing.assert_array_equal(rounded, floats(case["output"]), case["name"])


def test_hif8_gives_the_golden_values(cast):
    for case in vectors("hif8_encode")["cases"]:
        values, expected = floats(case["input"]), decoded(vectors("hif8_decode")["values"], case["ta_saturate"])
        finite = np.isfinite(values)
        np.testing.assert_array_equal(cast(values[finite], "HiF8")[0], expected[finite], case["name"])


@pytest.mark.parametrize("name", ["e4m3", "e5m2"])
def test_fp8_gives_the_golden_values(cast, name):
    cases = [case for case in vectors("minifloat_encode")["cases"] if case["format"] == name]
    values = np.concatenate([floats(case["input"]) for case in cases])
    expected = decoded(vectors("minifloat_decode")["tables"][name], "".join(case["codes"] for case in cases))
    np.testing.assert_array_equal(cast(values, name)[0], expected)


def test_gaussian_errors_are_in_the_published_ratio(cast):
    hif4, nvfp4, mxfp4 = (cast(gaussian(512, 1024), name)[1] for name in ("hif4", "nvfp4", "mxfp4"))
    assert nvfp4["mse"] / hif4["mse"] == pytest.approx(1.32, abs=0.02)
    assert mxfp4["mse"] / hif4["mse"] == pytest.approx(1.89, abs=0.03)
    assert [facts["bits_per_value"] for facts in (hif4, nvfp4, mxfp4)] == [4.5, 4.5 + 32 / 2**19, 4.25]


def test_figures_follow_from_the_arrays(cast):
    values = gaussian(3, 5, 70)
    rounded, facts = cast(values, "hif4")
    error = values.astype(float) - rounded
    assert facts["sqnr_db"] == pytest.approx(10 * np.log10(np.sum(values.astype(float) ** 2) / np.sum(error**2)))
    assert (facts["mse"], facts["max_error"]) == pytest.approx((np.mean(error**2), np.abs(error).max()))
    assert facts["bits_per_value"] == pytest.approx(128 * 4.5 / 70)


@pytest.mark.parametrize("name", ["hif4", "mxfp4", "nvfp4", "int8", "int4-g128", "q4_0", "q6_k"])
def test_short_blocks_end_in_zeros(cast, name):
    values = gaussian(2, 3, 70)
    padded = np.pad(values.reshape(6, 70), [(0, 0), (0, 186)])
    np.testing.assert_array_equal(cast(values, name)[0].reshape(6, 70), cast(padded, name)[0][:, :70])


def test_nvfp4_has_one_scale_for_the_array(cast):
    values = gaussian(4, 32) * np.float32([[1], [3], [0.1], [7]])
    np.testing.assert_array_equal(cast(values, "nvfp4")[0].ravel(), cast(values.ravel(), "nvfp4-token")[0])


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8"])
def test_type_and_order_change_nothing(cast, dtype):
    values = gaussian(3, 4, 40).astype(np.float16).astype(np.float32)
    np.testing.assert_array_equal(cast(np.asfortranarray(values.astype(dtype)), "mxfp4")[0], cast(values, "mxfp4")[0])


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0), (0, 5), (1,) * 30])
def test_any_shape_of_exact_values(cast, shape):
    rounded, facts = cast(np.full(shape, 1.5, np.float32), "mxfp4")
    assert np.all(rounded == 1.5) and facts["sqnr_db"] is None and facts["mse"] == 0


@pytest.mark.parametrize("name", ["f16", "bf16", "int8", "e4m3", "hif8", "hif4", "mxfp4", "nvfp4", "q4_k"])
def test_the_largest_float_stays_finite(cast, name):
    rounded, _ = cast(np.float32([1, np.finfo(np.float32).max]), name)
    assert np.isfinite(rounded).all() and rounded[1] >= 448


def test_without_an_output_it_only_measures(lowbit, tmp_path):
    np.save(tmp_path / "zeros.npy", np.zeros((2, 64)))
    assert "exact" in lowbit("cast", tmp_path / "zeros.npy", "--format", "nvfp4").stdout
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(("value", "words"), [(np.nan, "a NaN"), (-np.inf, "an infinity"), (1e300, "too large")])
def test_a_value_that_is_not_finite_is_named(lowbit, tmp_path, value, words):
    values = np.ones((2, 3, 40), order="F")
    values[1, 2, 17] = value
    np.save(tmp_path / "in.npy", values)
    error = lowbit.fails("cast", tmp_path / "in.npy", "--format", "hif4", "-o", tmp_path / "out.npy")
    assert words in error and "[1, 2, 17]" in error and len(list(tmp_path.iterdir())) == 1


def test_refusals(lowbit, tmp_path):
    path = tmp_path / "in.npy"
    np.save(path, np.arange(4))
    assert "save it as float16" in lowbit.fails("cast", path, "--format", "hif4")
    assert "unknown number format 'hif5'" in lowbit.fails("cast", path, "--format", "hif5")
    for options in ((), ("--format", "hif4", "-o", path), ("--format", "hif4", "-o", tmp_path / "out.txt")):
        assert lowbit.run("cast", path, *options).returncode == 2
