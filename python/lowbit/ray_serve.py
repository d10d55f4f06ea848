"""Replicas of a model on Ray Serve, behind an ingress that resumes a broken reply on another one.

    serve run lowbit.ray_serve:build model=HuggingFaceTB/SmolLM2-360M-Instruct replicas=2

A seeded reply is the same on every CPU, so to resume is to ask again and skip what was sent.
"""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Mapping
from typing import Any

from ray import serve
from ray.exceptions import RayActorError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

import lowbit

Event = dict[str, Any]

ATTEMPTS = 5
RETRY_SECONDS = 0.2


class Replica:
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.model = lowbit.Model(name, **options)
        self.id = serve.get_replica_context().replica_id.unique_id

    async def reply(self, request: dict[str, Any]) -> AsyncIterator[Event]:
        start = self.model.chat if "messages" in request else self.model.generate
        try:
            with start(**request) as stream:
                while (piece := await asyncio.to_thread(next, stream, None)) is not None:
                    yield {"text": piece, "replica": self.id}
                end = stream.result()
        except (TypeError, ValueError) as error:
            yield {"error": str(error), "status": 400}
            return
        yield {"finish": end.finish, "seed": end.seed, "prompt_tokens": end.prompt_tokens, "tokens": len(end.tokens)}


class Ingress:
    def __init__(self, replicas: Any) -> None:
        self.replicas = replicas.options(stream=True)

    async def __call__(self, http: Request) -> Any:
        try:
            request = await http.json()
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict) or ("messages" in request) == ("prompt" in request):
            return refusal({"error": "send a JSON object with either messages or prompt", "status": 400})
        if request.get("seed") is None:
            request["seed"] = secrets.randbits(32)

        events = self.resuming(request)
        first = await anext(events)
        if "error" in first:
            return refusal(first)

        async def lines() -> AsyncIterator[str]:
            yield json.dumps(first) + "\n"
            async for event in events:
                yield json.dumps(event) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    async def resuming(self, request: dict[str, Any]) -> AsyncIterator[Event]:
        sent = ""
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(attempt * RETRY_SECONDS)
            answer, text = self.replicas.reply.remote(request), ""
            try:
                async for event in answer:
                    text += event.get("text", "")
                    if not (text.startswith(sent) or ("text" in event and sent.startswith(text))):
                        yield {"error": "the replicas disagree: they must have one model and release", "status": 500}
                        return
                    if "text" not in event:
                        yield event
                    elif len(text) > len(sent):
                        yield event | {"text": text[len(sent) :]}
                        sent = text
                return
            except RayActorError:
                continue
            finally:
                answer.cancel()
        yield {"error": f"{ATTEMPTS} replicas in turn were lost during this reply", "status": 503}


def refusal(event: Event) -> Response:
    return JSONResponse(event, event["status"])


def build(arguments: Mapping[str, Any]) -> Any:
    """The application for `model`, on `replicas` replicas of `threads` CPUs each. Other keys go to `lowbit.Model`."""
    options = {"threads": 1, **arguments}
    if "model" not in options:
        raise lowbit.InputError("name a model: model=NAME")
    name, count = options.pop("model"), int(options.pop("replicas", 2))
    options |= {key: int(options[key]) for key in ("threads", "context", "batch") if key in options}
    # A model answers one request at a time, so the others wait in Ray for whichever replica is free first.
    replicas = serve.deployment(Replica).options(
        num_replicas=count, max_ongoing_requests=1, ray_actor_options={"num_cpus": options["threads"]}
    )
    ingress = serve.deployment(Ingress).options(max_ongoing_requests=1000, ray_actor_options={"num_cpus": 0})
    return ingress.bind(replicas.bind(name, options))
