"""A finished reply, and the events that lead to it."""

from __future__ import annotations

import ctypes
import json
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from typing import Any, Literal

from lowbit import _library as c
from lowbit._errors import Error
from lowbit._json import Schema, parse_as

Finish = Literal["stop_token", "stop_string", "max_tokens", "context_full", "cancelled"]
FINISHES: tuple[Finish, ...] = ("stop_token", "stop_string", "max_tokens", "context_full", "cancelled")

EventKind = Literal["reasoning", "content", "call_started", "call_arguments", "call_ended", "call_cut"]
EVENT_KINDS: dict[int, EventKind] = {
    1: "reasoning",
    2: "content",
    3: "call_started",
    4: "call_arguments",
    5: "call_ended",
    6: "call_cut",
}


@dataclass(frozen=True)
class Event:
    """A piece of a parsed reply. The last three members are for the kinds that start with "call_"."""

    kind: EventKind
    text: str = ""
    call_index: int = 0
    call_id: str = ""
    call_name: str = ""


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is the JSON text of an object, and `parsed` is that object."""

    id: str
    name: str
    arguments: str

    @property
    def parsed(self) -> Any:
        return json.loads(self.arguments)


@dataclass(frozen=True)
class Reply:
    """`text` is as the model wrote it. `message` holds `content`, `reasoning` and `tool_calls` in OpenAI's form."""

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
    content: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    message: dict[str, Any] = field(default_factory=dict)
    # An InitVar and not a field, so that `dataclasses.asdict` gives plain data.
    schema: InitVar[Schema | None] = None

    def __post_init__(self, schema: Schema | None) -> None:
        vars(self)["schema"] = schema

    @cached_property
    def parsed(self) -> Any:
        """The content as an instance of the schema's Pydantic model, or else as plain data.

        None if the request had no schema, or the reply calls tools. An Error if the reply was cut short.
        """
        schema = vars(self)["schema"]
        if schema is None or self.tool_calls:
            return None
        if self.finish != "stop_token":
            raise Error(f"the reply ended with {self.finish}, before its value was complete")
        return parse_as(schema, self.content)


def text_at(address: int, length: int) -> str:
    return ctypes.string_at(address, length).decode(errors="replace")


def event_of(event: c.Event) -> Event:
    text = text_at(event.text, event.text_length)
    return Event(EVENT_KINDS[event.kind], text, event.call_index, event.call_id.decode(), event.call_name.decode())


def copy_of(reply: c.Reply, schema: Schema | None) -> Reply:
    calls = [reply.tool_calls[index] for index in range(reply.tool_call_count)]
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
        content=text_at(reply.content, reply.content_length),
        reasoning=text_at(reply.reasoning, reply.reasoning_length),
        tool_calls=[
            ToolCall(call.id.decode(), call.name.decode(), call.arguments_json.decode(errors="replace"))
            for call in calls
        ],
        message=json.loads(reply.message_json),
        schema=schema,
    )
