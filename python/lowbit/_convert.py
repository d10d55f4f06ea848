"""Python's values as C's. ctypes alone would wrap a negative number around, and cut a text at its first zero."""

import ctypes
import logging
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowbit._errors import InputError
from lowbit._library import NoticeCallback, library

FilePath = str | os.PathLike[str]
Tokens = Sequence[int] | NDArray[np.integer[Any]]

log_notice = NoticeCallback(lambda _, line: logging.getLogger("lowbit").warning(line.decode(errors="replace")))


def c_text(name: str, text: str | None) -> bytes | None:
    if text is None:
        return None
    if not isinstance(text, str):
        raise TypeError(f"{name} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise InputError(f"{name} must not contain a zero character")
    return text.encode()


def c_texts(name: str, texts: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    if isinstance(texts, str):
        raise TypeError(f"{name} must be a list of texts, not one text")
    encoded = [c_text(f"{name}[{index}]", text) for index, text in enumerate(texts)]
    return (ctypes.c_char_p * len(encoded))(*encoded)


def c_path(path: FilePath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InputError("a path must not contain a zero character")
    return encoded


def c_count(name: str, value: int | None, least: int = 1, most: int = 2**63 - 1) -> int:
    """None becomes 0, which asks for the default."""
    if value is None:
        return 0
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise InputError(f"{name} must be {bound}, not {value}")
    return operator.index(value)


def c_tokens(tokens: Tokens) -> NDArray[np.int32]:
    """Always a copy, so the caller may change the original while a reply is under way."""
    given = np.asarray(tokens)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise TypeError("tokens must be a flat sequence of integers")
    narrow = given.astype(np.int32)
    if (narrow != given).any():
        raise InputError(f"token {given[narrow != given][0]} is not in the vocabulary")
    return narrow


def received(item_bytes: int, function: Callable[..., None], *arguments: object) -> bytes:
    """Calls a function whose last two arguments receive a new array and its length."""
    array, length = ctypes.c_void_p(), ctypes.c_size_t()
    try:
        function(*arguments, array, length)
        return ctypes.string_at(array, length.value * item_bytes)
    finally:
        library.lowbit_free(array)


def received_tokens(function: Callable[..., None], *arguments: object) -> list[int]:
    return list(memoryview(received(4, function, *arguments)).cast("i"))
