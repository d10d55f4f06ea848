"""OpenAI's Responses, Anthropic's Messages and Ollama's API, through their official clients, on scripted models."""

import json

import anthropic
import ollama
import openai
import pytest
from support.scripted_model import CITY, THINKING, TOOLS, TWO_CALLS
from support.servers import user

FLAT_TOOLS = [{"type": "function", **tool["function"]} for tool in TOOLS]
ANTHROPIC_TOOLS = [{"name": "weather", "input_schema": CITY}, {"name": "time", "input_schema": {"type": "object"}}]
CALLS = [("weather", {"city": "Oslo"}), ("time", {})]
JSON_PIECES = ['{"city":', ' "Lima"', "}", " and more"]


def items_of(response):
    return [
        (item.name, json.loads(item.arguments)) if item.type == "function_call" else (item.type, item.content[0].text)
        for item in response.output
    ]


def test_responses_are_the_same_whole_and_streamed(scripted):
    client = scripted(THINKING + TWO_CALLS).client
    options = {"model": "any", "input": "Hi", "tools": FLAT_TOOLS}
    whole = client.responses.create(**options)
    assert items_of(whole) == [("reasoning", "Hmm so."), ("message", "Wait."), *CALLS]
    assert (whole.status, whole.usage.output_tokens) == ("completed", len(THINKING + TWO_CALLS))
    openai.types.responses.Response.model_validate(whole.to_dict() | {"tools": []})
    with client.responses.stream(**options) as stream:
        events = list(stream)
        assert items_of(stream.get_final_response()) == items_of(whole)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    deltas = [event.delta for event in events if event.type == "response.function_call_arguments.delta"]
    assert deltas == ['{"city":', ' "Oslo"}', "{}"]
    cut = client.responses.create(**options, max_output_tokens=7)
    assert (cut.status, cut.incomplete_details.reason, cut.output[-1].type) == (
        "incomplete",
        "max_output_tokens",
        "message",
    )


def test_a_previous_response_stands_for_its_conversation(scripted):
    server = scripted(TWO_CALLS)
    create = server.client.responses.create
    first = create(model="any", input="Hi", instructions="Forgotten next time.", tools=FLAT_TOOLS)
    results = [{"type": "function_call_output", "call_id": call.call_id, "output": "Snow"} for call in first.output[1:]]
    references = [{"type": "item_reference", "id": item.id} for item in first.output]
    sizes = [
        create(model="any", tools=FLAT_TOOLS, **options).usage.input_tokens
        for options in (
            {"input": results, "previous_response_id": first.id},
            {"input": [*user("Hi"), *first.output, *results]},
            {"input": [*user("Hi"), *references, *results]},
        )
    ]
    assert len(set(sizes)) == 1 and sizes[0] > first.usage.input_tokens


def test_a_stored_response_belongs_to_its_key(scripted):
    server = scripted(["Hello"], flags=["--api-key", "one,two"])
    mine, theirs = (server.client.with_options(api_key=key).responses for key in ("one", "two"))
    stored, unstored = (mine.create(model="any", input="Hi", store=store) for store in (True, False))
    assert mine.retrieve(stored.id).output_text == "Hello"
    assert json.loads(server.request("GET", f"/v1/responses/{stored.id}").data)["error"]["code"] == "invalid_api_key"
    for client, response in (theirs, stored), (mine, unstored):
        with pytest.raises(openai.BadRequestError) as refusal:
            client.create(model="any", input="More", previous_response_id=response.id)
        assert refusal.value.code == "previous_response_not_found"
        for action in client.retrieve, client.delete:
            with pytest.raises(openai.NotFoundError):
                action(response.id)
    mine.delete(stored.id)
    with pytest.raises(openai.NotFoundError):
        mine.retrieve(stored.id)


def test_stored_responses_count_against_memory_and_the_oldest_go(scripted, monkeypatch):
    monkeypatch.setenv("LOWBIT_MEMORY_MB", "100")
    server = scripted(["Hello"])
    padding = {"padding": "x" * 400_000}
    ids = [server.client.responses.create(model="any", input="Hi", metadata=padding).id for _ in range(16)]
    assert 2e6 < server.metric("request_memory_bytes") < 6e6
    assert [server.request("GET", f"/v1/responses/{id}").status for id in (ids[0], ids[-1])] == [404, 200]


def blocks_of(message):
    return [
        (block.name, block.input) if block.type == "tool_use" else (block.type, getattr(block, block.type))
        for block in message.content
    ]


def anthropic_client(server):
    return anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0)


def test_anthropic_messages_are_the_same_whole_and_streamed(scripted):
    client = anthropic_client(scripted(THINKING + TWO_CALLS))
    options = {"model": "any", "messages": user("Hi"), "tools": ANTHROPIC_TOOLS, "system": "Be brief."}
    whole = client.messages.create(**options, max_tokens=99)
    assert (blocks_of(whole), whole.stop_reason) == ([("thinking", "Hmm so."), ("text", "Wait."), *CALLS], "tool_use")
    with client.messages.stream(**options, max_tokens=99) as stream:
        assert [event.partial_json for event in stream if event.type == "input_json"] == ['{"city":', ' "Oslo"}', "{}"]
        streamed = stream.get_final_message()
    assert (blocks_of(streamed), streamed.stop_reason) == (blocks_of(whole), "tool_use")
    counted = client.messages.count_tokens(**options).input_tokens
    assert counted == whole.usage.input_tokens == streamed.usage.input_tokens + streamed.usage.cache_read_input_tokens

    assert client.messages.create(**options, max_tokens=2).stop_reason == "max_tokens"
    stopped = client.messages.create(**options, max_tokens=99, stop_sequences=["never", "ait"])
    assert (stopped.stop_reason, stopped.stop_sequence) == ("stop_sequence", "ait")


def test_anthropic_history_gives_the_prompt_of_openais(scripted):
    server = scripted(TWO_CALLS[:4])
    client = anthropic_client(server)
    reply = client.messages.create(model="any", messages=user("Hi"), tools=ANTHROPIC_TOOLS, max_tokens=99)
    result = {"type": "tool_result", "tool_use_id": reply.content[1].id, "content": [{"type": "text", "text": "Snow"}]}
    begun = {"role": "assistant", "content": "It is"}
    blocks = [
        *user("Hi"),
        {"role": "assistant", "content": reply.content},
        *user([result, {"type": "text", "text": "So?"}]),
        begun,
    ]
    call = {"id": "1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    messages = [*user("Hi"), {"role": "assistant", "content": "Wait.", "tool_calls": [call]}]
    messages += [{"role": "tool", "content": "Snow"}, *user("So?"), begun]
    expected = server.post("/tokenize", {"messages": messages, "continue_final_message": True})["count"]
    assert client.messages.count_tokens(model="any", messages=blocks).input_tokens == expected


def test_what_claude_code_relies_on(scripted):
    client = anthropic_client(scripted(["Hello"], cue="\n"))
    options = {"model": "any", "max_tokens": 9}
    begun = [*user("Hi"), {"role": "assistant", "content": "\n"}]
    for stamp in "a5145", "77b02":
        system = [{"type": "text", "text": text} for text in (f"x-anthropic-billing-header: cch={stamp};", "Be brief.")]
        reply = client.messages.create(system=system, messages=begun, **options)
    assert (reply.content[0].type, reply.usage.input_tokens) == ("text", 1)
    for messages in user("word " * 2000), user("") * 3000:
        with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
            client.messages.create(messages=messages, **options)


def test_anthropics_tool_runner_is_told_to_send_whole_conversations(scripted):
    def weather(city: str) -> str:
        """Tells it."""
        return "Snow"

    runner = anthropic_client(scripted(TWO_CALLS[:4])).beta.messages.tool_runner(
        model="any", messages=user("Hi"), tools=[anthropic.beta_tool(weather)], max_tokens=99, max_iterations=2
    )
    first, second = (reply.usage for reply in runner)
    assert second.cache_read_input_tokens > first.input_tokens - 9 and second.input_tokens > len("Snow")


def test_ollama_chat_and_generate(scripted):
    server = scripted(THINKING + TWO_CALLS)
    client = ollama.Client(server.url)
    whole = client.chat("any", user("Hi"), tools=TOOLS)
    chunks = list(client.chat("any", user("Hi"), tools=TOOLS, stream=True))
    for messages in [whole.message], [chunk.message for chunk in chunks]:
        assert ["".join(getattr(part, key) or "" for part in messages) for key in ("thinking", "content")] == [
            "Hmm so.",
            "Wait.",
        ]
        assert [
            (call.function.name, call.function.arguments) for part in messages for call in part.tool_calls or []
        ] == CALLS
    assert [chunk.done for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    assert (whole.done_reason, whole.eval_count) == ("stop", len(THINKING + TWO_CALLS))

    cut = client.generate("any", "Hi", options={"num_predict": 5, "num_ctx": 2048})
    assert (cut.thinking, cut.response, cut.done_reason) == ("Hmm so.", TWO_CALLS[0], "length")
    assert client.generate("any", "<go>", raw=True, options={"stop": ["Wait"]}).response == "".join(THINKING)


def test_ollama_describes_its_models(scripted):
    server = scripted(["Hello"])
    client = ollama.Client(server.url)
    [listed], [running] = client.list().models, client.ps().models
    assert (listed.model, listed.details.family, running.model) == ("model0", "llama", "model0")
    shown = client.show("model0")
    assert (shown.capabilities, shown.modelinfo["llama.context_length"]) == (["completion", "tools"], 4096)
    assert client.pull("model0:latest").status == "success"
    assert json.loads(server.request("GET", "/api/version").data)["version"].count(".") == 2


def test_each_protocol_takes_a_schema(scripted):
    server = scripted(JSON_PIECES)
    named = {"type": "json_schema", "schema": CITY}
    texts = [
        server.client.responses.create(model="any", input="Hi", text={"format": named | {"name": "city"}}).output_text,
        anthropic_client(server)
        .messages.create(model="any", messages=user("Hi"), max_tokens=9, output_config={"format": named})
        .content[0]
        .text,
        *(ollama.Client(server.url).generate("any", "Hi", format=wanted).response for wanted in (CITY, "json")),
    ]
    assert texts == ['{"city": "Lima"}'] * 4


def test_each_protocol_has_its_own_form_of_error(scripted):
    server = scripted(["Hello"])
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ""}}
    with pytest.raises(anthropic.BadRequestError) as refusal:
        anthropic_client(server).messages.create(model="any", messages=user([picture]), max_tokens=9)
    assert (refusal.value.body["type"], refusal.value.body["error"]["type"]) == ("error", "invalid_request_error")
    with pytest.raises(ollama.ResponseError, match="^'options.mirostat' would change"):
        ollama.Client(server.url).generate("any", "Hi", options={"mirostat": 2})
    with pytest.raises(openai.BadRequestError) as refusal:
        server.client.responses.create(model="any", input="Hi", tools=[{"type": "web_search"}])
    assert refusal.value.param == "tools[0].type"
    assert isinstance(json.loads(server.request("POST", "/api/nothing", {}).data)["error"], str)


ODD_VALUES = [-7, 1e30, "x", "", True, [], [[]], [{}], {"type": {}}, [None], [{"role": "assistant", "content": []}]]


@pytest.mark.parametrize(
    "path, fields",
    [
        ("/v1/responses", "input instructions previous_response_id tools tool_choice text reasoning store metadata"),
        ("/v1/messages", "messages system tools tool_choice thinking output_config stop_sequences metadata"),
        ("/api/chat", "messages tools format options think keep_alive model"),
        ("/api/generate", "prompt system suffix raw format"),
    ],
)
def test_a_field_of_the_wrong_type_is_never_the_servers_fault(scripted, path, fields):
    server = scripted(JSON_PIECES, flags=["-n", 3])
    sound = (
        {"input": "Hi"} if "responses" in path else {"prompt": "Hi"} if "generate" in path else {"messages": user("Hi")}
    )
    for field in fields.split():
        for value in ODD_VALUES:
            response = server.request("POST", path, sound | {field: value})
            assert response.status in (200, 400), (field, value, response.data)
