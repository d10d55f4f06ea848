"""Continuous batching."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import threading
import weakref
from collections.abc import Iterable
from dataclasses import dataclass

from lowbit import _library as c
from lowbit._channel import Channel
from lowbit._handle import Handle
from lowbit._job import POLL_SECONDS, Job
from lowbit._reply import Reply
from lowbit._request import Request, checked_request
from lowbit._responder import Responder
from lowbit._stream import Stream


@dataclass(frozen=True)
class SchedulerStatus:
    """`context` is the most tokens of one request. `running` and `waiting` count requests."""

    context: int
    running: int
    waiting: int
    kv_bytes: int


class Scheduler(Responder):
    """A KV cache and its threads, from `Model.scheduler`. Its replies share steps, and join and leave at any time."""

    def __init__(self, model: Handle, options: c.SchedulerOptions) -> None:
        scheduler = Handle(c.library.lowbit_scheduler_free, c.library.lowbit_scheduler_create, model, options)
        super().__init__(model=model, scheduler=scheduler)
        self._request_ids = itertools.count()
        # Guards `_channels` and `_poller`.
        self._lock = threading.Lock()
        self._channels: dict[int, Channel] = {}
        # One thread polls for all the replies, while there are any.
        self._poller: Job[None] | None = None

    def respond(self, request: Request) -> Stream:
        prepared = checked_request(request)._handle("request")
        request_id, channel = next(self._request_ids), Channel(request.schema)
        with self._lock:
            scheduler = self._handle("scheduler")
            reference = weakref.ref(scheduler)
            stream = Stream(channel, lambda: cancel_reply(reference(), request_id))
            c.library.lowbit_scheduler_submit(scheduler, prepared, request_id)
            self._channels[request_id] = channel
            if self._poller is None:
                poller: Job[None] = Job(lambda cancel: self._poll(poller, scheduler, cancel))
                poller.start()
                self._poller = poller
        return stream

    def batch(self, requests: Iterable[Request]) -> list[Reply]:
        with contextlib.ExitStack() as cancel_on_error:
            streams = [cancel_on_error.enter_context(self.respond(request)) for request in requests]
            return [stream.result() for stream in streams]

    def status(self) -> SchedulerStatus:
        info = c.SchedulerInfo()
        c.library.lowbit_scheduler_describe(self._handle("scheduler"), info)
        return SchedulerStatus(info.context, info.running, info.waiting, info.kv_bytes)

    def close(self) -> None:
        """Cancels the replies under way. The memory goes back when they have ended."""
        with self._lock:
            super().close()
            if self._poller:
                self._poller.cancel()

    def _poll(self, poller: Job[None], scheduler: Handle, cancel: Handle) -> None:
        listener = c.Listener(on_event=c.EventCallback(self._dispatch), cancel=cancel._as_parameter_)
        while self._must_poll(poller):
            try:
                c.library.lowbit_scheduler_poll(scheduler, int(1000 * POLL_SECONDS), listener)
            except Exception as error:
                # An event may have been lost, so no reply can be trusted.
                with self._lock:
                    channels, self._channels = self._channels, {}
                for request_id, channel in channels.items():
                    channel.fail(error)
                    cancel_reply(scheduler, request_id)

    def _must_poll(self, poller: Job[None]) -> bool:
        """Ctrl-C in `respond` can leave a thread that started, but never became the poller."""
        with self._lock:
            if self._poller is poller and not self._channels:
                self._poller = None
            return self._poller is poller

    def _dispatch(self, _: object, pointer: ctypes._Pointer[c.Event]) -> int:
        event = pointer.contents
        is_last = event.kind in (c.EVENT_END, c.EVENT_FAILED)
        with self._lock:
            channel = self._channels.pop(event.request, None) if is_last else self._channels.get(event.request)
        if channel is None:
            return 1
        channel.receive(event)
        return 0


def cancel_reply(scheduler: Handle | None, request_id: int) -> None:
    """A finalizer may call it at any moment, so it takes no lock of Python's, and does nothing in a forked child."""
    if scheduler is not None and scheduler.process == os.getpid():
        c.library.lowbit_scheduler_cancel(scheduler, request_id)
