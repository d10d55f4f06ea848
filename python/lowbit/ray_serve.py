"""Replicas of a model on Ray Serve, behind an ingress that speaks OpenAI's chat protocol.

serve run lowbit.ray_serve:build model=HuggingFaceTB/SmolLM2-360M-Instruct replicas=2
"""

import json
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing
from typing import Any

from ray import serve
from ray.exceptions import RayActorError
from ray.serve.config import RequestRouterConfig
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse

import lowbit
from lowbit._serving.body import read_body
from lowbit._serving.errors import ApiError
from lowbit._serving.keys import Keys, read_keys
from lowbit._serving.native import native_line, read_native_task
from lowbit._serving.openai_request import read_chat_completion
from lowbit._serving.openai_response import ChatCompletionWriter
from lowbit._serving.task import Task
from lowbit._serving.updates import Update, Updates, compute, resuming

REPLICA_HEADER = "x-lowbit-replica"
ROUTER = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"
COUNTS = ("replicas", "parallel", "prefix_cache_bytes", "threads", "context", "batch", "draft_max")


class Replica:
    def __init__(self, name: str, options: dict[str, Any], scheduling: dict[str, Any]) -> None:
        session = {key: value for key, value in options.items() if key in lowbit.SessionOptions.__optional_keys__}
        with lowbit.Model(name, **options) as model:
            self.scheduler = model.scheduler(**scheduling, **session)
        self.id = serve.get_replica_context().replica_id.unique_id

    async def reply(self, task: Task) -> AsyncIterator[Update]:
        async with aclosing(compute(self.scheduler, task, self.id)) as updates:
            async for update in updates:
                yield update


class Ingress:
    """Paths under /v1/ are OpenAI's. Any other takes the arguments of `chat` or `generate`, and answers in lines."""

    def __init__(self, replicas: Any, model: str, keys: Keys) -> None:
        self.replicas = replicas
        self.model = model
        self.keys = keys
        self.created = int(time.time())

    async def __call__(self, http: Request) -> Any:
        path = http.scope["path"].removeprefix(http.scope.get("root_path", "")).rstrip("/")
        is_openai = f"{path}/".startswith("/v1/")
        try:
            key = self.keys.admit(http.headers.get("authorization"))
            if not is_openai:
                return await self.native_route(await read_body(http.stream()), key)
            if (http.method, path) == ("POST", "/v1/chat/completions"):
                return await self.chat_route(await read_body(http.stream()), key)
            if (http.method, path) == ("GET", "/v1/models"):
                entry = {"id": self.model, "object": "model", "created": self.created, "owned_by": "lowbit"}
                return JSONResponse({"object": "list", "data": [entry]})
            message = f"there is no {http.method} {path}; there are POST /v1/chat/completions and GET /v1/models"
            raise ApiError(404, message, "unknown_url")
        except ApiError as error:
            headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
            return AsciiResponse(error.in_openai_form() if is_openai else error.as_line(), error.status, headers)

    async def native_route(self, body: dict[str, Any], key: str) -> Any:
        return await self.stream(read_native_task(body, key), "application/x-ndjson", native_line)

    async def chat_route(self, body: dict[str, Any], key: str) -> Any:
        request = read_chat_completion(body, key)
        writer = ChatCompletionWriter(self.model, request.includes_usage)
        if request.streams:
            return await self.stream(request.task, "text/event-stream", writer.server_sent_events)
        async with aclosing(self.updates(request.task)) as updates:
            end = await anext(updates)
        assert isinstance(end.item, lowbit.Reply)
        return AsciiResponse(writer.whole(end.item, end.warnings), headers={REPLICA_HEADER: end.replica})

    async def stream(self, task: Task, media_type: str, write: Callable[[Update | ApiError], str]) -> Any:
        """It waits for the first update, so that a refusal still sets the response's status."""
        updates = self.updates(task)
        first = await anext(updates)

        async def body() -> AsyncIterator[str]:
            async with aclosing(updates):
                yield write(first)
                try:
                    async for update in updates:
                        if text := write(update):
                            yield text
                except ApiError as error:
                    yield write(error)

        headers = {REPLICA_HEADER: first.replica, "Cache-Control": "no-cache"}
        return StreamingResponse(body(), headers=headers, media_type=media_type)

    def updates(self, task: Task) -> Updates:
        """Ray cancels the handler of a client that hangs up, which cancels the replica's."""
        replicas = self.replicas.options(stream=True, session_id=task.routing_key())

        async def ask() -> Updates:
            answer = replicas.reply.remote(task)
            try:
                async for update in answer:
                    yield update
            finally:
                answer.cancel()

        return resuming(ask, RayActorError)


class AsciiResponse(JSONResponse):  # type: ignore[misc, unused-ignore]
    """An error may quote a field's name that has a lone surrogate, which UTF-8 cannot hold."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def build(arguments: Mapping[str, Any]) -> Any:
    """The application for `model`, on `replicas` replicas of `threads` CPUs each. See docs/reference/python.md."""
    options = {"replicas": 2, "threads": 1, "parallel": 16, **arguments}
    if "model" not in options:
        raise lowbit.InputError("name a model: model=NAME")
    options |= {key: read_count(key, options[key]) for key in COUNTS if key in options}
    name, count = os.fspath(options.pop("model")), options.pop("replicas")
    keys = read_keys(options.pop("api_key", None), options.pop("api_key_file", None))
    if not keys:
        logging.getLogger("lowbit").warning("anyone who can reach the ingress can use the model; api_key prevents that")
    scheduling = {key: options.pop(key) for key in ("parallel", "prefix_cache_bytes") if key in options}
    # A request that finds its own replica full goes to the next, and waits in Ray only if all are.
    router = RequestRouterConfig(request_router_class=ROUTER, request_router_kwargs={"num_fallback_replicas": count})
    replicas = serve.deployment(Replica).options(
        num_replicas=count,
        max_ongoing_requests=scheduling["parallel"],
        ray_actor_options={"num_cpus": options["threads"]},
        request_router_config=router,
    )
    # On the head node, the ingress outlives any other host, and can resume that host's replies.
    on_head = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
    ingress = serve.deployment(Ingress).options(max_ongoing_requests=1000, ray_actor_options=on_head)
    return ingress.bind(replicas.bind(name, options, scheduling), name, keys)


def read_count(name: str, value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) == 0:
        raise lowbit.InputError(f"{name} must be a whole number above 0, not {value!r}")
    return int(str(value))
