"""Calls liblowbit.so as a C program would, with no package in between."""

import itertools
import json
from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    Structure,
    addressof,
    byref,
    c_char_p,
    c_double,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
    string_at,
)

import numpy as np

BAD_ARGUMENT, BAD_INPUT, BUSY, CANCELLED = 1, 2, 3, 4
FINISHES = ("stop_token", "stop_string", "max_tokens", "context_full", "cancelled")
OnNotice = CFUNCTYPE(None, c_void_p, c_char_p)
OnProgress = CFUNCTYPE(None, c_void_p, c_char_p, c_uint64, c_uint64)
OnText = CFUNCTYPE(c_int32, c_void_p, c_void_p, c_size_t)


def struct(*runs):
    """From pairs of a type and the names of consecutive members."""
    fields = [("size", c_size_t), *((name, kind) for kind, names in runs for name in names.split())]

    class Sized(Structure):
        _fields_ = fields

        def __init__(self, **members):
            encoded = {name: value.encode() if isinstance(value, str) else value for name, value in members.items()}
            super().__init__(size=sizeof(self), **encoded)

    return Sized


LoadOptions = struct(
    (c_char_p, "weights head activations isa"),
    (c_size_t, "threads"),
    (OnNotice, "on_notice"),
    (OnProgress, "on_progress"),
    (c_void_p, "user cancel"),
)
ModelInfo = struct((c_char_p, "family isa"), (c_size_t, "vocabulary trained_context default_context layers width"))
TemplateOptions = struct((c_char_p, "tools_json"), (c_int32, "think omit_generation_prompt"))
SessionOptions = struct((c_size_t, "context batch threads"), (c_char_p, "kv"), (OnNotice, "on_notice"))
SessionInfo = struct((c_size_t, "context tokens cached_tokens kv_bytes"))
Sampling = struct(
    (c_double, "temperature"),
    (c_size_t, "top_k"),
    (c_double, "top_p min_p repeat_penalty presence_penalty frequency_penalty"),
    (c_size_t, "penalty_window"),
    (c_uint64, "seed"),
)
GenerateOptions = struct(
    (c_void_p, "sampling"),
    (c_size_t, "max_tokens"),
    (POINTER(c_char_p), "stop_strings"),
    (c_size_t, "stop_string_count"),
    (OnText, "on_text"),
    (c_void_p, "user cancel"),
    (c_int32, "ignore_stop_tokens continues_text"),
)
Reply = struct(
    (c_void_p, "text"),
    (c_size_t, "text_length"),
    (POINTER(c_int32), "tokens"),
    (c_size_t, "token_count prompt_tokens reused_tokens"),
    (c_uint64, "seed"),
    (c_double, "prefill_seconds decode_seconds"),
    (c_int32, "finish"),
)
Pacing = struct((c_double, "tokens_per_second celsius watts headroom"))
MatrixOptions = struct((c_char_p, "activations isa"), (c_size_t, "threads"))


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def argument(value):
    if isinstance(value, Structure):
        return byref(value)
    if isinstance(value, np.ndarray):
        return value.ctypes.data_as(c_void_p)
    if isinstance(value, int):
        return c_size_t(value)
    return c_double(value) if isinstance(value, float) else value.encode() if isinstance(value, str) else value


def token_array(tokens):
    return np.array(tokens, np.int32), len(tokens)


class Library:
    """`library("session_trim", session)` calls lowbit_session_trim, and raises Refused unless it succeeds."""

    def __init__(self, path):
        self.c = CDLL(str(path))
        self.c.lowbit_last_error.restype = self.c.lowbit_format_name.restype = c_char_p

    def __call__(self, name, *arguments):
        if status := getattr(self.c, f"lowbit_{name}")(*map(argument, arguments)):
            raise Refused(status, self.c.lowbit_last_error().decode())

    def create(self, name, *arguments):
        handle = c_void_p()
        self(name, *arguments, byref(handle))
        return handle

    def fill(self, name, handle, result):
        self(name, handle, result)
        return result

    def format_names(self):
        names = (self.c.lowbit_format_name(c_size_t(index)) for index in itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]

    def tokens(self, name, *arguments):
        tokens, count = POINTER(c_int32)(), c_size_t()
        self(name, *arguments, byref(tokens), byref(count))
        result = tokens[: count.value]
        self.c.lowbit_free(tokens)
        return result


class Model:
    def __init__(self, library, source, **options):
        """`source` is a name, or a descriptor with an offset and a length."""
        self.library, self.handle, self.notices = library, None, []
        on_notice = OnNotice(lambda _, message: self.notices.append(message.decode()))
        given = LoadOptions(**{"threads": 1, "on_notice": on_notice} | options)
        if isinstance(source, tuple):
            self.handle = library.create("model_load_descriptor", *source, given)
        else:
            self.handle = library.create("model_load", str(source), given)
        self.vocabulary = library.fill("model_describe", self.handle, ModelInfo()).vocabulary

    def __del__(self):
        self.library.c.lowbit_model_free(self.handle)

    def tokenize(self, text, flags=3):
        data = text.encode() if isinstance(text, str) else text
        return self.library.tokens("tokenize", self.handle, data, len(data), flags)

    def detokenize(self, tokens):
        text, length = c_void_p(), c_size_t()
        self.library("detokenize", self.handle, *token_array(tokens), byref(text), byref(length))
        result = string_at(text, length.value)
        self.library.c.lowbit_free(text)
        return result.decode()

    def chat_prompt(self, text, **options):
        messages = json.dumps([{"role": "user", "content": text}])
        return self.library.tokens("apply_template", self.handle, messages, TemplateOptions(**options))


class Session:
    """It keeps no reference to its model."""

    def __init__(self, model, **options):
        self.library, self.handle, self.vocabulary = model.library, None, model.vocabulary
        self.sampling = self.library.fill("model_sampling", model.handle, Sampling())
        notices = self.notices = []
        self.on_notice = OnNotice(lambda _, message: notices.append(message.decode()))
        options = SessionOptions(on_notice=self.on_notice, **options)
        self.handle = self.library.create("session_create", model.handle, options)

    def __del__(self):
        self.library.c.lowbit_session_free(self.handle)

    def __call__(self, name, *arguments):
        self.library(f"session_{name}", self.handle, *arguments)

    def info(self):
        return self.library.fill("session_describe", self.handle, SessionInfo())

    def tokens(self):
        return self.library.tokens("session_tokens", self.handle)

    def generate(self, prompt, max_tokens, stops=(), on_text=lambda text: None, **options):
        """With `self.sampling`. `on_text` gets each piece strictly decoded, and cancels by returning True."""
        pieces, reply = [], Reply()

        def take(_, text, length):
            pieces.append(string_at(text, length))
            return bool(on_text(pieces[-1].decode()))

        given = GenerateOptions(
            sampling=addressof(self.sampling),
            max_tokens=max_tokens,
            stop_strings=(c_char_p * len(stops))(*(stop.encode() for stop in stops)),
            stop_string_count=len(stops),
            on_text=OnText(take),
            **options,
        )
        self.library("generate", self.handle, *token_array(prompt), given, reply)
        return {
            "text": string_at(reply.text, reply.text_length).decode(),
            "ids": reply.tokens[: reply.token_count],
            "finish": FINISHES[reply.finish],
            "seed": reply.seed,
            "pieces": [piece.decode() for piece in pieces],
            "reused": reply.reused_tokens,
        }

    def logits(self, tokens, rows=1, cancel=None):
        logits = np.empty((rows, self.vocabulary), np.float32)
        self.library("logits", self.handle, *token_array(tokens), rows, cancel, logits)
        return logits
