"""Tool calls, reasoning and infill through the official client, on models that follow a script."""

import json

import jsonschema
import openai
import pytest
from support import tiny_models as tiny
from support.scripted_model import ASKS, CITY, THINKING, TOOLS, TURNS, TWO_CALLS, template
from support.servers import Server, user
from support.tiny_cases import CASES

STRICT_TOOLS = [tool | {"function": tool["function"] | {"strict": True}} for tool in TOOLS]
SWITCH = "{% if enable_thinking is false %}<s>assistant<think></think>{% else %}" + ASKS + "{% endif %}"
LLAMA_HINT = 'Use {"name": name, "parameters": dictionary}.'


def parts_of(choice):
    calls = [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []]
    return (
        getattr(choice.message, "reasoning_content", None),
        choice.message.content or None,
        calls,
        choice.finish_reason,
    )


def answer(server, **options):
    """The reasoning, content, calls and finish reason, which must be the same streamed and whole."""
    whole = parts_of(server.chat("Hi", **options).choices[0])
    with server.client.chat.completions.stream(model="any", messages=user("Hi"), **options) as stream:
        assert parts_of(stream.until_done().current_completion_snapshot.choices[0]) == whole
    return whole


def test_reasoning_is_kept_apart(scripted):
    server = scripted([*THINKING, "Four", " <think> stays."])
    assert answer(server) == ("Hmm so.", "Four <think> stays.", [], "stop")
    assert answer(server, max_tokens=2) == ("Hmm", None, [], "length")


def test_a_prompt_that_begins_the_thinking(scripted):
    server = scripted(["Hmm.", "</think>", "Four"], template(ending="<s>assistant<think>"), cue="<think>")
    assert answer(server) == ("Hmm.", "Four", [], "stop")
    with pytest.raises(openai.BadRequestError, match="cannot be turned off"):
        server.chat("Hi", reasoning_effort="none")


def test_every_spelling_of_the_thinking_switch(scripted):
    server = scripted([*THINKING, "Four"], template(ending=SWITCH))
    assert answer(server, reasoning_effort="high")[0] == "Hmm so."
    switches = [{"chat_template_kwargs": {"enable_thinking": False}}, {"enable_thinking": False}, {"think": False}]
    switches += [{"thinking": {"type": "disabled"}}, {"reasoning": {"enabled": False}}, {"reasoning_effort": "none"}]
    for switch in switches:
        assert answer(server, extra_body=switch)[0] is None, switch


def test_thinking_controls_that_cannot_be_honoured(scripted):
    server = scripted([*THINKING, "Four"], template(ending=SWITCH))
    for fields, param in [
        ({"thinking": {"type": "enabled", "budget_tokens": 2}}, "thinking.budget_tokens"),
        ({"reasoning_budget_tokens": 0}, "reasoning_budget_tokens"),
        ({"reasoning": {"exclude": True}}, "reasoning.exclude"),
        ({"think": True, "enable_thinking": False}, "think"),
        ({"think": True, "reasoning_effort": "none"}, "reasoning_effort"),
    ]:
        with pytest.raises(openai.BadRequestError) as refusal:
            server.chat("Hi", extra_body=fields)
        assert refusal.value.param == param
    assert answer(server, extra_body={"reasoning_budget_tokens": -1, "think": "high"})[0] == "Hmm so."
    assert answer(server, extra_body={"reasoning_budget_tokens": 2, "think": False})[0] is None


def test_thinking_comes_before_a_schema(scripted):
    server = scripted([*THINKING, '{"city":', ' "Lima"', "}", " and more"], template(ending=SWITCH))
    wanted = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    message = server.chat("Hi", response_format=wanted).choices[0].message
    assert (message.reasoning_content, message.content) == ("Hmm so.", '{"city": "Lima"}')


@pytest.mark.parametrize("tools", [TOOLS, STRICT_TOOLS], ids=["free", "strict"])
def test_calls_in_tags(scripted, tools):
    server = scripted(THINKING + TWO_CALLS)
    calls = [("weather", {"city": "Oslo"}), ("time", {})]
    assert answer(server, tools=tools) == ("Hmm so.", "Wait.", calls, "tool_calls")
    assert answer(server, tools=tools, parallel_tool_calls=False)[2:] == (calls[:1], "tool_calls")
    assert answer(server, tools=tools, tool_choice="none")[1:] == ("".join(TWO_CALLS), [], "stop")
    assert answer(server, tools=TOOLS, max_tokens=6)[1:] == ("".join(TWO_CALLS[:2]), [], "length")


@pytest.mark.parametrize("tools", [TOOLS, STRICT_TOOLS], ids=["free", "strict"])
@pytest.mark.parametrize(
    "hint, pieces",
    [
        ("[TOOL_CALLS]", ["[TOOL_CALLS]", '[{"name": "weather", "arguments"', ': {"city": "Lima"}}]']),
        (LLAMA_HINT, ['{"name": "weather", "parameters"', ': {"city": "Lima"}}']),
        (LLAMA_HINT, ["<|python_tag|>", '{"name": "weather", "parameters": {"city": "Lima"}}']),
    ],
    ids=["mistral", "llama", "llama-tagged"],
)
def test_other_ways_of_calling(scripted, hint, pieces, tools):
    server = scripted(pieces, template(hint), special=["[TOOL_CALLS]", "<|python_tag|>"])
    assert answer(server, tools=tools) == (None, None, [("weather", {"city": "Lima"})], "tool_calls")


def test_prose_is_free_where_calls_have_no_opener(scripted):
    server = scripted(["The key ", '"name" is {set}.'], template(LLAMA_HINT))
    assert answer(server, tools=STRICT_TOOLS) == (None, 'The key "name" is {set}.', [], "stop")


def test_a_call_before_a_stop_string_is_still_one(scripted):
    assert answer(scripted([*TWO_CALLS, "Result:"]), tools=TOOLS, stop="Result")[3] == "tool_calls"


def test_special_tokens_can_be_hidden(scripted):
    server = scripted(["a ", "<mark>", " b"], special=["<mark>"])
    assert [answer(server, extra_body={"skip_special_tokens": skip})[1] for skip in (False, True)] == [
        "a <mark> b",
        "a  b",
    ]


@pytest.mark.parametrize(
    "source",
    [template("Call them."), template().replace(" calls ", "<tool_call>"), TURNS + ASKS],
    ids=["unknown", "other", "none"],
)
def test_a_model_without_a_known_way_to_call_is_told_one(scripted, source):
    server = scripted(['<tool_call>[{"name": "weather", ', '"arguments": {"city": "Lima"}}]</tool_call>'], source)
    assert answer(server, tools=TOOLS) == (None, None, [("weather", {"city": "Lima"})], "tool_calls")
    message = server.chat("Hi", tools=TOOLS).choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Snow"}
    prompt = server.prompt([*user("Hi"), message.model_dump(), result], tools=TOOLS)
    assert prompt.count(json.dumps(TOOLS)) == 1 and '<tool_call>[{"name": "tool_name"' in prompt
    assert (
        '[{"name": "weather", "arguments": {"city": "Lima"}}]</tool_call></s><s>user: The tool returned:\nSnow'
        in prompt
    )


def test_arguments_stream_and_a_cut_call_is_no_call(scripted):
    server = scripted(TWO_CALLS)
    chunks = list(server.chat("Hi", tools=TOOLS, stream=True))
    calls = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
    assert [call.function.arguments for call in calls if call.index == 0] == ["", '{"city":', ' "Oslo"}']
    assert chunks[-1].timings["predicted_n"] == len(TWO_CALLS)
    assert parts_of(server.chat("Hi", tools=TOOLS, max_tokens=3).choices[0])[1:] == (
        "".join(TWO_CALLS[:3]),
        [],
        "length",
    )
    assert list(server.chat("Hi", tools=TOOLS, stop="Oslo", stream=True))[-1].choices[0].finish_reason == "length"


def test_a_call_is_held_to_its_schema_without_strict(scripted):
    server = scripted(
        ['<tool_call>{"name": "weather", "arguments": {"city": "', 'Rome", "admin": true}}', "}</tool_call>"]
    )
    bias = {str(server.post("/tokenize", {"content": "}"})["tokens"][0]): 1}
    [(name, arguments)] = answer(server, tools=TOOLS, logit_bias=bias, parallel_tool_calls=False)[2]
    assert name == "weather"
    jsonschema.validate(arguments, CITY | {"additionalProperties": False})


@pytest.mark.parametrize("parameters", [{"properties": {"city": {"$ref": "other.json"}}}, {"type": "dict"}])
def test_a_schema_that_cannot_be_enforced_is_a_warning_unless_strict(scripted, parameters):
    server = scripted(TWO_CALLS[:4])
    function = {"name": "weather", "parameters": parameters}
    response = server.chat("Hi", tools=[{"type": "function", "function": function}])
    assert parts_of(response.choices[0])[2] == [("weather", {"city": "Oslo"})]
    assert ["tools[0].function.parameters" in warning for warning in response.warnings] == [True]
    with pytest.raises(openai.BadRequestError) as refusal:
        server.chat("Hi", tools=[{"type": "function", "function": function | {"strict": True}}])
    assert refusal.value.param == "tools[0].function.parameters"


def test_only_allowed_tools_are_called_though_all_are_shown(scripted):
    server = scripted(['<tool_call>{"name": "', 'weather", "arguments": {"city": "Oslo"}}</tool_call>'])
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [TOOLS[1]]}}
    assert answer(server, tools=TOOLS, tool_choice=choice, parallel_tool_calls=False)[2] == [("time", {})]
    assert "weather" in server.prompt(user("Hi"), tools=TOOLS, tool_choice=choice)


def test_a_reply_that_is_only_an_untagged_call(scripted):
    call = '{"name": "weather", "arguments": {"city": "Lima"}}'
    assert answer(scripted(["```json\n", call, "\n```"]), tools=TOOLS)[1:] == (
        None,
        [("weather", {"city": "Lima"})],
        "tool_calls",
    )
    assert answer(scripted([call, " is an example."]), tools=TOOLS)[1:] == (call + " is an example.", [], "stop")


def test_the_end_of_harmonys_reasoning_does_not_end_the_reply(scripted):
    pieces = [
        "<|channel|>analysis<|message|>",
        "Hmm",
        "<|end|>",
        "<|start|>assistant<|channel|>final<|message|>",
        "Four",
    ]
    server = scripted(pieces, "{# <|channel|> #}" + template(), special=["<|end|>"])
    assert answer(server) == ("Hmm", "Four", [], "stop")


def test_a_last_message_is_continued_on_request(scripted):
    server = scripted(['"Lima"', "}", " more"], cue=":")
    begun = [*user("Hi"), {"role": "assistant", "content": '{"city":'}]
    assert server.prompt(begun).endswith(ASKS)
    assert server.prompt(begun, continue_final_message=True).endswith('assistant: {"city":')
    wanted = {"type": "json_schema", "json_schema": {"name": "city", "schema": CITY}}
    options = {"response_format": wanted, "max_tokens": -1, "extra_body": {"continue_final_message": True}}
    assert server.chat(begun, **options).choices[0].message.content == '"Lima"}'
    with pytest.raises(openai.BadRequestError, match="not the start of a value"):
        server.chat([*user("Hi"), {"role": "assistant", "content": "Well:"}], **options)


def test_results_go_back_to_the_model(scripted):
    server = scripted(TWO_CALLS)
    message = server.chat("Hi", tools=TOOLS, seed=1).choices[0].message
    ids = [call.id for call in message.tool_calls]
    assert len(set(ids)) == 2
    assert ids == [call.id for call in server.chat("Hi", tools=TOOLS, seed=1).choices[0].message.tool_calls]
    messages = [*user("Hi"), message.model_dump(), {"role": "tool", "tool_call_id": ids[0], "content": "Snow"}]
    assert server.chat(messages, tools=TOOLS).choices[0].message.tool_calls
    prompt = server.prompt(messages, tools=TOOLS)
    assert 'calls weather with {"city": "Oslo"} calls time with {}</s><s>tool: Snow' in prompt


@pytest.mark.parametrize("hint", ["<tool_call>", "[TOOL_CALLS]", LLAMA_HINT], ids=["tags", "mistral", "llama"])
def test_a_demanded_call_is_made_even_by_random_weights(lowbit, tmp_path, hint):
    model = tiny.write_folder(tmp_path, CASES["llama"])
    (model / "chat_template.jinja").write_text(template(hint))
    schemas = {"weather": CITY, "time": {"maxProperties": 0}}
    with Server(lowbit, model, "-t", 1) as server:
        named = {"type": "function", "function": {"name": "weather"}}
        for choice, names in (("required", {"weather", "time"}), (named, {"weather"})):
            response = server.chat(
                "Hi", tools=TOOLS, tool_choice=choice, parallel_tool_calls=False, n=24, seed=0, temperature=2
            )
            made = set()
            for _, text, [(name, arguments)], finish in map(parts_of, response.choices):
                assert (text, finish) == (None, "tool_calls")
                jsonschema.validate(arguments, schemas[name])
                made.add(name)
            assert made == names


def test_a_suffix_asks_for_the_middle(scripted):
    markers = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|file_sep|>"]
    server = scripted(["x, ", "y=1", "<|file_sep|>", "next file"], cue="<|fim_middle|>", special=markers)
    response = server.complete("def f(", suffix="): <|file_sep|>")
    assert (response.choices[0].text, response.choices[0].finish_reason) == ("x, y=1", "stop")
    assert response.usage.prompt_tokens == len("def f(): <|file_sep|>") + 3
