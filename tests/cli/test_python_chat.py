"""The package's tools, schemas and reasoning, mostly on models that follow a script."""

import dataclasses
import json
import pickle
from typing import Literal

import pydantic
import pytest
from support import python_package
from support import tiny_models as tiny
from support.scripted_model import write_scripted
from support.tiny_cases import CASES

lb = python_package.load()


class Trip(pydantic.BaseModel):
    city: Literal["Oslo", "Lima"]
    by_train: bool


CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Lima"]}}, "required": ["city"]}
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": CITY}},
    {"type": "function", "function": {"name": "time"}},
]
SCRIPT = ["<think>\nHmm", " so.\n</think>\n\n", "Wait.\n<tool", '_call>\n{"name": "weather", "arguments": {"city"']
SCRIPT += [': "Oslo"}}\n</tool_call>', '\n<tool_call>{"name": "time", "arguments": {}}', "</tool_call>"]
GREEDY = {"temperature": 0, "max_tokens": 200}


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    return lb.Model(write_scripted(tmp_path_factory.mktemp("caller"), SCRIPT), threads=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("random"), CASES["llama"])


@pytest.fixture(scope="module")
def model(folder):
    return lb.Model(folder, threads=1)


def names(reply):
    return [call.name for call in reply.tool_calls]


def test_a_reply_is_parsed_and_goes_back_into_the_history(caller):
    reply = caller.chat("Hi", tools=TOOLS, **GREEDY).result()
    assert (reply.text, reply.reasoning, reply.content) == ("".join(SCRIPT), "Hmm so.", "Wait.")
    assert [(call.name, call.parsed) for call in reply.tool_calls] == [("weather", {"city": "Oslo"}), ("time", {})]
    assert reply.parsed is None and json.loads(json.dumps(dataclasses.asdict(reply)))["content"] == "Wait."
    assert caller.chat("Hi", tools=TOOLS, seed=reply.seed, **GREEDY).result().tool_calls == reply.tool_calls

    results = [{"role": "tool", "tool_call_id": call.id, "content": "fine"} for call in reply.tool_calls]
    request = caller.chat_request([{"role": "user", "content": "Hi"}, reply.message, *results], tools=TOOLS)
    assert 'calls weather with {"city": "Oslo"} calls time with {}' in caller.detokenize(request.prompt)


def test_events_come_beside_the_text(caller):
    for responder in (caller, caller.scheduler()):
        stream = responder.chat("Hi", tools=TOOLS, **GREEDY)
        events, reply = list(stream.events()), stream.result()
        assert list(stream) == SCRIPT
        assert [event.text for event in events if event.kind == "reasoning"] == ["Hmm", " so."]
        assert "".join(event.text for event in events if event.kind == "content") == "Wait."
        for index, call in enumerate(reply.tool_calls):
            first, *pieces, last = (event for event in events if event.call_id == call.id)
            assert first == lb.Event("call_started", "", index, call.id, call.name) and last.kind == "call_ended"
            assert "".join(piece.text for piece in pieces) == call.arguments
        assert len(reply.tool_calls) == 2


def test_a_call_that_is_cut_is_content(caller):
    stream = caller.chat("Hi", tools=TOOLS, temperature=0, max_tokens=4)
    last, reply = list(stream.events())[-1], stream.result()
    assert (last.kind, last.call_name, reply.tool_calls) == ("call_cut", "weather", [])
    assert reply.content.endswith(last.text) and '{"city"' in last.text


def test_the_choice_of_tools(caller):
    def calls(**options):
        return names(caller.chat("Hi", tools=TOOLS, **GREEDY, **options).result())

    assert calls(tool_choice="none") == []
    assert calls(parallel_tool_calls=False) == ["weather"]
    assert calls(tool_choice="time") == calls(tool_choice=TOOLS[1]) == ["time"]
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS[:1]}}
    assert set(calls(tool_choice=allowed)) == {"weather"}


def test_a_pydantic_model_is_a_schema(model):
    reply = model.chat("Hi", schema=Trip, seed=1).result()
    assert isinstance(reply.parsed, Trip) and pickle.loads(pickle.dumps(reply)).parsed == reply.parsed
    assert model.generate("Hi", schema=CITY, seed=1).result().parsed["city"] in ("Oslo", "Lima")
    tools = [{"type": "function", "function": {"name": "book", "parameters": Trip}}]
    (call,) = model.chat("Hi", tools=tools, tool_choice="book", seed=1).result().tool_calls
    assert Trip.model_validate_json(call.arguments).city in ("Oslo", "Lima")
    with pytest.raises(lb.Error, match="max_tokens, before its value"):
        _ = model.chat("Hi", schema=Trip, max_tokens=3).result().parsed


def test_what_a_schema_leaves_unenforced_is_a_notice(model, caplog):
    schema = {"type": "array", "uniqueItems": True}
    (notice,) = model.chat_request("Hi", schema=schema).notices
    assert "uniqueItems" in notice and notice in caplog.text
    with pytest.raises(lb.InputError, match="uniqueItems"):
        model.chat("Hi", schema=schema, strict=True)


def test_a_last_message_is_continued_under_a_template_of_ones_own(folder):
    model = lb.Model(folder, chat_template="{% for m in messages %}[{{ m.content }}]{% endfor %}", threads=1)

    def continuing(text, **options):
        messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": text}]
        return model.chat_request(messages, continue_final_message=True, seed=1, **options)

    request = continuing('"Li', schema={"enum": ["Oslo", "Lima"]})
    reply = model.respond(request).result()
    assert model.detokenize(request.prompt) == '[a]["Li' and not request.starts_in_reasoning
    assert (reply.text, reply.parsed, reply.message["content"]) == ('ma"', "Lima", '"Lima"')
    request = continuing("<think>\nSo", max_tokens=2, logit_bias={model.tokenize("o")[0]: 100})
    assert request.starts_in_reasoning and model.respond(request).result().reasoning == "Sooo"
    with pytest.raises(lb.InputError, match="template"):
        lb.Model(folder, chat_template="{% if %}")


def test_biases_and_penalties(model):
    (z,) = model.tokenize("z")
    assert model.generate("a", logit_bias={z: 100}, max_tokens=3).result().text == "zzz"
    options = {"logit_bias": {str(z): 100}, "presence_penalty": 1000, "max_tokens": 1, "temperature": 0}
    assert model.generate("z", **options).result().text != "z"
    assert model.generate("z", penalize_prompt=False, **options).result().text == "z"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"logit_bias": {272: 1}}, lb.InputError, "token 272 has a logit bias"),
        ({"logit_bias": {1: 101}}, lb.InputError, "from -100 to 100"),
        ({"logit_bias": {"a": 1}}, TypeError, "logit_bias"),
        ({"logit_bias": [1]}, TypeError, "logit_bias"),
        ({"schema": "{}"}, TypeError, "Pydantic"),
        ({"schema": {"type": "nothing"}}, lb.InputError, "schema"),
        ({"tools": TOOLS, "tool_choice": "absent"}, lb.InputError, "absent"),
        ({"tools": TOOLS, "tool_choice": {"type": "custom"}}, lb.InputError, "tool_choice"),
        ({"tool_choice": "required"}, lb.InputError, "tool_choice"),
        ({"continue_final_message": True}, lb.InputError, "assistant"),
    ],
)
def test_bad_options_are_named(model, options, error, words):
    with pytest.raises(error, match=words):
        model.chat("Hi", **options)
