"""What needs a model but no session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lowbit import _library as c
from lowbit._convert import Tokens, c_tokens, received, received_tokens
from lowbit._handle import Closable
from lowbit._json import as_json

Messages = str | Sequence[Mapping[str, Any]]
Tools = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class ModelInfo:
    family: str
    isa: str
    vocabulary: int
    trained_context: int
    default_context: int
    layers: int
    width: int
    weight_bytes: int
    has_chat_template: bool
    can_switch_thinking: bool
    can_show_tools: bool
    embedding_size: int = 0
    is_reranker: bool = False


def c_messages(messages: Messages) -> bytes:
    """A bare text is one message from the user."""
    return as_json([{"role": "user", "content": messages}] if isinstance(messages, str) else messages)


def c_think(think: bool | None) -> int:
    if think not in (None, True, False):
        raise TypeError(f"think must be a bool or None, not {type(think).__name__}")
    return c.THINK[think]


class Tokenizer(Closable):
    @property
    def info(self) -> ModelInfo:
        info = c.ModelInfo()
        c.library.lowbit_model_describe(self._handle("model"), info)
        return ModelInfo(
            family=info.family.decode(),
            isa=info.isa.decode(),
            vocabulary=info.vocabulary,
            trained_context=info.trained_context,
            default_context=info.default_context,
            layers=info.layers,
            width=info.width,
            weight_bytes=info.weight_bytes,
            has_chat_template=bool(info.has_chat_template),
            can_switch_thinking=bool(info.can_switch_thinking),
            can_show_tools=bool(info.can_show_tools),
            embedding_size=info.embedding_size,
            is_reranker=bool(info.is_reranker),
        )

    def tokenize(self, text: str, *, add_special: bool = True, parse_special: bool = True) -> list[int]:
        """By default, the ids that `lowbit run --raw` feeds."""
        if not isinstance(text, str):
            raise TypeError(f"text must be a str, not {type(text).__name__}")
        data = text.encode()
        flags = (c.ADD_SPECIAL if add_special else 0) | (c.PARSE_SPECIAL if parse_special else 0)
        return received_tokens(c.library.lowbit_tokenize, self._handle("model"), data, len(data), flags)

    def detokenize(self, tokens: Tokens) -> str:
        """A part of a character becomes U+FFFD."""
        ids = c_tokens(tokens)
        data = received(1, c.library.lowbit_detokenize, self._handle("model"), ids.ctypes, len(ids))
        return data.decode(errors="replace")

    def apply_template(
        self,
        messages: Messages,
        *,
        tools: Tools | None = None,
        think: bool | None = None,
        add_generation_prompt: bool = True,
    ) -> list[int]:
        """The ids of a conversation in OpenAI's form. A bare text is one message from the user."""
        options = c.TemplateOptions(
            tools_json=as_json(tools) if tools else None,
            think=c_think(think),
            omit_generation_prompt=not add_generation_prompt,
        )
        return received_tokens(c.library.lowbit_apply_template, self._handle("model"), c_messages(messages), options)
