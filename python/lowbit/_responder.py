"""The ways to ask for replies, which sessions and schedulers share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lowbit._convert import Tokens, c_tokens
from lowbit._options import ChatOptions, GenerateOptions
from lowbit._reply import Reply
from lowbit._request import Request, request_for_messages, request_for_tokens
from lowbit._stream import Stream
from lowbit._text import Messages, Tokenizer

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Responder(Tokenizer, ABC):
    def chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Stream:
        """The assistant's next turn. A bare text is one message from the user."""
        return self.respond(self.chat_request(messages, **options))

    def generate(self, prompt: str | Tokens, **options: Unpack[GenerateOptions]) -> Stream:
        """Goes on from a text or from token ids, without the chat template."""
        return self.respond(self.generate_request(prompt, **options))

    def chat_batch(self, conversations: Iterable[Messages], **options: Unpack[ChatOptions]) -> list[Reply]:
        """`chat` for each, in shared steps."""
        refuse_one_text("conversations", conversations)
        return self.batch([self.chat_request(messages, **options) for messages in conversations])

    def generate_batch(self, prompts: Iterable[str | Tokens], **options: Unpack[GenerateOptions]) -> list[Reply]:
        """`generate` for each, in shared steps."""
        refuse_one_text("prompts", prompts)
        return self.batch([self.generate_request(prompt, **options) for prompt in prompts])

    def chat_request(self, messages: Messages, **options: Unpack[ChatOptions]) -> Request:
        """What `chat` would answer, for `respond` or `batch`."""
        return request_for_messages(self._handle("model"), messages, options)

    def generate_request(self, prompt: str | Tokens, **options: Unpack[GenerateOptions]) -> Request:
        """What `generate` would answer, for `respond` or `batch`."""
        return request_for_tokens(self._handle("model"), self._ids(prompt), options)

    @abstractmethod
    def respond(self, request: Request) -> Stream:
        """Starts the reply to a request."""

    @abstractmethod
    def batch(self, requests: Iterable[Request]) -> list[Reply]:
        """Answers requests in shared steps. Each reply is what it would be alone with the same seed."""

    def _ids(self, prompt: str | Tokens) -> NDArray[np.int32]:
        return c_tokens(self.tokenize(prompt) if isinstance(prompt, str) else prompt)


def refuse_one_text(name: str, items: object) -> None:
    """Each of its characters would be taken for a prompt."""
    if isinstance(items, str):
        raise TypeError(f"{name} must be a list, not one str")
