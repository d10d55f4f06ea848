"""A reply, under way and finished."""

from __future__ import annotations

import ctypes
import queue
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from lowbit import _library as c
from lowbit._job import POLL_SECONDS, Job

Finish = Literal["stop_token", "stop_string", "max_tokens", "context_full", "cancelled"]
FINISHES: tuple[Finish, ...] = ("stop_token", "stop_string", "max_tokens", "context_full", "cancelled")

# Pieces of text, and then None.
Pieces = queue.SimpleQueue[str | None]


@dataclass(frozen=True)
class Reply:
    text: str
    tokens: list[int]
    finish: Finish
    prompt_tokens: int
    reused_tokens: int
    seed: int
    prefill_seconds: float
    decode_seconds: float
    drafted_tokens: int = 0
    accepted_tokens: int = 0


def text_at(address: int, length: int) -> str:
    return ctypes.string_at(address, length).decode(errors="replace")


def copy_of(reply: c.Reply) -> Reply:
    return Reply(
        text=text_at(reply.text, reply.text_length),
        tokens=reply.tokens[: reply.token_count],
        finish=FINISHES[reply.finish],
        prompt_tokens=reply.prompt_tokens,
        reused_tokens=reply.reused_tokens,
        seed=reply.seed,
        prefill_seconds=reply.prefill_seconds,
        decode_seconds=reply.decode_seconds,
        drafted_tokens=reply.drafted_tokens,
        accepted_tokens=reply.accepted_tokens,
    )


class Stream(Iterator[str]):
    """The pieces of a reply, which is computed whether or not they are read. Closing or dropping it cancels."""

    def __init__(self, job: Job[Reply], pieces: Pieces) -> None:
        self._job = job
        self._pieces = pieces
        self._ended = False
        weakref.finalize(self, job.cancel)

    def __next__(self) -> str:
        try:
            while not self._ended:
                try:
                    piece = self._pieces.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    continue
                if piece is not None:
                    return piece
                self._ended = True
                self._job.result()
        except BaseException:
            self.close()
            raise
        raise StopIteration

    def result(self) -> Reply:
        """Waits for the end. After `close`, it has the text up to there."""
        return self._job.result()

    def close(self) -> None:
        """Cancels without waiting. Any thread may call it."""
        self._ended = True
        self._job.cancel()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
