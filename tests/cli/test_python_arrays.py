"""The package's casts and matmul, against the golden vectors, the program and NumPy."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import python_package

lb = python_package.load()
VECTORS = Path(__file__).parent.parent / "data/vectors"


def floats(words):
    return np.array([int(word, 16) for word in words.split()], np.uint32).view(np.float32)


def gaussian(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize("name", ["hif4", "mxfp4", "mxfp8_e4m3", "mxfp8_e5m2", "mxint8", "nvfp4"])
def test_casts_give_the_golden_values(name):
    for case in json.loads((VECTORS / f"{name}.json").read_text())["cases"]:
        rounded = lb.cast(floats(case["input"]), f"{name}-direct" if case["name"].endswith("_direct") else name)
        np.testing.assert_array_equal(rounded, floats(case["output"]), case["name"])


def test_every_format_casts_as_the_program_does(lowbit, tmp_path):
    values = gaussian(2, 3, 256)
    np.save(tmp_path / "in.npy", values)
    assert {"q4_0", "hif4", "bf16"} < set(lb.formats())
    for name in lb.formats():
        done = lowbit.run("cast", tmp_path / "in.npy", "--format", name, "-o", tmp_path / "out.npy")
        if done.returncode == 0:
            np.testing.assert_array_equal(lb.cast(values, name), np.load(tmp_path / "out.npy"), name)
        else:
            with pytest.raises(lb.InputError):
                lb.cast(values, name)


@pytest.mark.parametrize("name", ["f16", "q4_0", "q6_k", "int8", "hif4", "mxfp4", "nvfp4"])
def test_decoding_an_encoding_is_a_cast(name):
    values = gaussian(2, 3, 256)
    np.testing.assert_array_equal(lb.decode(lb.encode(values, name), name, 256), lb.cast(values, name))


def test_gguf_reads_what_is_encoded():
    import gguf

    values = gaussian(4, 64)
    read = gguf.dequantize(lb.encode(values, "q4_0"), gguf.GGMLQuantizationType.Q4_0)
    np.testing.assert_array_equal(read, lb.cast(values, "q4_0"))


def test_type_order_and_strides_change_nothing():
    values = np.rint(gaussian(6, 64) * 20)
    unaligned = np.frombuffer(b"\0" + values.tobytes(), np.float32, offset=1).reshape(values.shape)
    forms = [values.astype(dtype) for dtype in ("<f2", ">f4", "<f8", "i1", ">i8")]
    forms += [np.asfortranarray(values), values.repeat(2, 1)[:, ::2], values[::-1].copy()[::-1], unaligned]
    matrix = lb.Matrix(values, "q4_0")
    for form in [*forms, values.tolist()]:
        np.testing.assert_array_equal(lb.cast(form, "mxfp4"), lb.cast(values, "mxfp4"))
        np.testing.assert_array_equal(lb.Matrix(form, "q4_0").matmul(form), matrix.matmul(values))


@pytest.mark.parametrize("shape", [(), (1,), (0,), (3, 0), (0, 5), (2, 1, 70)])
def test_a_cast_keeps_any_shape(shape):
    rounded = lb.cast(np.full(shape, 1.5), "mxfp4")
    assert rounded.shape == shape and rounded.dtype == np.float32 and np.all(rounded == 1.5)


@pytest.mark.parametrize(("name", "activations"), [("q4_0", "f32"), ("hif4", "hif4"), ("int8", "int8"), ("f16", "f32")])
def test_matmul_is_the_product_of_the_rounded_arrays(name, activations):
    weights, x = gaussian(37, 128), gaussian(2, 9, 128)
    matrix = lb.Matrix(weights, name, activations=activations)
    assert (matrix.shape, matrix.format) == ((37, 128), name)
    np.testing.assert_array_equal(matrix.unpack(), lb.cast(weights, name))
    expected = lb.cast(x, activations).astype(float) @ matrix.unpack().T
    np.testing.assert_allclose(matrix.matmul(x), expected, rtol=0, atol=1e-4)


def test_matmul_has_the_same_bits_on_any_kernel_thread_and_batch():
    weights, x = gaussian(70, 256), gaussian(20, 256)
    expected = lb.Matrix(weights, "q4_k", isa="portable", threads=1).matmul(x)
    with lb.Matrix(weights, "q4_k", threads=2) as matrix, ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(matrix.matmul, x)), expected)
        assert matrix.matmul(x[:0]).shape == (0, 70) and matrix.nbytes < weights.nbytes / 4
    with pytest.raises(lb.Error, match="closed"):
        matrix.matmul(x)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: lb.cast([1.0], "q9"), lb.InputError, "q9"),
        (lambda: lb.cast([1.0], "f16\0x"), lb.InputError, "zero character"),
        (lambda: lb.cast([np.nan], "hif4"), lb.InputError, "NaN|finite"),
        (lambda: lb.cast([1e300], "hif4"), lb.InputError, "infinit|finite"),
        (lambda: lb.cast([1j], "hif4"), TypeError, "complex"),
        (lambda: lb.cast(["1"], "hif4"), TypeError, "real numbers"),
        (lambda: lb.decode(np.zeros(17, np.uint8), "q4_0", 32), lb.InputError, "18 bytes, not 17"),
        (lambda: lb.decode(np.zeros(18), "q4_0", 32), TypeError, "uint8"),
        (lambda: lb.Matrix(gaussian(32), "q4_0"), lb.InputError, "shape"),
        (lambda: lb.Matrix(gaussian(4, 32), "q4_0", threads=-1), lb.InputError, "threads"),
        (lambda: lb.Matrix(gaussian(4, 32), "q4_0").matmul(gaussian(32, 4)), lb.InputError, "32"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
