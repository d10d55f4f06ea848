"""Writes a reply as OpenAI's chat route does, whole or in chunks."""

import json
import secrets
import time
from typing import Any

from lowbit._reply import Event, Reply
from lowbit._serving.errors import ApiError
from lowbit._serving.updates import Update

Json = dict[str, Any]


class ChatCompletionWriter:
    def __init__(self, model: str, includes_usage: bool) -> None:
        self._header = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
        self._includes_usage = includes_usage
        self._has_begun = False
        self._has_cut_call = False

    def whole(self, reply: Reply, warnings: list[str]) -> Json:
        choice = {"index": 0, "message": reply.message, "logprobs": None, "finish_reason": self._finish_reason(reply)}
        completion = self._header | {"object": "chat.completion", "choices": [choice], "usage": usage_of(reply)}
        return with_warnings(completion, warnings)

    def server_sent_events(self, news: Update | ApiError) -> str:
        if isinstance(news, ApiError):
            return f"data: {json.dumps(news.in_openai_form())}\n\n"
        text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in self._chunks(news))
        return text + "data: [DONE]\n\n" if isinstance(news.item, Reply) else text

    def _chunks(self, update: Update) -> list[Json]:
        chunks, item = [], update.item
        if not self._has_begun:
            self._has_begun = True
            chunks.append(with_warnings(self._chunk({"role": "assistant", "content": ""}), update.warnings))
        if isinstance(item, Event):
            self._has_cut_call |= item.kind == "call_cut"
            if delta := delta_of(item):
                chunks.append(self._chunk(delta))
        elif isinstance(item, Reply):
            chunks.append(self._chunk({}, self._finish_reason(item)))
            if self._includes_usage:
                chunks.append(self._chunk({}) | {"choices": [], "usage": usage_of(item)})
        return chunks

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        chunk = self._header | {"object": "chat.completion.chunk", "choices": [choice]}
        return chunk | {"usage": None} if self._includes_usage else chunk

    def _finish_reason(self, reply: Reply) -> str:
        """A stream cannot take back a call that a stop string has cut, so it tells the client not to trust it."""
        if self._has_cut_call or reply.finish not in ("stop_token", "stop_string"):
            return "length"
        return "tool_calls" if reply.tool_calls else "stop"


def delta_of(event: Event) -> Json | None:
    """None for an event that a client is not told of."""
    match event.kind:
        case "reasoning":
            return {"reasoning_content": event.text}
        case "content":
            return {"content": event.text}
        case "call_started":
            call = {"id": event.call_id, "type": "function", "function": {"name": event.call_name, "arguments": ""}}
            return {"tool_calls": [{"index": event.call_index, **call}]}
        case "call_arguments":
            return {"tool_calls": [{"index": event.call_index, "function": {"arguments": event.text}}]}
    return None


def usage_of(reply: Reply) -> Json:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": len(reply.tokens),
        "total_tokens": reply.prompt_tokens + len(reply.tokens),
        "prompt_tokens_details": {"cached_tokens": reply.reused_tokens},
    }


def with_warnings(message: Json, warnings: list[str]) -> Json:
    return message | {"warnings": warnings} if warnings else message
