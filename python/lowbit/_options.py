"""The keywords that several methods share. None, like a missing keyword, means the default."""

import ctypes
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from lowbit import _library as c
from lowbit._arrays import row_bytes
from lowbit._convert import c_count, c_text, log_notice
from lowbit._errors import InputError
from lowbit._handle import Handle
from lowbit._json import Schema
from lowbit._text import Tokenizer, Tools


class SessionOptions(TypedDict, total=False):
    context: int | None
    batch: int | None
    threads: int | None
    kv: str | None
    queries: str | None
    speculation: str | None
    draft_model: Tokenizer | None
    draft_max: int | None


class GenerateOptions(TypedDict, total=False):
    max_tokens: int | None
    stop: str | Sequence[str] | None
    ignore_eos: bool | None
    seed: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repeat_penalty: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    penalty_window: int | None
    penalize_prompt: bool | None
    logit_bias: Mapping[int, float] | Mapping[str, float] | None
    schema: Schema | None
    strict: bool | None
    unlisted_properties: bool | None
    cache_scope: str | None


class ChatOptions(GenerateOptions, total=False):
    tools: Tools | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    think: bool | None
    reasoning_effort: str | None
    continue_final_message: bool | None


def refuse_unknown(options: Mapping[str, object], known: frozenset[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"unknown option {min(unknown)!r}; there are {', '.join(sorted(known))}")


def c_session_options(options: SessionOptions) -> c.SessionOptions:
    refuse_unknown(options, SessionOptions.__optional_keys__)
    draft = options.get("draft_model")
    if draft is not None and not isinstance(draft, Tokenizer):
        raise TypeError(f"draft_model must be a Model, not {type(draft).__name__}")
    settings = c.SessionOptions(
        context=c_count("context", options.get("context")),
        batch=c_count("batch", options.get("batch")),
        threads=c_count("threads", options.get("threads")),
        kv=c_text("kv", options.get("kv")),
        on_notice=log_notice,
        queries=c_text("queries", options.get("queries")),
        speculation=c_text("speculation", options.get("speculation")),
        draft_max=c_count("draft_max", options.get("draft_max")),
    )
    if draft is not None:
        # The attribute keeps the handle alive, should another thread close the draft model before the session is made.
        settings.draft_handle = draft._handle("model")
        settings.draft_model = settings.draft_handle._as_parameter_
    return settings


def check_kv_names(kv: str | None) -> None:
    """Finds a misspelling before a model is fetched. Only a session can say whether a format serves for its cache."""
    for name in kv.split(",") if kv else ():
        try:
            row_bytes(name, 0)
        except InputError:
            raise InputError(
                f"the KV cache cannot be stored as {name!r}, which is no format; try f16 or q8_0"
            ) from None


def c_sampling(model: Handle, options: Mapping[str, Any]) -> c.Sampling:
    sampling = c.Sampling()
    c.library.lowbit_model_sampling(model, sampling)
    for name, kind in c.Sampling._fields_:
        value = options.get(name)
        if value is None:
            continue
        if kind is not ctypes.c_double:
            value = c_count(name, value, least=0, most=c.RANDOM_SEED - 1)
        elif not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a number, not {type(value).__name__}")
        setattr(sampling, name, value)
    return sampling
