"""Generating and scoring."""

from __future__ import annotations

import ctypes
import math
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lowbit import _library as c
from lowbit._channel import Channel
from lowbit._convert import FilePath, Tokens, c_count, c_path, c_text, c_texts, received_tokens
from lowbit._errors import InputError
from lowbit._handle import Handle
from lowbit._job import Job
from lowbit._reply import Reply, copy_of
from lowbit._request import Request, checked_request
from lowbit._responder import Responder
from lowbit._stream import Stream

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Scores:
    """For each scored token: its id, the natural log of its probability, and the likeliest token in its place."""

    tokens: NDArray[np.int32]
    log_probabilities: NDArray[np.float64]
    likeliest: NDArray[np.int32]

    @property
    def total(self) -> float:
        return math.fsum(self.log_probabilities)

    @property
    def perplexity(self) -> float:
        return float(np.exp(-self.total / len(self.tokens)))


class Session(Responder):
    """A KV cache and its threads, from `Model.session`. Calls take turns, in the order in which they were made.

    Each call is given a whole sequence, and computes what the cache lacks of it.
    """

    def __init__(self, model: Handle, options: c.SessionOptions) -> None:
        session = Handle(c.library.lowbit_session_free, c.library.lowbit_session_create, model, options)
        super().__init__(model=model, session=session)
        self._lock = threading.Lock()
        self._turn = threading.Lock()
        self._latest_done: threading.Event | None = None
        self._jobs: weakref.WeakSet[Job[Any]] = weakref.WeakSet()

    def respond(self, request: Request) -> Stream:
        prepared = checked_request(request)._handle("request")
        channel = Channel(request.schema)

        def on_event(_: object, event: ctypes._Pointer[c.Event]) -> int:
            # The end waits until the call has returned, and may yet be a failure.
            if event.contents.kind != c.EVENT_END:
                channel.receive(event.contents)
            return 0

        def respond(session: Handle, cancel: Handle) -> None:
            listener, reply = c.Listener(on_event=c.EventCallback(on_event), cancel=cancel._as_parameter_), c.Reply()
            try:
                c.library.lowbit_respond(session, prepared, listener, reply)
                channel.finish(reply)
            except BaseException as error:
                channel.fail(error)

        return Stream(channel, self._start(respond).cancel)

    def batch(self, requests: Iterable[Request], *, parallel: int | None = None) -> list[Reply]:
        """Answers requests in shared steps, `parallel` at a time. The session's own sequence stays as it is."""
        given = [checked_request(request) for request in requests]
        handles = [request._handle("request") for request in given]
        most = c_count("parallel", parallel)

        def respond(session: Handle, cancel: Handle) -> list[Reply]:
            pointers = (ctypes.c_void_p * len(given))(*(handle._as_parameter_ for handle in handles))
            replies = (ctypes.POINTER(c.Reply) * len(given))()
            listener = c.Listener(cancel=cancel._as_parameter_)
            c.library.lowbit_respond_batch(session, pointers, len(given), most, listener, replies)
            return [copy_of(reply.contents, request.schema) for reply, request in zip(replies, given, strict=True)]

        return self._run(respond)

    def logits(self, prompt: str | Tokens, *, last: int | None = None) -> NDArray[np.float32]:
        """A row for what follows each token, or each of the `last` ones. `last=0` only fills the cache."""
        ids = self._ids(prompt)
        rows = len(ids) if last is None else c_count("last", last, least=0, most=len(ids))
        logits = np.empty((rows, self.info.vocabulary), np.float32)
        self._run(
            lambda session, cancel: c.library.lowbit_logits(session, ids.ctypes, len(ids), rows, cancel, logits.ctypes)
        )
        return logits

    def score(self, text: str | Tokens, *, last: int | None = None) -> Scores:
        """Scores every token but the first, or the `last` ones, after those before it."""
        ids = self._ids(text)
        if len(ids) < 2:
            raise InputError(f"scoring needs at least 2 tokens, not {len(ids)}")
        count = len(ids) - 1 if last is None else c_count("last", last, most=len(ids) - 1)
        scores = Scores(ids[-count:], np.empty(count, np.float64), np.empty(count, np.int32))
        outputs = scores.log_probabilities.ctypes, scores.likeliest.ctypes
        self._run(
            lambda session, cancel: c.library.lowbit_score(session, ids.ctypes, len(ids), count, cancel, *outputs)
        )
        return scores

    def embed(
        self,
        texts: str | Iterable[str],
        *,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        truncate: bool = False,
    ) -> NDArray[np.float32]:
        """A row for each text, or for one text, its vector. `prompt_name` names a prompt of the model."""
        given = c_texts("texts", [texts] if isinstance(texts, str) else texts)
        size = self.info.embedding_size
        options = c.EmbedOptions(
            prompt_name=c_text("prompt_name", prompt_name),
            dimensions=c_count("dimensions", dimensions),
            truncate=bool(truncate),
        )
        vectors = np.empty((len(given), min(options.dimensions or size, size)), np.float32)

        def embed(session: Handle, cancel: Handle) -> None:
            options.cancel = cancel._as_parameter_
            c.library.lowbit_embed(session, given, len(given), options, vectors.ctypes)

        self._run(embed)
        return vectors[0] if isinstance(texts, str) else vectors

    def rerank(
        self, query: str, documents: Iterable[str], *, prompt_name: str | None = None, truncate: bool = False
    ) -> NDArray[np.float32]:
        """A score for each document, in their order. A higher one is a better answer to the query."""
        given, asked = c_texts("documents", documents), c_text("query", query)
        options = c.EmbedOptions(prompt_name=c_text("prompt_name", prompt_name), truncate=bool(truncate))
        scores = np.empty(len(given), np.float32)

        def rerank(session: Handle, cancel: Handle) -> None:
            options.cancel = cancel._as_parameter_
            c.library.lowbit_rerank(session, asked, given, len(given), options, scores.ctypes)

        self._run(rerank)
        return scores

    def tokens(self) -> list[int]:
        """The latest sequence: after a reply, its prompt and then the reply."""
        return self._run(lambda session, _: received_tokens(c.library.lowbit_session_tokens, session))

    def save(self, path: FilePath) -> None:
        """Writes the latest sequence and its cache. The file appears whole or not at all."""
        self._run(lambda session, _: c.library.lowbit_session_save(session, c_path(path)))

    def restore(self, path: FilePath) -> None:
        """A damaged file, or one of another model, is refused and leaves the session as it was."""
        self._run(lambda session, _: c.library.lowbit_session_restore(session, c_path(path)))

    def trim(self) -> None:
        """Gives the cache and the threads back until the next call."""
        self._run(lambda session, _: c.library.lowbit_session_trim(session))

    def pace(self, *, tokens_per_second: float | None = None) -> None:
        """Holds later replies to a rate, or to none."""
        limits = c.Pacing(tokens_per_second=tokens_per_second or 0)
        self._run(lambda session, _: c.library.lowbit_session_pace(session, limits))

    def close(self) -> None:
        """Cancels the calls under way. The memory goes back when they have ended."""
        with self._lock:
            super().close()
            for job in self._jobs:
                job.cancel()

    def _start(self, work: Callable[[Handle, Handle], T]) -> Job[T]:
        """Queues `work(session, cancel)`."""
        session, turn = self._handle("session"), self._turn

        def in_turn(cancel: Handle) -> T:
            # Ctrl-C just below can leave a job running that no later one comes after.
            with turn:
                return work(session, cancel)

        with self._lock:
            job = Job(in_turn, after=self._latest_done)
            self._jobs.add(job)
            if not self._handles:
                job.cancel()
            job.start()
            self._latest_done = job.done
        return job

    def _run(self, work: Callable[[Handle, Handle], T]) -> T:
        return self._start(work).result()
