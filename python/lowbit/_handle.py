"""Ownership of the library's objects."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from typing import TYPE_CHECKING

from lowbit._errors import Error

if TYPE_CHECKING:
    from typing_extensions import Self


class Handle:
    """Freed with its last reference. A call holds one, so closing never frees what another thread is using."""

    def __init__(self, free: Callable[[c_void_p], None], create: Callable[..., None], *arguments: object) -> None:
        pointer, process = c_void_p(), os.getpid()
        self._as_parameter_ = pointer
        self.process = process
        # A forked child lacks the threads that freeing would wait for.
        weakref.finalize(self, lambda: free(pointer) if os.getpid() == process else None).atexit = False
        create(*arguments, pointer)


class Closable:
    """Has handles, by name, until it is closed."""

    def __init__(self, **handles: Handle) -> None:
        self._handles = handles

    def close(self) -> None:
        """Gives the memory back, as dropping the object also does. Closing twice is harmless."""
        self._handles = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied; make one in each process")

    def _handle(self, name: str) -> Handle:
        handle = self._handles.get(name)
        if handle is None:
            raise Error(f"the {type(self).__name__} is closed")
        if handle.process != os.getpid():
            raise Error(f"a {type(self).__name__} cannot be used after a fork; make one in each process")
        return handle
