"""Number formats and the packed matmul on NumPy arrays. Blocks and row scales run along the last axis."""

import ctypes
import itertools
import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lowbit import _library as c
from lowbit._convert import c_count, c_text
from lowbit._errors import InputError
from lowbit._handle import Closable, Handle

Floats = NDArray[np.float32]


def dense_floats(values: ArrayLike) -> Floats:
    array = np.asarray(values)
    if not np.can_cast(array.dtype, np.float32, "same_kind"):
        raise TypeError(f"the values must be real numbers, not {array.dtype}")
    # What overflows is refused as an infinity.
    with np.errstate(over="ignore"):
        return np.require(array, np.float32, ["C", "ALIGNED"])


def rows_and_columns(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.prod(shape[:-1]), shape[-1] if shape else 1


def row_bytes(format: str, columns: int) -> int:
    size = ctypes.c_size_t()
    c.library.lowbit_row_bytes(c_text("format", format), columns, size)
    return size.value


def formats() -> list[str]:
    names = map(c.library.lowbit_format_name, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def cast(values: ArrayLike, format: str) -> Floats:
    """The values rounded through a format, as by `lowbit cast`."""
    array = dense_floats(values)
    rounded = np.empty_like(array)
    c.library.lowbit_cast(c_text("format", format), array.ctypes, *rows_and_columns(array.shape), rounded.ctypes)
    return rounded


def encode(values: ArrayLike, format: str) -> NDArray[np.uint8]:
    """The last axis becomes the bytes of a row, with its scales."""
    array = dense_floats(values)
    rows, columns = rows_and_columns(array.shape)
    encoded = np.empty((*array.shape[:-1], row_bytes(format, columns)), np.uint8)
    c.library.lowbit_encode(c_text("format", format), array.ctypes, rows, columns, encoded.ctypes)
    return encoded


def decode(encoded: NDArray[np.uint8], format: str, columns: int) -> Floats:
    """The inverse of `encode`, for rows of `columns` values."""
    data = np.ascontiguousarray(encoded)
    if data.dtype != np.uint8:
        raise TypeError(f"encoded rows must be uint8, not {data.dtype}")
    columns = c_count("columns", columns, least=0)
    rows, given = rows_and_columns(data.shape)
    if given != (needed := row_bytes(format, columns)):
        raise InputError(f"a row of {columns} values in {format} has {needed} bytes, not {given}")
    values = np.empty((*data.shape[:-1], columns), np.float32)
    c.library.lowbit_decode(c_text("format", format), data.ctypes, rows, columns, values.ctypes)
    return values


class Matrix(Closable):
    """weights[outputs, inputs], rounded through a format and laid out for this CPU's kernels."""

    def __init__(
        self,
        weights: ArrayLike,
        format: str,
        *,
        activations: str | None = None,
        isa: str | None = None,
        threads: int | None = None,
    ) -> None:
        array = dense_floats(weights)
        if array.ndim != 2:
            raise InputError(f"the weights must have the shape (outputs, inputs), not {array.shape}")
        options = c.MatrixOptions(
            activations=c_text("activations", activations), isa=c_text("isa", isa), threads=c_count("threads", threads)
        )
        arguments = c_text("format", format), array.ctypes, *array.shape, options
        matrix = Handle(c.library.lowbit_matrix_free, c.library.lowbit_matrix_pack, *arguments)
        super().__init__(matrix=matrix)
        self._info = c.MatrixInfo()
        c.library.lowbit_matrix_describe(matrix, self._info)
        self.format: str = self._info.format.decode()
        self.activations: str = self._info.activations.decode()
        self.isa: str = self._info.isa.decode()
        self.nbytes: int = self._info.bytes

    @property
    def shape(self) -> tuple[int, int]:
        return self._info.outputs, self._info.inputs

    def matmul(self, x: ArrayLike) -> Floats:
        """`x @ weights.T`, for x of the shape (..., inputs)."""
        array = dense_floats(x)
        outputs, inputs = self.shape
        if array.shape[-1:] != (inputs,):
            raise InputError(f"x must have the shape (..., {inputs}), not {array.shape}")
        y = np.empty((*array.shape[:-1], outputs), np.float32)
        c.library.lowbit_matmul(self._handle("matrix"), array.ctypes, math.prod(array.shape[:-1]), y.ctypes)
        return y

    def unpack(self) -> Floats:
        """The rounded weights."""
        weights = np.empty(self.shape, np.float32)
        c.library.lowbit_matrix_unpack(self._handle("matrix"), weights.ctypes)
        return weights
