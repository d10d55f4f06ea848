"""A prompt with its options, checked and compiled."""

import ctypes
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowbit import _library as c
from lowbit._convert import c_count, c_text, log_notice
from lowbit._errors import InputError
from lowbit._handle import Closable, Handle
from lowbit._json import Schema, as_json, c_schema
from lowbit._options import ChatOptions, GenerateOptions, c_sampling, refuse_unknown
from lowbit._text import Messages, c_messages, c_think


class Request(Closable):
    """From `chat_request` or `generate_request`. Any session or scheduler of its model may answer it, at any time.

    `notices` says what its schemas have that is not enforced.
    """

    def __init__(self, model: Handle, settings: c.RequestOptions, schema: Schema | None) -> None:
        notices: list[str] = []

        def on_notice(user: int | None, line: bytes) -> None:
            notices.append(line.decode(errors="replace"))
            log_notice(user, line)

        settings.on_notice = c.NoticeCallback(on_notice)
        super().__init__(
            request=Handle(c.library.lowbit_request_free, c.library.lowbit_request_create, model, settings)
        )
        self.schema = schema
        self.notices = notices

    @property
    def prompt(self) -> list[int]:
        info = self._info()
        return list(info.prompt[: info.prompt_length])

    @property
    def prompt_length(self) -> int:
        """`len(prompt)`, without building the list."""
        return int(self._info().prompt_length)

    @property
    def starts_in_reasoning(self) -> bool:
        """Whether the prompt leaves reasoning open. Some templates do so whatever `think` is."""
        return bool(self._info().starts_in_reasoning)

    def _info(self) -> c.RequestInfo:
        info = c.RequestInfo()
        # The attribute keeps `info.prompt` valid, should another thread close the request.
        info.handle = self._handle("request")
        c.library.lowbit_request_describe(info.handle, info)
        return info


def checked_request(request: Request) -> Request:
    if not isinstance(request, Request):
        raise TypeError(f"expected a Request from chat_request or generate_request, not {type(request).__name__}")
    return request


def request_for_tokens(model: Handle, prompt: NDArray[np.int32], options: GenerateOptions) -> Request:
    refuse_unknown(options, GenerateOptions.__optional_keys__)
    settings = c_request_options(model, options)
    settings.prompt, settings.prompt_length, settings.continues_text = prompt.ctypes.data, len(prompt), True
    return Request(model, settings, options.get("schema"))


def request_for_messages(model: Handle, messages: Messages, options: ChatOptions) -> Request:
    refuse_unknown(options, ChatOptions.__optional_keys__)
    settings = c_request_options(model, options)
    tools = options.get("tools")
    mode, names, is_single = read_tool_choice(options.get("tool_choice"))
    settings.messages_json = c_messages(messages)
    settings.continues_text = bool(options.get("continue_final_message"))
    settings.think = c_think(options.get("think"))
    settings.reasoning_effort = c_text("reasoning_effort", options.get("reasoning_effort"))
    settings.tools_json = as_json(tools) if tools else None
    settings.tool_choice = c.TOOL_CHOICES[mode]
    settings.allowed_tools, settings.allowed_tool_count = c_texts("a tool's name", names), len(names)
    settings.single_tool_call = is_single or is_off(options.get("parallel_tool_calls"))
    return Request(model, settings, options.get("schema"))


def c_request_options(model: Handle, options: GenerateOptions) -> c.RequestOptions:
    stop = options.get("stop") or []
    stops = [stop] if isinstance(stop, str) else list(stop)
    biases = c_biases(options.get("logit_bias") or {})
    return c.RequestOptions(
        sampling=ctypes.pointer(c_sampling(model, options)),
        max_tokens=c_count("max_tokens", options.get("max_tokens")),
        stop_strings=c_texts("stop", stops),
        stop_string_count=len(stops),
        logit_biases=(c.LogitBias * len(biases))(*biases),
        logit_bias_count=len(biases),
        schema_json=c_schema(options.get("schema")),
        cache_scope=c_text("cache_scope", options.get("cache_scope")),
        strict_schema=bool(options.get("strict")),
        unlisted_properties=bool(options.get("unlisted_properties")),
        ignore_stop_tokens=bool(options.get("ignore_eos")),
        penalize_reply_only=is_off(options.get("penalize_prompt")),
    )


def is_off(switch: bool | None) -> bool:
    """For a switch that is on by default."""
    return switch is not None and not switch


def c_texts(name: str, texts: Sequence[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(texts))(*(c_text(name, text) for text in texts))


def c_biases(biases: Mapping[Any, Any]) -> list[c.LogitBias]:
    """An id may be a string of digits, as it is in JSON."""
    if not isinstance(biases, Mapping):
        raise TypeError(f"logit_bias must be a dict from token ids to numbers, not {type(biases).__name__}")
    result = []
    for key, bias in biases.items():
        token = int(key) if isinstance(key, str) and key.isdecimal() else key
        if token is None or not isinstance(bias, numbers.Real):
            raise TypeError(f"logit_bias must have token ids and numbers, not {key!r}: {bias!r}")
        result.append(c.LogitBias(c_count("a token of logit_bias", token, least=0, most=2**31 - 1), bias))
    return result


def read_tool_choice(choice: str | Mapping[str, Any] | None) -> tuple[str, list[str], bool]:
    """Gives the mode, the names of the allowed tools (none for all), and whether there must be just one call."""
    if choice is None:
        return "auto", [], False
    if isinstance(choice, str):
        return (choice, [], False) if choice in c.TOOL_CHOICES else ("required", [choice], True)
    match choice:
        case {"type": "function", "function": {"name": str(name)}}:
            return "required", [name], True
        case {
            "type": "allowed_tools",
            "allowed_tools": {"mode": "auto" | "required" as mode, "tools": [_, *_] as tools},
        }:
            return mode, [name_of_tool(tool) for tool in tools], False
    raise InputError(
        'tool_choice must be "auto", "none", "required", the name of a tool, or in OpenAI\'s form a function or '
        "allowed_tools with a mode and at least one tool"
    )


def name_of_tool(tool: object) -> str:
    match tool:
        case {"function": {"name": str(name)}}:
            return name
    raise InputError('each of the allowed tools in tool_choice must be {"type": "function", "function": {"name": ...}}')
