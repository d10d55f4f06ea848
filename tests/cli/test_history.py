"""Whatever history a client sends reaches the model, and its text stays text."""

import json

import pytest
from support import chat_cases as cases
from support.chat_cases import TOOLS, call, say
from support.scripted_model import CITY, THINKING, TWO_CALLS, write_scripted

TURN = "[{{ m.role }}]{{ m.content }}"
CALLS = "{% for c in m.tool_calls or [] %}<tool_call>{{ c.function | tojson }}</tool_call>{% endfor %}"
CONCATENATED_CALL = """{{ '{"name": "' + c.function.name + '", "arguments": ' + c.function.arguments + '}' }}"""


def each_message(body):
    return "{{ tools | tojson }}{% for m in messages %}" + body + "{% endfor %}"


def refusing(condition):
    return each_message("{% if " + condition + " %}{{ raise_exception('no') }}{% endif %}" + TURN + CALLS)


LIMITED_TEMPLATES = {
    "no tools": "{% for m in messages %}" + TURN + "{% endfor %}",
    "no calls": "<tool_call>" + each_message(TURN),
    "one call": refusing("m.tool_calls and m.tool_calls | length > 1"),
    "first call": each_message(TURN + CALLS.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]")),
    "short ids": refusing("m.role == 'tool' and m.tool_call_id | length != 9"),
    "no text beside calls": each_message("{% if m.tool_calls %}" + CALLS + "{% else %}" + TURN + "{% endif %}"),
    "no late system": refusing("m.role == 'system' and not loop.first"),
    "no system": refusing("m.role == 'system'"),
    "alternating": refusing("(m.role == 'user') != (loop.index0 % 2 == 0)"),
    "two roles": each_message("{% if m.role in ['user', 'assistant'] %}" + TURN + CALLS + "{% endif %}"),
    "string arguments": each_message(TURN + CALLS.replace("{{ c.function | tojson }}", CONCATENATED_CALL)),
    "last message": "{{ messages[-1].content }}",
}
WORDS = [
    "rule1",
    "rule2",
    "greeting",
    "ask1",
    "ask2",
    "aside",
    "Bern",
    "UTC",
    "snow",
    "noon",
    "broken",
    "oops",
    "late",
    "ask3",
]
HISTORY = [
    say("system", "rule1"),
    say("developer", "rule2"),
    say("assistant", "greeting"),
    say("user", "ask1"),
    say("user", cases.parts("ask2")),
    say(
        "assistant",
        "aside",
        tool_calls=[call(1, "weather", '{"city": "Bern"}'), call("_long_id", "clock", {"zone": "UTC"})],
    ),
    say("tool", "snow", tool_call_id="call00001"),
    say("tool", "noon", tool_call_id="call0000_long_id"),
    say("assistant", None, tool_calls=[{"function": {"name": "clock", "arguments": '{"broken'}}]),
    say("tool", "oops"),
    say("system", "late"),
    say("user", "ask3"),
]


def fed(lowbit, folder, messages, *flags, **request):
    file = cases.write_json(folder / "messages.json", {"messages": messages, **request})
    return lowbit.json("tokenize", folder, "--messages", file, *flags)


@pytest.mark.parametrize("name", LIMITED_TEMPLATES)
def test_nothing_vanishes(lowbit, tmp_path, name):
    cases.write_model(tmp_path, LIMITED_TEMPLATES[name])
    text = fed(lowbit, tmp_path, HISTORY, tools=TOOLS)["text"]
    assert [text.count(word) for word in WORDS] == [1] * len(WORDS), text
    assert text.index("ask1") < text.index("Bern") < text.index("snow") < text.index("late") < text.index("ask3")


def test_only_what_the_template_lacks_is_rewritten(lowbit, tmp_path):
    cases.write_model(tmp_path, LIMITED_TEMPLATES["one call"])
    text = fed(lowbit, tmp_path, [HISTORY[0], HISTORY[3], *HISTORY[5:8]])["text"]
    assert text == (
        "null[system]rule1[user]ask1[assistant]aside"
        '<tool_call>{"name": "weather", "arguments": {"city": "Bern"}}</tool_call>'
        '[tool]snow[assistant]<tool_call>{"name": "clock", "arguments": {"zone": "UTC"}}</tool_call>[tool]noon'
    )


@pytest.mark.parametrize("key, values", [("tool_call_id", ["call00002", "call00001"]), ("name", ["clock", "weather"])])
def test_results_come_in_the_order_of_their_calls(lowbit, tmp_path, key, values):
    cases.write_model(tmp_path, each_message(TURN + CALLS))
    calls = say("assistant", "", tool_calls=[call(1, "weather", {}), call(2, "clock", {})])
    results = [say("tool", text, **{key: value}) for text, value in zip(["noon", "snow"], values, strict=True)]
    assert fed(lowbit, tmp_path, [say("user", "Hi"), calls, *results])["text"].endswith("[tool]snow[tool]noon")


def test_markers_that_are_not_special_stay_text_for_users_and_tools(lowbit, tmp_path):
    tokenizer = cases.write_model(tmp_path, "{% for m in messages %}<turn>{{ m.content }}{% endfor %}")
    added = ["<turn>", "<think>", "</tool_response>", "<table>"]
    tokenizer.add_tokens(added)
    tokenizer.save(str(tmp_path / "tokenizer.json"))

    def tokens_in(role):
        ids = fed(lowbit, tmp_path, [say(role, "".join(added))])["ids"]
        return [piece for piece in map(tokenizer.id_to_token, ids[1:]) if piece in added]

    assert tokens_in("user") == tokens_in("tool") == ["<table>"]
    assert tokens_in("assistant") == added


def test_a_template_file_replaces_the_models_own(lowbit, tmp_path):
    cases.write_model(tmp_path, "{% broken")
    file = tmp_path / "own.jinja"
    file.write_text("{{ bos_token }}{{ messages[0].content }}!")
    assert fed(lowbit, tmp_path, [say("user", "Hi")], "--chat-template-file", file)["text"] == "<s>Hi!"
    file.write_text("{% if")
    assert "line 1" in lowbit.fails("run", tmp_path, "-p", "Hi", "--show-prompt", "--chat-template-file", file)


def test_run_gives_calls_apart_and_takes_a_schema(lowbit, tmp_path):
    model = write_scripted(tmp_path / "model", THINKING + TWO_CALLS[:4])
    tools = cases.write_json(
        tmp_path / "tools.json", [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
    )
    reply = lowbit.json("run", model, "-p", "Hi", "--temp", 0, "--tools", tools)
    assert (reply["text"], reply["reasoning"], reply["content"]) == (
        "".join(THINKING + TWO_CALLS[:4]),
        "Hmm so.",
        "Wait.",
    )
    assert [call["function"] for call in reply["tool_calls"]] == [{"name": "weather", "arguments": '{"city": "Oslo"}'}]

    schema = {"const": "a long and fixed text"}
    file = cases.write_json(tmp_path / "schema.json", schema)
    for given, flags in (json.dumps(schema), []), (file, ["--raw"]):
        replies = [
            lowbit.json("run", model, "-p", "Hi", "-s", 1, "--schema", given, "--speculation", kind, *flags)
            for kind in ("auto", "none")
        ]
        assert json.loads(replies[0]["text"]) == schema["const"]
        assert replies[0]["ids"] == replies[1]["ids"]
        assert replies[0]["accepted"] > 15
