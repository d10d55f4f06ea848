"""Long calls run on threads of their own, since Python raises KeyboardInterrupt only between calls.

The caller's side uses only primitives written in C. KeyboardInterrupt inside `Event.wait` or `Thread.start` can leave
their lock held for good.
"""

import _thread
import atexit
import contextlib
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from lowbit._handle import Handle
from lowbit._library import library

T = TypeVar("T")

# A signal that lands on another thread does not wake a waiting one.
POLL_SECONDS = 0.05

unfinished: set["Job[Any]"] = set()


class Job(Generic[T]):
    """Once started, runs `work(cancel)` as soon as `after` is set."""

    _value: T

    def __init__(self, work: Callable[[Handle], T], after: threading.Event | None = None) -> None:
        self.done = threading.Event()
        self._wake_up: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._error: BaseException | None = None
        self._cancel = Handle(library.lowbit_cancel_free, library.lowbit_cancel_create)
        self._work = work
        self._after = after

    def start(self) -> None:
        try:
            unfinished.add(self)
            _thread.start_new_thread(self._run, ())
        except BaseException:
            unfinished.discard(self)
            self.cancel()
            raise

    def cancel(self) -> None:
        library.lowbit_cancel_request(self._cancel)

    def wait(self) -> None:
        """An exception during the wait, such as KeyboardInterrupt, cancels the work and leaves it to wind down."""
        try:
            while not self.done.is_set():
                with contextlib.suppress(queue.Empty):
                    self._wake_up.get(timeout=POLL_SECONDS)
        except BaseException:
            self.cancel()
            raise

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._value

    def _run(self) -> None:
        try:
            if self._after:
                self._after.wait()
            self._value = self._work(self._cancel)
        except BaseException as error:
            self._error = error.with_traceback(None)
        finally:
            # The work, like the traceback, would keep its handles alive.
            del self._work
            unfinished.discard(self)
            self.done.set()
            self._wake_up.put(None)


@atexit.register
def finish_all() -> None:
    """A callback into an interpreter that is shutting down would end its thread in the midst of the library."""
    jobs = unfinished.copy()
    for job in jobs:
        job.cancel()
    for job in jobs:
        job.wait()


os.register_at_fork(after_in_child=unfinished.clear)
