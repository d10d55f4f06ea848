"""Takes a reply from the thread that the library calls back, to threads and event loops that wait for it."""

import asyncio
import contextlib
import queue
from collections import deque
from collections.abc import Callable
from functools import partial

from lowbit import _library as c
from lowbit._errors import Error
from lowbit._job import POLL_SECONDS
from lowbit._json import Schema
from lowbit._reply import EVENT_KINDS, Event, Reply, copy_of, event_of, text_at


class Channel:
    """It has no lock, which KeyboardInterrupt could leave held. `outcome` is set after the last piece and event."""

    def __init__(self, schema: Schema | None) -> None:
        self.pieces: deque[str] = deque()
        self.events: deque[Event] = deque()
        self.outcome: Reply | BaseException | None = None
        self.is_closed = False
        self._schema = schema
        self._wakers: set[Callable[[], object]] = set()

    def receive(self, event: c.Event) -> None:
        if event.kind == c.EVENT_END:
            self.finish(event.reply.contents)
        elif event.kind == c.EVENT_FAILED:
            self.fail(c.ERRORS.get(event.status, Error)(text_at(event.text, event.text_length)))
        elif event.kind == c.EVENT_TEXT:
            self.pieces.append(text_at(event.text, event.text_length))
            self._wake()
        elif event.kind in EVENT_KINDS:
            self.events.append(event_of(event))
            self._wake()

    def finish(self, reply: c.Reply) -> None:
        self.outcome = copy_of(reply, self._schema)
        self._wake()

    def fail(self, error: BaseException) -> None:
        # The traceback would keep the library's handles alive.
        self.outcome = error.with_traceback(None)
        self._wake()

    def close(self) -> None:
        self.is_closed = True
        self._wake()

    def wait(self, is_ready: Callable[[], bool]) -> None:
        signals: queue.SimpleQueue[None] = queue.SimpleQueue()
        waker = partial(signals.put, None)
        try:
            self._wakers.add(waker)
            while not is_ready():
                with contextlib.suppress(queue.Empty):
                    signals.get(timeout=POLL_SECONDS)
        finally:
            self._wakers.discard(waker)

    async def wait_async(self, is_ready: Callable[[], bool]) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def waker() -> None:
            # The loop may have been closed.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(woken.set)

        try:
            self._wakers.add(waker)
            while not is_ready():
                await woken.wait()
                woken.clear()
        finally:
            self._wakers.discard(waker)

    def _wake(self) -> None:
        for waker in self._wakers.copy():
            waker()
