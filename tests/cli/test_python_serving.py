"""The parts of the Ray Serve application that need no Ray. tests/full has the whole."""

import asyncio
import importlib
import json
from contextlib import aclosing

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from support import python_package
from support.scripted_model import ASKS, template, write_scripted

lb = python_package.load()
body, errors, keys, native, openai_request, openai_response, updates = (
    importlib.import_module(f"lowbit._serving.{name}")
    for name in "body errors keys native openai_request openai_response updates".split()
)

CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
SCRIPT = ["<think>Hmm.</think>", "Wait.<tool_call>", '{"name": "weather", "arguments": {"city"', ': "Oslo"}}']
SCRIPT += ["</tool_call>"]
QUESTION = {"role": "user", "content": "Hi"}
REQUEST = {"model": "any", "messages": [QUESTION], "temperature": 0, "max_tokens": 100}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_scripted(tmp_path_factory.mktemp("serving"), SCRIPT)


@pytest.fixture(scope="module")
def scheduler(folder):
    return lb.Model(folder, threads=1).scheduler(context=500)


def task_of(key="", **fields):
    return openai_request.read_chat_completion(REQUEST | fields, key).task


def collect(ask):
    async def read():
        return [update async for update in updates.resuming(ask, ConnectionError)]

    return asyncio.run(read())


def answer(scheduler, **fields):
    task = task_of(**fields)
    return collect(lambda: updates.compute(scheduler, task, "one"))


def whole(scheduler, **fields):
    (end,) = answer(scheduler, **fields)
    return ChatCompletion.model_validate(openai_response.ChatCompletionWriter("m", False).whole(end.item, end.warnings))


def streamed(scheduler, **fields):
    writer, state = openai_response.ChatCompletionWriter("m", True), ChatCompletionStreamState()
    *lines, done = "".join(map(writer.server_sent_events, answer(scheduler, stream=True, **fields))).split("\n\n")[:-1]
    assert done == "data: [DONE]"
    for line in lines:
        state.handle_chunk(ChatCompletionChunk.model_validate_json(line.removeprefix("data: ")))
    return state.current_completion_snapshot


@pytest.mark.parametrize("complete", [whole, streamed])
def test_the_official_types_read_a_completion(scheduler, complete):
    completion = complete(scheduler, tools=TOOLS, n=1, logprobs=False, store=True, audio=None)
    message = completion.choices[0].message
    (call,) = message.tool_calls
    assert (message.reasoning_content, message.content, call.function.name) == ("Hmm.", "Wait.", "weather")
    assert json.loads(call.function.arguments) == {"city": "Oslo"}
    assert (completion.choices[0].finish_reason, completion.usage.completion_tokens) == ("tool_calls", len(SCRIPT))
    assert complete(scheduler, tools=TOOLS, max_completion_tokens=3).choices[0].finish_reason == "length"

    history = [QUESTION, message.model_dump(), {"role": "tool", "tool_call_id": call.id, "content": "Rain"}]
    schema = {"type": "array", "uniqueItems": True, "maxItems": 0}
    response_format = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}
    completion = complete(scheduler, messages=history, response_format=response_format)
    assert json.loads(completion.choices[0].message.content) == []


@pytest.mark.parametrize(
    ("fields", "param", "code"),
    [
        ({"n": 2}, "n", "unsupported_parameter"),
        ({"logprobs": True}, "logprobs", "unsupported_parameter"),
        ({"mirostat": 2}, "mirostat", "unsupported_parameter"),
        ({"chat_template_kwargs": {"date": "x"}}, "chat_template_kwargs.date", "unsupported_parameter"),
        ({"add_generation_prompt": False}, "add_generation_prompt", "unsupported_parameter"),
        ({"messages": [QUESTION | {"prefix": True}]}, "messages[0].prefix", "unsupported_parameter"),
        ({"tools": [{"type": "custom"}]}, "tools[0].type", "unsupported_parameter"),
        ({"messages": [{"role": "user"}]}, "messages[0].content", "invalid_value"),
        ({"temperature": "0"}, "temperature", "invalid_value"),
        ({"max_tokens": True}, "max_tokens", "invalid_value"),
        ({"max_tokens": 0}, "max_tokens", "invalid_value"),
        ({"stop": ["a"] * 65}, "stop", "invalid_value"),
        ({"tool_choice": "weather"}, "tool_choice", "invalid_value"),
        ({"response_format": {}}, "response_format.type", "invalid_value"),
        ({"user": 1}, "user", "invalid_value"),
        ({"messages": [{"role": "user", "content": "z" * 600}]}, "messages", "context_length_exceeded"),
        ({"logit_bias": {"99999": 1}}, None, None),
    ],
)
def test_what_is_not_honoured_is_refused(scheduler, fields, param, code):
    with pytest.raises(errors.ApiError) as refusal:
        answer(scheduler, **fields)
    error = refusal.value.in_openai_form()["error"]
    assert (refusal.value.status, error["param"], error["code"]) == (400, param, code)


def test_a_limit_of_minus_one_is_none_and_a_result_may_be_null(scheduler):
    assert whole(scheduler, max_tokens=-1).usage.completion_tokens == len(SCRIPT)
    assert whole(scheduler, max_tokens=-1, max_completion_tokens=2).usage.completion_tokens == 2
    assert task_of(messages=[{"role": "tool", "content": None}]).arguments["messages"][0]["content"] == ""


@pytest.mark.parametrize("complete", [whole, streamed])
def test_a_continued_message_comes_back_with_only_its_new_text(scheduler, complete):
    messages = [QUESTION, {"role": "assistant", "content": "So", "reasoning_content": "Old."}]
    biases = {str(scheduler.tokenize("z")[0]): 100}
    completion = complete(scheduler, messages=messages, continue_final_message=True, logit_bias=biases, max_tokens=2)
    message = completion.choices[0].message
    assert message.content == "zz" and not hasattr(message, "reasoning_content")


def test_warnings_do_not_travel_with_every_piece(scheduler):
    tools = [*TOOLS, {"function": {"name": "set", "parameters": {"properties": {"a": {"uniqueItems": True}}}}}]
    first, *between, last = answer(scheduler, tools=tools, stream=True)
    assert first.warnings == last.warnings != [] and between and not any(update.warnings for update in between)


@pytest.mark.parametrize("fields", [{"stop": ["a"] * 65}, {"stop": "a" * 1025}, {"prompt": ["a", 1]}])
def test_the_native_route_has_limits(fields):
    with pytest.raises(errors.ApiError) as refusal:
        native.read_native_task({"prompt": "a"} | fields, "")
    assert (refusal.value.status, [refusal.value.param]) == (400, list(fields))


def test_a_prompt_is_measured_without_listing_its_tokens(scheduler, monkeypatch):
    monkeypatch.delattr(lb.Request, "prompt")
    with pytest.raises(errors.ApiError, match="the prompt has 600"):
        updates.prepare(scheduler, native.read_native_task({"prompt": [1] * 600}, ""))


def test_reasoning_that_cannot_be_turned_off_is_refused(folder):
    scheduler = lb.Model(folder, chat_template=template(ending=ASKS + "<think>"), threads=1).scheduler()
    with pytest.raises(errors.ApiError, match="cannot be turned off"):
        answer(scheduler, reasoning_effort="none")


def test_a_conversation_keeps_its_route_and_a_client_its_scope():
    later = [QUESTION, {"role": "assistant", "content": "Yes?"}, {"role": "user", "content": "More"}]
    assert task_of().routing_key() == task_of(messages=later).routing_key() != task_of(messages=later[2:]).routing_key()
    tasks = [
        task_of(),
        task_of("key"),
        *(task_of(**{name: "a"}) for name in ("user", "cache_salt", "prompt_cache_key")),
    ]
    tasks += [task_of(cache_prompt=False), task_of(cache_prompt=False)]
    # A client cannot name another's scope.
    tasks.append(native.read_native_task({"prompt": "a", "cache_scope": tasks[1].arguments["cache_scope"]}, ""))
    assert len({task.arguments["cache_scope"] for task in tasks}) == len(tasks)


def test_a_reply_is_resumed_inside_a_call(scheduler, monkeypatch):
    monkeypatch.setattr(updates, "RETRY_SECONDS", 0)
    task = task_of(tools=TOOLS, stream=True)

    def losing_after(counts, tasks):
        async def ask():
            left = counts.pop(0)
            async with aclosing(updates.compute(scheduler, tasks.pop(0), "one")) as source:
                async for update in source:
                    if (left := left - 1) < 0:
                        raise ConnectionError
                    yield update

        return [update.item for update in collect(ask)][:-1]

    assert losing_after([4, 1, 99], [task] * 3) == losing_after([99], [task])
    with pytest.raises(errors.ApiError, match="disagree"):
        losing_after([4, 99], [task, task_of(stream=True)])
    with pytest.raises(errors.ApiError, match="5 replicas in turn"):
        losing_after([0] * 5, [task] * 5)


def test_keys(tmp_path, monkeypatch):
    (tmp_path / "keys").write_text("# a comment\n\nthird\n")
    known = keys.read_keys("first, second", tmp_path / "keys")
    assert len({known.admit(f"Bearer {key}") for key in ("first", "second", "third")}) == 3
    for header in (None, "", "Bearer", "Bearer firs", "Basic first", "first", "Bearer é", "Bearer # a comment"):
        with pytest.raises(errors.ApiError, match="valid key"):
            known.admit(header)
    monkeypatch.setenv("LOWBIT_API_KEY", "")
    with pytest.raises(lb.InputError, match="LOWBIT_API_KEY has an empty key"):
        keys.read_keys(None, None)
    monkeypatch.delenv("LOWBIT_API_KEY")
    assert keys.read_keys(None, None).admit(None) == ""


@pytest.mark.parametrize(
    ("pieces", "words"),
    [([b"[]"], "JSON object"), ([b'{"a":' * 200, b"1", b"}" * 200], "128 levels"), ([b" " * 2**20] * 17, "16 MiB")],
)
def test_a_body_has_limits(pieces, words):
    async def source():
        for piece in pieces:
            yield piece

    with pytest.raises(errors.ApiError, match=words):
        asyncio.run(body.read_body(source()))
