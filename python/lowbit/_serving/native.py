"""The ingress's own protocol: the arguments of `chat` or `generate` in, and lines of JSON out."""

import json
from typing import Any

from lowbit._reply import Reply
from lowbit._serving.errors import ApiError, invalid
from lowbit._serving.task import SCOPE_FIELDS, Task, cache_scope, random_seed, stop_strings
from lowbit._serving.updates import Update


def read_native_task(body: dict[str, Any], key: str) -> Task:
    if ("messages" in body) == ("prompt" in body):
        raise ApiError(400, "send a JSON object with either messages or prompt")
    prompt = body.get("prompt")
    # NumPy would pad every id to the length of the longest string among them.
    if isinstance(prompt, list) and any(type(token) is not int for token in prompt):
        raise invalid("prompt", "must be a string or an array of token ids")
    arguments = {name: value for name, value in body.items() if name not in SCOPE_FIELDS}
    arguments["cache_scope"] = cache_scope(key, body, (*SCOPE_FIELDS, "cache_scope"))
    arguments["stop"] = stop_strings(body.get("stop"))
    if arguments.get("seed") is None:
        arguments["seed"] = random_seed()
    return Task(arguments, "text")


def native_line(news: Update | ApiError) -> str:
    if isinstance(news, ApiError):
        line = news.as_line()
    elif isinstance(end := news.item, Reply):
        line = {"finish": end.finish, "seed": end.seed, "prompt_tokens": end.prompt_tokens, "tokens": len(end.tokens)}
        line |= {"reused_tokens": end.reused_tokens, "message": end.message, "warnings": news.warnings}
    else:
        line = {"text": news.item, "replica": news.replica}
    return json.dumps(line) + "\n"
