"""A reply under way, for threads and for asyncio."""

from __future__ import annotations

import contextlib
import weakref
from collections import deque
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any, TypeVar

from lowbit._channel import Channel
from lowbit._reply import Event, Reply

T = TypeVar("T")


class Subscription:
    """The readers of a reply share this. The reply is cancelled when the last of them goes."""

    def __init__(self, channel: Channel, cancel: Callable[[], None]) -> None:
        self.channel = channel
        self.cancel = cancel
        weakref.finalize(self, cancel)


class Reader(Iterator[T], AsyncIterator[T]):
    """An exception during a wait, such as KeyboardInterrupt or the cancelling of a task, cancels the reply."""

    def __init__(self, subscription: Subscription, items: deque[T]) -> None:
        self._subscription = subscription
        self._channel = subscription.channel
        self._items = items

    def __next__(self) -> T:
        with self._closing_on_error():
            while not self._has_ended():
                with contextlib.suppress(IndexError):
                    return self._items.popleft()
                self._channel.wait(self._has_news)
        raise StopIteration

    async def __anext__(self) -> T:
        with self._closing_on_error():
            while not self._has_ended():
                with contextlib.suppress(IndexError):
                    return self._items.popleft()
                await self._channel.wait_async(self._has_news)
        raise StopAsyncIteration

    def close(self) -> None:
        """Cancels without waiting. Any thread may call it."""
        self._channel.close()
        self._subscription.cancel()

    def _has_news(self) -> bool:
        return bool(self._items) or self._channel.outcome is not None or self._channel.is_closed

    def _has_ended(self) -> bool:
        """After the last item, it raises the error that ended the reply, if one did."""
        outcome = self._channel.outcome
        if self._channel.is_closed:
            return True
        if outcome is None or self._items:
            return False
        if isinstance(outcome, BaseException):
            raise outcome
        return True

    @contextlib.contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise


class Stream(Reader[str]):
    """The pieces of a reply's text, which is computed whether or not they are read. Closing or dropping it cancels.

    It serves `for` and `async for`, `with` and `async with`. `await stream` gives what `result()` does.
    """

    def __init__(self, channel: Channel, cancel: Callable[[], None]) -> None:
        super().__init__(Subscription(channel, cancel), channel.pieces)

    def events(self) -> Reader[Event]:
        """The same reply, parsed into reasoning, content and tool calls. It too serves `for` and `async for`."""
        return Reader(self._subscription, self._channel.events)

    def result(self) -> Reply:
        """Waits for the end. After `close`, it has the text up to there."""
        with self._closing_on_error():
            self._channel.wait(self._has_outcome)
        return self._reply()

    def __await__(self) -> Generator[Any, None, Reply]:
        with self._closing_on_error():
            yield from self._channel.wait_async(self._has_outcome).__await__()
        return self._reply()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Stream:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def _has_outcome(self) -> bool:
        return self._channel.outcome is not None

    def _reply(self) -> Reply:
        outcome = self._channel.outcome
        if isinstance(outcome, BaseException):
            raise outcome
        assert outcome is not None
        return outcome
