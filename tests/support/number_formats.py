"""The low-bit formats in plain NumPy, from their definitions and sharing nothing with the program.

Each function rounds along the last axis, in f32. test_low_bit_formats.py holds them to the golden vectors.
"""

import numpy as np

F = np.float32


def exponent(x):
    return np.frexp(x)[1] - 1


def minifloat(x, mantissa_bits, least_exponent, largest):
    x = np.clip(x, -largest, largest)
    step = np.ldexp(F(1), np.maximum(exponent(x), least_exponent) - mantissa_bits)
    return (np.rint(x / step) * step).astype(F)


def e2m1(x):
    return minifloat(x, 1, 0, 6)


def e4m3(x):
    return minifloat(x, 3, -6, 448)


def e5m2(x):
    return minifloat(x, 2, -14, 57344)


def bf16(x):
    return minifloat(x, 7, -126, F(3e38))


def hif8(x):
    size = np.minimum(np.abs(x), 32768).astype(np.float64)
    power = exponent(size)
    step = np.ldexp(1.0, power - np.select([abs(power) <= 3, abs(power) <= 7, abs(power) <= 15], [3, 2, 1], 0))
    rounded = np.where(size < 2.0**-23, 0, np.maximum(np.floor(size / step + 0.5) * step, 2.0**-22))
    return np.copysign(rounded, x).astype(F)


def largest(x):
    return np.abs(x).max(-1, keepdims=True)


def in_blocks(size, function):
    def rounded(x):
        padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % size)])
        return function(padded.reshape(*x.shape[:-1], -1, size)).reshape(padded.shape)[..., : x.shape[-1]]

    return rounded


def integers(top):
    return lambda x: np.clip(np.rint(x), -top, top)


def scaled(element, top, stored=F):
    def rounded(x):
        scale = (largest(x) / F(top)).astype(stored).astype(F)
        scale = np.where(scale == 0, F(1), scale)
        return element(x / scale) * scale

    return rounded


def microscaled(element, top_exponent):
    def rounded(x):
        power = np.maximum(exponent(largest(x)) - top_exponent, -127)
        return np.ldexp(element(np.ldexp(x, -power)), power)

    return in_blocks(32, rounded)


def nvfp4(x, tensor_scale):
    outer = np.where(tensor_scale == 0, F(1), tensor_scale)[..., None]

    def rounded(blocks):
        scale = e4m3(np.maximum(largest(blocks) / F(6) / outer, F(2**-6)))
        return e2m1(blocks * (1 / outer / scale)) * (outer * scale)

    return in_blocks(16, rounded)(x)


def hif4_units(x):
    scale = minifloat(np.clip(bf16(largest(x) * F(0.142578125)), F(2**-48), 49152), 2, -48, 49152)
    sizes = (np.abs(x) * bf16(1 / scale)).reshape(*x.shape[:-1], 8, 2, 4)
    of_eight = np.where(sizes.max((-2, -1), keepdims=True) >= 4, F(2), F(1))
    factor = of_eight * np.where(largest(sizes) / of_eight >= 2, F(2), F(1))
    quarters = np.minimum(np.floor(sizes / factor * 4 + F(0.5)), 7)
    return np.copysign((quarters / 4 * factor).reshape(x.shape) * scale, x)


FORMATS = {
    "int8": scaled(integers(127), 127),
    "int4": scaled(integers(7), 7),
    "int8-g32": in_blocks(32, scaled(integers(127), 127, np.float16)),
    **{f"int4-g{size}": in_blocks(size, scaled(integers(7), 7, np.float16)) for size in (32, 64, 128)},
    "e4m3": e4m3,
    "e5m2": e5m2,
    "hif8": hif8,
    "e4m3-scaled": scaled(e4m3, 448),
    "e5m2-scaled": scaled(e5m2, 57344),
    "hif8-scaled": scaled(hif8, 16),
    "hif4": in_blocks(64, hif4_units),
    "mxfp4": microscaled(e2m1, 2),
    "mxfp8": microscaled(e4m3, 8),
    "mxfp8-e5m2": microscaled(e5m2, 15),
    "mxint8": microscaled(lambda x: integers(127)(x * 64) / 64, 0),
    "nvfp4": lambda x: nvfp4(x, np.abs(x).max(keepdims=True) / F(2688)),
    "nvfp4-token": lambda x: nvfp4(x, largest(x) / F(2688)),
    "nvfp4-direct": lambda x: nvfp4(x, np.ones(1, F)),
}
