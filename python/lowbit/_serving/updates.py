"""A reply on its way from a replica to the ingress."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, replace

from lowbit._errors import Error
from lowbit._reply import Event, Reply
from lowbit._request import Request
from lowbit._scheduler import Scheduler
from lowbit._serving.errors import ApiError
from lowbit._serving.task import Task

ATTEMPTS = 5
RETRY_SECONDS = 0.2


@dataclass(frozen=True)
class Update:
    """`item` is a piece of text or an event, or at last the reply or an error.

    `warnings` are the request's. They can be long, so only the first update and the reply have them.
    """

    replica: str
    item: str | Event | Reply | ApiError
    warnings: list[str]


Updates = AsyncGenerator[Update, None]


async def compute(scheduler: Scheduler, task: Task, replica: str) -> Updates:
    """Closing this, or cancelling the task that reads it, cancels the reply."""
    try:
        # A long conversation or a large schema would hold up the event loop.
        request = await asyncio.to_thread(prepare, scheduler, task)
        with scheduler.respond(request) as stream:
            if task.detail != "end":
                warnings = request.notices
                async for item in stream if task.detail == "text" else stream.events():
                    yield Update(replica, item, warnings)
                    warnings = []
            reply = await stream
            if task.only_new_text:
                reply = with_new_text_only(reply, stream.events())
            yield Update(replica, reply, request.notices)
    except ApiError as error:
        yield Update(replica, error, [])
    except MemoryError as error:
        yield Update(replica, ApiError(503, str(error), "out_of_memory"), [])
    except Error as error:
        yield Update(replica, ApiError(500, str(error)), [])


def with_new_text_only(reply: Reply, events: Iterable[Event]) -> Reply:
    """Rebuilds the reply's message from all of its events, which lack the text of a message that it continues."""
    pieces = list(events)
    content = "".join(event.text for event in pieces if event.kind in ("content", "call_cut"))
    reasoning = "".join(event.text for event in pieces if event.kind == "reasoning")
    message = reply.message | {"content": content or (None if reply.tool_calls else ""), "reasoning_content": reasoning}
    if not reasoning:
        del message["reasoning_content"]
    return replace(reply, content=content, reasoning=reasoning, message=message)


def prepare(scheduler: Scheduler, task: Task) -> Request:
    is_chat = "messages" in task.arguments
    try:
        request = scheduler.chat_request(**task.arguments) if is_chat else scheduler.generate_request(**task.arguments)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ApiError(400, str(error)) from None
    field, length, context = "messages" if is_chat else "prompt", request.prompt_length, scheduler.status().context
    if length == 0:
        raise ApiError(400, "the prompt is empty; give the model some text to go on from", param=field)
    if length > context:
        # Clients match this wording of OpenAI's to shorten the conversation and retry.
        message = f"this model's maximum context length is {context} tokens, but the prompt has {length}"
        raise ApiError(400, message, "context_length_exceeded", field)
    wants_no_reasoning = task.arguments.get("think") is False and not task.arguments.get("continue_final_message")
    if task.enforces_think and wants_no_reasoning and request.starts_in_reasoning:
        message = "thinking cannot be turned off: this model's chat template always begins it"
        raise ApiError(400, message, "unsupported_parameter")
    return request


async def resuming(ask: Callable[[], Updates], loss: type[Exception]) -> Updates:
    """The updates of `ask()`, which is called again whenever they end in `loss`. An error is raised, as an ApiError.

    A seeded reply has the same pieces on every CPU, so to resume is to ask again and skip those that were sent.
    """
    sent: list[object] = []
    for attempt in range(ATTEMPTS):
        await asyncio.sleep(attempt * RETRY_SECONDS)
        position = 0
        try:
            async with aclosing(ask()) as updates:
                async for update in updates:
                    if isinstance(update.item, ApiError):
                        raise update.item
                    if position == len(sent):
                        sent.append(update.item)
                        yield update
                    elif update.item != sent[position]:
                        raise ApiError(500, "the replicas disagree: they must have one model and release")
                    if isinstance(update.item, Reply):
                        return
                    position += 1
        except loss:
            continue
    raise ApiError(503, f"{ATTEMPTS} replicas in turn were lost during this reply")
