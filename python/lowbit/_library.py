"""include/lowbit.h in ctypes, which lets go of the GIL for each call."""

import ctypes
import os
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_float, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, ClassVar

from lowbit._errors import CancelledError, Error, InputError

NAME = {"darwin": "liblowbit.dylib", "win32": "lowbit.dll"}.get(sys.platform, "liblowbit.so")
# After `pip install -e`, the package has two folders.
BUNDLED = [Path(folder, NAME) for folder in sys.modules["lowbit"].__path__]
PATH = Path(os.environ.get("LOWBIT_LIBRARY") or next(filter(Path.exists, BUNDLED), BUNDLED[0])).absolute()

ADD_SPECIAL, PARSE_SPECIAL = 1, 2
THINK = {None: 0, True: 1, False: 2}
TOOL_CHOICES = {"auto": 0, "none": 1, "required": 2}
EVENT_TEXT, EVENT_END, EVENT_FAILED = 0, 7, 8
RANDOM_SEED = 2**64 - 1
ERRORS = {1: InputError, 2: InputError, 4: CancelledError, 5: MemoryError}

NoticeCallback = CFUNCTYPE(None, c_void_p, c_char_p)
ProgressCallback = CFUNCTYPE(None, c_void_p, c_char_p, c_uint64, c_uint64)


class Sized(ctypes.Structure):
    """Every struct starts with its own size."""

    _fields_: ClassVar[list[tuple[str, Any]]] = [("size", c_size_t)]

    def __init__(self, **members: Any) -> None:
        super().__init__(size=ctypes.sizeof(self), **members)


class LoadOptions(Sized):
    _fields_ = [
        ("weights", c_char_p),
        ("head", c_char_p),
        ("activations", c_char_p),
        ("isa", c_char_p),
        ("threads", c_size_t),
        ("on_notice", NoticeCallback),
        ("on_progress", ProgressCallback),
        ("user", c_void_p),
        ("cancel", c_void_p),
        ("chat_template", c_char_p),
        ("no_mtp", c_size_t),
        ("loras", POINTER(c_char_p)),
        ("lora_count", c_size_t),
    ]


class ModelInfo(Sized):
    _fields_ = [
        ("family", c_char_p),
        ("isa", c_char_p),
        ("vocabulary", c_size_t),
        ("trained_context", c_size_t),
        ("default_context", c_size_t),
        ("layers", c_size_t),
        ("width", c_size_t),
        ("weight_bytes", c_size_t),
        ("has_chat_template", c_int32),
        ("can_switch_thinking", c_int32),
        ("can_show_tools", c_int32),
        ("embedding_size", c_size_t),
        ("is_reranker", c_size_t),
    ]


class TemplateOptions(Sized):
    _fields_ = [("tools_json", c_char_p), ("think", c_int32), ("omit_generation_prompt", c_int32)]


class SessionOptions(Sized):
    _fields_ = [
        ("context", c_size_t),
        ("batch", c_size_t),
        ("threads", c_size_t),
        ("kv", c_char_p),
        ("on_notice", NoticeCallback),
        ("user", c_void_p),
        ("queries", c_char_p),
        ("speculation", c_char_p),
        ("draft_model", c_void_p),
        ("draft_max", c_size_t),
    ]


class Sampling(Sized):
    _fields_ = [
        ("temperature", c_double),
        ("top_k", c_size_t),
        ("top_p", c_double),
        ("min_p", c_double),
        ("repeat_penalty", c_double),
        ("presence_penalty", c_double),
        ("frequency_penalty", c_double),
        ("penalty_window", c_size_t),
        ("seed", c_uint64),
    ]


class LogitBias(ctypes.Structure):
    _fields_ = [("token", c_int32), ("bias", c_float)]


class RequestOptions(Sized):
    _fields_ = [
        ("messages_json", c_char_p),
        ("prompt", c_void_p),
        ("prompt_length", c_size_t),
        ("sampling", POINTER(Sampling)),
        ("max_tokens", c_size_t),
        ("stop_strings", POINTER(c_char_p)),
        ("stop_string_count", c_size_t),
        ("logit_biases", POINTER(LogitBias)),
        ("logit_bias_count", c_size_t),
        ("schema_json", c_char_p),
        ("cache_scope", c_char_p),
        ("on_notice", NoticeCallback),
        ("user", c_void_p),
        ("strict_schema", c_int32),
        ("unlisted_properties", c_int32),
        ("ignore_stop_tokens", c_int32),
        ("penalize_reply_only", c_int32),
        ("continues_text", c_int32),
        ("think", c_int32),
        ("reasoning_effort", c_char_p),
        ("tools_json", c_char_p),
        ("allowed_tools", POINTER(c_char_p)),
        ("allowed_tool_count", c_size_t),
        ("tool_choice", c_int32),
        ("single_tool_call", c_int32),
    ]


class RequestInfo(Sized):
    _fields_ = [("prompt", POINTER(c_int32)), ("prompt_length", c_size_t), ("starts_in_reasoning", c_int32)]


class ToolCall(ctypes.Structure):
    _fields_ = [("id", c_char_p), ("name", c_char_p), ("arguments_json", c_char_p)]


class Reply(Sized):
    _fields_ = [
        ("text", c_void_p),
        ("text_length", c_size_t),
        ("tokens", POINTER(c_int32)),
        ("token_count", c_size_t),
        ("prompt_tokens", c_size_t),
        ("reused_tokens", c_size_t),
        ("seed", c_uint64),
        ("prefill_seconds", c_double),
        ("decode_seconds", c_double),
        ("finish", c_int32),
        ("drafted_tokens", c_size_t),
        ("accepted_tokens", c_size_t),
        ("content", c_void_p),
        ("content_length", c_size_t),
        ("reasoning", c_void_p),
        ("reasoning_length", c_size_t),
        ("tool_calls", POINTER(ToolCall)),
        ("tool_call_count", c_size_t),
        ("message_json", c_char_p),
    ]


class Event(Sized):
    _fields_ = [
        ("request", c_uint64),
        ("kind", c_int32),
        ("status", c_int32),
        ("text", c_void_p),
        ("text_length", c_size_t),
        ("call_index", c_size_t),
        ("call_id", c_char_p),
        ("call_name", c_char_p),
        ("reply", POINTER(Reply)),
    ]


EventCallback = CFUNCTYPE(c_int32, c_void_p, POINTER(Event))


class Listener(Sized):
    _fields_ = [("on_event", EventCallback), ("user", c_void_p), ("cancel", c_void_p)]


class SchedulerOptions(Sized):
    _fields_ = [("session", POINTER(SessionOptions)), ("parallel", c_size_t), ("prefix_cache_bytes", c_size_t)]


class SchedulerInfo(Sized):
    _fields_ = [("context", c_size_t), ("running", c_size_t), ("waiting", c_size_t), ("kv_bytes", c_size_t)]


class EmbedOptions(Sized):
    _fields_ = [("prompt_name", c_char_p), ("dimensions", c_size_t), ("cancel", c_void_p), ("truncate", c_int32)]


class Pacing(Sized):
    _fields_ = [("tokens_per_second", c_double), ("celsius", c_double), ("watts", c_double), ("headroom", c_double)]


class MatrixOptions(Sized):
    _fields_ = [("activations", c_char_p), ("isa", c_char_p), ("threads", c_size_t)]


class MatrixInfo(Sized):
    _fields_ = [
        ("format", c_char_p),
        ("activations", c_char_p),
        ("isa", c_char_p),
        ("outputs", c_size_t),
        ("inputs", c_size_t),
        ("bytes", c_size_t),
    ]


NewArray = (POINTER(c_void_p), POINTER(c_size_t))
NewHandle = POINTER(c_void_p)

# The arguments of the functions that return a status.
CHECKED: dict[str, list[Any]] = {
    "cancel_create": [NewHandle],
    "model_load": [c_char_p, POINTER(LoadOptions), NewHandle],
    "model_describe": [c_void_p, POINTER(ModelInfo)],
    "model_sampling": [c_void_p, POINTER(Sampling)],
    "tokenize": [c_void_p, c_char_p, c_size_t, c_uint32, *NewArray],
    "detokenize": [c_void_p, c_void_p, c_size_t, *NewArray],
    "apply_template": [c_void_p, c_char_p, POINTER(TemplateOptions), *NewArray],
    "session_create": [c_void_p, POINTER(SessionOptions), NewHandle],
    "session_tokens": [c_void_p, *NewArray],
    "session_trim": [c_void_p],
    "session_save": [c_void_p, c_char_p],
    "session_restore": [c_void_p, c_char_p],
    "session_pace": [c_void_p, POINTER(Pacing)],
    "request_create": [c_void_p, POINTER(RequestOptions), NewHandle],
    "request_describe": [c_void_p, POINTER(RequestInfo)],
    "respond": [c_void_p, c_void_p, POINTER(Listener), POINTER(Reply)],
    "respond_batch": [c_void_p, POINTER(c_void_p), c_size_t, c_size_t, POINTER(Listener), POINTER(POINTER(Reply))],
    "scheduler_create": [c_void_p, POINTER(SchedulerOptions), NewHandle],
    "scheduler_describe": [c_void_p, POINTER(SchedulerInfo)],
    "scheduler_submit": [c_void_p, c_void_p, c_uint64],
    "scheduler_cancel": [c_void_p, c_uint64],
    "scheduler_poll": [c_void_p, c_uint32, POINTER(Listener)],
    "logits": [c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p],
    "score": [c_void_p, c_void_p, c_size_t, c_size_t, c_void_p, c_void_p, c_void_p],
    "embed": [c_void_p, POINTER(c_char_p), c_size_t, POINTER(EmbedOptions), c_void_p],
    "rerank": [c_void_p, c_char_p, POINTER(c_char_p), c_size_t, POINTER(EmbedOptions), c_void_p],
    "cast": [c_char_p, c_void_p, c_size_t, c_size_t, c_void_p],
    "row_bytes": [c_char_p, c_size_t, POINTER(c_size_t)],
    "encode": [c_char_p, c_void_p, c_size_t, c_size_t, c_void_p],
    "decode": [c_char_p, c_void_p, c_size_t, c_size_t, c_void_p],
    "matrix_pack": [c_char_p, c_void_p, c_size_t, c_size_t, POINTER(MatrixOptions), NewHandle],
    "matrix_describe": [c_void_p, POINTER(MatrixInfo)],
    "matrix_unpack": [c_void_p, c_void_p],
    "matmul": [c_void_p, c_void_p, c_size_t, c_void_p],
}

# The result and the arguments of the others.
UNCHECKED: dict[str, list[Any]] = {
    "version": [c_char_p],
    "last_error": [c_char_p],
    "format_name": [c_char_p, c_size_t],
    "free": [None, c_void_p],
    "cancel_request": [None, c_void_p],
    "cancel_free": [None, c_void_p],
    "model_free": [None, c_void_p],
    "session_free": [None, c_void_p],
    "request_free": [None, c_void_p],
    "scheduler_free": [None, c_void_p],
    "matrix_free": [None, c_void_p],
}


def check(status: int, *_: object) -> None:
    if status != 0:
        raise ERRORS.get(status, Error)(library.lowbit_last_error().decode(errors="replace"))


def load() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(PATH))
    except OSError as error:
        advice = "install the package that has it" if PATH.exists() else "run `pip install .`, or set LOWBIT_LIBRARY"
        raise ImportError(f"{error}; {advice}") from None
    for name, arguments in CHECKED.items():
        function = getattr(loaded, f"lowbit_{name}")
        function.restype, function.argtypes, function.errcheck = c_int32, arguments, check
    for name, (result, *arguments) in UNCHECKED.items():
        function = getattr(loaded, f"lowbit_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = load()
