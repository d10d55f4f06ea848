"""Tool calls and histories under every published chat template in llama.cpp's source."""

import json
import os
import random
import re
from contextlib import suppress
from datetime import datetime

import jinja2.sandbox
from support import chat_cases as cases
from support.chat_cases import call, say
from support.scripted_model import write_scripted
from support.servers import Server, user

ARGUMENTS = {"city": "Oslo, 北京", "days": 2, "exact": True, "options": {"units": ["C", 1.5]}, "zip": "0150"}
TYPES = {"city": "string", "days": "integer", "exact": "boolean", "options": "object", "zip": "string"}
TOOLS = [
    cases.tool("weather", "Tells it.", **{name: {"type": kind, "description": name} for name, kind in TYPES.items()})
]
CALL = call(1, "weather", ARGUMENTS)
PIECES = 30
# These get the tools described, and the calls explained, in the system prompt.
UNKNOWN_SYNTAX = {
    "MiniMax-M3": "nested values are XML elements, in which an array of one item and an object look alike",
    "meetkai-functionary-medium-v3.2": "a call starts with its bare name, where text would start with 'all'",
    "muse-glimmer": "a call's name comes first in a header that text has too",
    "muse-spark": "a call's name comes first in a header that text has too",
    "thinkingmachines-Inkling": "a call's name comes before its marker",
    "thinkingmachines-Inkling-2-Small": "a call's name comes before its marker",
}


# These show tools but render no calls, so this is how their makers describe a call.
PYTHON_CALL = f"weather({', '.join(f'{name}={value!r}' for name, value in ARGUMENTS.items())})"
LFM_CALL = f"<|tool_call_start|>[{PYTHON_CALL}]<|tool_call_end|>"
DESCRIBED_CALLS = {
    "LFM2-8B-A1B": LFM_CALL,
    "LFM2.5-Instruct": LFM_CALL,
    "ibm-granite-granite-3.3-2B-Instruct": "<|tool_call|>" + json.dumps([CALL["function"]]),
}


def templates(source):
    """Without those that make speech or translate, and Firefunction's, which needs variables of its own to render."""
    files = sorted((source / "models/templates").glob("*.jinja"))
    return {file.stem: file.read_text() for file in files if not re.search("-tts$|translate|firefunction", file.stem)}


def render(template, messages):
    """With jinja2, and without its sandbox's ban on changing lists. None if the template fails."""

    def tojson(value, ensure_ascii=False, **options):
        return json.dumps(value, ensure_ascii=ensure_ascii, default=list, **options)

    environment = jinja2.sandbox.SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals["strftime_now"] = datetime.now().strftime
    parsed = environment.from_string(re.sub(r"\{%-? (end)?generation -?%\}", "", template))
    for tools in TOOLS, []:
        with suppress(jinja2.TemplateError, TypeError, RecursionError):
            return parsed.render(messages=messages, tools=tools, add_generation_prompt=False, **cases.TOKENS)
    return None


def written_call(template):
    """What differs between a turn with a call and one with text, in whole markers. None if no call is rendered."""
    said = render(template, [*user("Rain?"), say("assistant", "Yes", reasoning_content="")])
    called = render(template, [*user("Rain?"), say("assistant", "", tool_calls=[CALL], reasoning_content="")])
    called = called or render(
        template, [*user("Rain?"), say("assistant", "", tool_calls=[call(1, "weather", json.dumps(ARGUMENTS))])]
    )
    if not said or not called or "Oslo" not in called:
        return None
    first, second = (re.findall(r"<[^<>]*>|.", text[text.rindex("Rain?") :], re.DOTALL) for text in (said, called))
    start = len(os.path.commonprefix([first, second]))
    end = len(second) - len(os.path.commonprefix([first[::-1], second[::-1]]))
    # Some templates end a turn with a call otherwise than one with text, and a model stops there.
    return re.split(
        r"<\|(?:call|calls|eom_id|end_of_msg)\|>|<\|tool_response>|<｜end▁of|<\|START_OF_TURN",
        "".join(second[start:end]),
    )[0]


def random_pieces(text, rng):
    while True:
        cuts = [0, *sorted(rng.sample(range(1, len(text)), PIECES - 1)), len(text)]
        pieces = [text[begin:end] for begin, end in zip(cuts, cuts[1:], strict=False)]
        if len(set(pieces)) == len(pieces):
            return pieces


def streamed_calls(lowbit, folder, template, pieces):
    model = write_scripted(folder, pieces, template + "{% if add_generation_prompt %}<go>{% endif %}", context=16384)
    with Server(lowbit, model, "--temp", 0, "-t", 1, "-n", 2 * PIECES) as server:
        with server.client.chat.completions.stream(model="any", messages=user("Rain?"), tools=TOOLS) as stream:
            message = stream.until_done().current_completion_snapshot.choices[0].message
        return [(made.function.name, made.function.arguments) for made in message.tool_calls or []]


def test_a_rendered_call_parses_back_to_itself(lowbit, llama_cpp_source, tmp_path):
    texts = {
        name: (template, written_call(template) or DESCRIBED_CALLS.get(name))
        for name, template in templates(llama_cpp_source).items()
    }
    failed = {}
    for name, (template, text) in texts.items():
        for seed in range(2 if text else 0):
            calls = streamed_calls(
                lowbit, tmp_path / f"{name}{seed}", template, random_pieces(text, random.Random(seed))
            )
            if (
                len(calls) != 1
                or calls[0][0] != "weather"
                or not calls[0][1].endswith("}")
                or json.loads(calls[0][1]) != ARGUMENTS
            ):
                failed[name] = (text, calls)
    print(f"{sum(text is not None for _, text in texts.values())} templates have a way to call; these have none:")
    print([name for name, (_, text) in texts.items() if text is None])
    print(*((name, failed[name]) for name in failed.keys() - UNKNOWN_SYNTAX.keys()), sep="\n")
    assert failed.keys() == UNKNOWN_SYNTAX.keys()


def test_an_agents_history_reaches_every_model(lowbit, llama_cpp_source, tmp_path):
    history = [
        say("system", "rule1"),
        say("user", "ask1"),
        say(
            "assistant",
            "aside",
            tool_calls=[CALL, call("_long_id", "weather", '{"city": "Lima"}')],
            reasoning_content="Hm",
        ),
        say("tool", "snow1", tool_call_id=CALL["id"]),
        say("tool", "mist2", tool_call_id="call0000_long_id"),
        say("assistant", "answer1"),
        say("system", "late1"),
        say("user", "ask2"),
    ]
    lost = {}
    for name, template in templates(llama_cpp_source).items():
        cases.write_model(tmp_path, template)
        for length, words in (
            (5, "rule1 ask1 aside Oslo Lima snow1 mist2 Tells"),
            (8, "rule1 aside Oslo Lima mist2 answer1 late1 ask2 Tells"),
        ):
            file = cases.write_json(tmp_path / "messages.json", {"messages": history[:length], "tools": TOOLS})
            done = lowbit.run("tokenize", tmp_path, "--messages", file, "--json")
            if missing := [word for word in words.split() if word not in done.stdout]:
                lost[name, length] = done.stderr or missing
    assert not lost, str(lost)
