"""Reads a request to OpenAI's chat route. A field is honoured, or cannot change the answer, or is refused."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from lowbit._serving.errors import invalid, unsupported
from lowbit._serving.task import SCOPE_FIELDS, Task, cache_scope, random_seed, stop_strings

LARGEST_COUNT = 2**31 - 1

IGNORED_FIELDS = ("model", "metadata", "store", "service_tier", "prediction", "prompt_cache_retention")
# Each of these is accepted with this value alone.
NEUTRAL_VALUES: dict[str, object] = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "verbosity": "medium",
    "functions": [],
    "function_call": "none",
}
# Clients send these back with a message that they were given.
IGNORED_MESSAGE_FIELDS = ("annotations", "parsed", "cache_control")
TYPE_NAMES = {bool: "true or false", str: "a string", list: "an array", dict: "an object"}


class Fields:
    """A JSON object that remembers which of its members were read. A null counts as absent."""

    def __init__(self, value: object, path: str = "") -> None:
        if not isinstance(value, dict):
            raise invalid(path, "must be an object")
        self._unread = {name: member for name, member in value.items() if member is not None}
        self._path = path

    def name(self, member: str) -> str:
        return f"{self._path}.{member}" if self._path else member

    def take(self, member: str, *types: type, required: bool = False) -> Any:
        value = self._unread.pop(member, None)
        if value is None and required:
            raise invalid(self.name(member), "is required")
        if value is not None and types and not isinstance(value, types):
            raise invalid(self.name(member), f"must be {' or '.join(TYPE_NAMES[kind] for kind in types)}")
        return value

    def number(self, member: str, least: float, most: float, whole: bool = False) -> Any:
        value = self.take(member)
        is_number = type(value) is int or (type(value) is float and not whole)
        if value is not None and not (is_number and least <= value <= most):
            raise invalid(self.name(member), f"must be {'an integer' if whole else 'a number'} from {least} to {most}")
        return value

    def nested(self, member: str, required: bool = False) -> Fields:
        return Fields(self.take(member, dict, required=required) or {}, self.name(member))

    def refuse_the_rest(self, ignored: Collection[str] = ()) -> None:
        for member in self._unread:
            if member not in ignored:
                raise unsupported(self.name(member))


@dataclass(frozen=True)
class ChatCompletionRequest:
    task: Task
    streams: bool
    includes_usage: bool


def read_chat_completion(body: dict[str, Any], key: str) -> ChatCompletionRequest:
    fields = Fields(body)
    for name, neutral in NEUTRAL_VALUES.items():
        if fields.take(name) not in (None, neutral):
            raise unsupported(name)
    streams = bool(fields.take("stream", bool))
    includes_usage = bool(fields.nested("stream_options").take("include_usage", bool))
    # No other request has a random scope, so nothing is shared.
    scope = secrets.token_hex() if fields.take("cache_prompt", bool) is False else cache_scope(key, body)
    arguments = {
        **read_conversation(fields),
        **read_sampling(fields),
        **read_limits(fields),
        **read_tools(fields),
        **read_response_format(fields),
        **read_thinking(fields),
        "cache_scope": scope,
    }
    fields.refuse_the_rest((*IGNORED_FIELDS, *SCOPE_FIELDS))
    task = Task(arguments, "events" if streams else "end", enforces_think=True, only_new_text=not streams)
    return ChatCompletionRequest(task, streams, includes_usage)


def read_conversation(fields: Fields) -> dict[str, Any]:
    messages = fields.take("messages", list, required=True)
    if not messages:
        raise invalid("messages", "must hold at least one message")
    continues = bool(fields.take("continue_final_message", bool))
    if fields.take("add_generation_prompt", bool) == continues:
        raise unsupported("add_generation_prompt", "must be the opposite of 'continue_final_message'")
    return {
        "messages": [read_message(Fields(message, f"messages[{index}]")) for index, message in enumerate(messages)],
        "continue_final_message": continues,
    }


def read_message(fields: Fields) -> dict[str, Any]:
    role = fields.take("role", str, required=True)
    if role not in ("system", "developer", "user", "assistant", "tool"):
        raise invalid(fields.name("role"), "must be system, developer, user, assistant or tool")
    content = fields.take("content", str, list, required=role not in ("assistant", "tool")) or ""
    if isinstance(content, list):
        parts = (Fields(part, f"{fields.name('content')}[{index}]") for index, part in enumerate(content))
        content = "\n".join(map(read_text_part, parts))
    message = {
        "role": "system" if role == "developer" else role,
        "content": content + (fields.take("refusal", str) or ""),
        "name": fields.take("name", str),
        "tool_call_id": fields.take("tool_call_id", str),
        "reasoning_content": fields.take("reasoning_content", str) or fields.take("reasoning", str),
        "tool_calls": fields.take("tool_calls", list) or None,
    }
    fields.refuse_the_rest((*IGNORED_MESSAGE_FIELDS, "reasoning"))
    return {name: value for name, value in message.items() if value is not None}


def read_text_part(part: Fields) -> str:
    kind = part.take("type", str, required=True)
    if kind not in ("text", "refusal"):
        raise unsupported(part.name("type"), "must be text: the model takes no other")
    return str(part.take(kind, str, required=True))


def read_sampling(fields: Fields) -> dict[str, Any]:
    seed = fields.number("seed", -(2**63), 2**64 - 2, whole=True)
    top_k = fields.number("top_k", -1, LARGEST_COUNT, whole=True)
    biases = fields.take("logit_bias", dict) or {}
    bias_fields = Fields(biases, "logit_bias")
    options = {
        # Clients made for llama.cpp send -1 to mean none.
        "seed": random_seed() if seed in (None, -1) else seed % 2**64,
        "temperature": fields.number("temperature", 0, 2),
        "top_p": fields.number("top_p", 0, 1),
        "top_k": 0 if top_k == -1 else top_k,
        "min_p": fields.number("min_p", 0, 1),
        "repeat_penalty": fields.number("repetition_penalty", 0.001, 1000)
        or fields.number("repeat_penalty", 0.001, 1000),
        "presence_penalty": fields.number("presence_penalty", -2, 2),
        "frequency_penalty": fields.number("frequency_penalty", -2, 2),
        "logit_bias": {token: bias_fields.number(token, -100, 100) for token in biases},
    }
    # OpenAI's two penalties count all of the reply, and none of the prompt.
    if options["presence_penalty"] or options["frequency_penalty"]:
        options |= {"penalize_prompt": False, "penalty_window": LARGEST_COUNT}
    return options


def read_limits(fields: Fields) -> dict[str, Any]:
    limits = [read_token_limit(fields, name) for name in ("max_completion_tokens", "max_tokens")]
    return {
        "max_tokens": min(filter(None, limits), default=None),
        "stop": [text for text in stop_strings(fields.take("stop", str, list)) if text],
        "ignore_eos": fields.take("ignore_eos", bool),
    }


def read_token_limit(fields: Fields, name: str) -> int | None:
    limit = fields.take(name)
    if limit is not None and (type(limit) is not int or not (limit == -1 or 1 <= limit <= LARGEST_COUNT)):
        raise invalid(name, f"must be an integer from 1 to {LARGEST_COUNT}, or -1 for no limit")
    return None if limit == -1 else limit


def read_tools(fields: Fields) -> dict[str, Any]:
    tools = fields.take("tools", list)
    for index, tool in enumerate(tools or []):
        tool_fields = Fields(tool, f"tools[{index}]")
        if tool_fields.take("type", str) not in (None, "function"):
            raise unsupported(tool_fields.name("type"), "must be function")
        function = tool_fields.nested("function", required=True)
        function.take("name", str, required=True)
        function.take("strict", bool)
    choice = fields.take("tool_choice", str, dict)
    if isinstance(choice, str) and choice not in ("auto", "none", "required"):
        raise invalid("tool_choice", "must be auto, none, required, allowed_tools or one function")
    return {"tools": tools, "tool_choice": choice, "parallel_tool_calls": fields.take("parallel_tool_calls", bool)}


def read_response_format(fields: Fields) -> dict[str, Any]:
    given = fields.take("response_format", dict)
    if given is None:
        return {}
    response_format = Fields(given, "response_format")
    kind = response_format.take("type", str, required=True)
    options: dict[str, Any] = {}
    if kind == "json_schema":
        holder = response_format.nested("json_schema", required=True)
        options = {"schema": holder.take("schema", dict, required=True), "strict": holder.take("strict", bool)}
        holder.refuse_the_rest(("name", "description"))
    elif kind == "json_object":
        options = {"schema": {"type": "object"}}
    elif kind != "text":
        raise invalid("response_format.type", "must be text, json_object or json_schema")
    response_format.refuse_the_rest()
    return options


def read_thinking(fields: Fields) -> dict[str, Any]:
    variables = fields.nested("chat_template_kwargs")
    think = variables.take("enable_thinking", bool)
    variables.refuse_the_rest()
    effort = fields.take("reasoning_effort", str)
    if effort == "none" and think:
        raise invalid("reasoning_effort", "conflicts with 'chat_template_kwargs.enable_thinking'")
    if think is None and effort is not None:
        think = effort != "none"
    return {"think": think, "reasoning_effort": effort if think else None}
