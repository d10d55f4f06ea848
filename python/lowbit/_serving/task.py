"""What the ingress asks of a replica, and which replica it asks."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from lowbit._serving.errors import invalid

SCOPE_FIELDS = ("cache_salt", "prompt_cache_key", "user", "safety_identifier")
# How many characters, or token ids, of a raw prompt choose its replica.
ROUTED_PROMPT_LENGTH = 256
# Every stop string is searched for after each token, in a step that other clients' replies share.
MOST_STOP_STRINGS = 64
LONGEST_STOP_STRING = 1024

# What a replica sends before the end: pieces of text, parsed events, or nothing.
Detail = Literal["text", "events", "end"]


@dataclass(frozen=True)
class Task:
    """`arguments` are those of `chat` or of `generate`, with a seed and a cache scope."""

    arguments: dict[str, Any]
    detail: Detail
    # Whether to refuse `think=False` if the template reasons all the same.
    enforces_think: bool = False
    # Whether the reply's `message` leaves out the text of a message that it continues.
    only_new_text: bool = False

    def routing_key(self) -> str:
        """The same for every turn of a conversation: it covers the scope, and the messages up to the first question."""
        messages, prompt = self.arguments.get("messages"), self.arguments.get("prompt")
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        opening: list[object] = [prompt[:ROUTED_PROMPT_LENGTH]] if isinstance(prompt, str | list) else []
        for message in messages if isinstance(messages, list) else []:
            if isinstance(message, Mapping):
                opening.append([message.get("role"), message.get("content")])
                if message.get("role") == "user":
                    break
        return digest_of([self.arguments["cache_scope"], opening])


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def cache_scope(key: str, body: Mapping[str, Any], fields: tuple[str, ...] = SCOPE_FIELDS) -> str:
    """Equal for two requests only if their keys are, and each of these fields."""
    for field in fields:
        if not isinstance(body.get(field), str | None):
            raise invalid(field, "must be a string")
    return digest_of([key, {field: body[field] for field in fields if body.get(field)}])


def stop_strings(stop: object) -> list[str]:
    """The field `stop` as a list, if it is within the limits."""
    stops = [stop] if isinstance(stop, str) else stop or []
    if not isinstance(stops, list):
        raise invalid("stop", "must be a string or an array")
    if len(stops) > MOST_STOP_STRINGS or any(not isinstance(s, str) or len(s) > LONGEST_STOP_STRING for s in stops):
        raise invalid("stop", f"may hold {MOST_STOP_STRINGS} strings at most, of {LONGEST_STOP_STRING} characters each")
    return stops


def random_seed() -> int:
    return secrets.randbits(32)
