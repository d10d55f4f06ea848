"""Conversations, and a model folder that is only a tokenizer and a template."""

import json

from tokenizers import Tokenizer, models, pre_tokenizers

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
SPECIAL = ["<s>", "</s>", "<|user|>", "<|assistant|>", "<|end|>"]


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def call(number, name, arguments):
    return {"id": f"call0000{number}", "type": "function", "function": {"name": name, "arguments": arguments}}


def tool(name, description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    tool(
        "weather",
        'Météo <today> & "tomorrow" 🌦',
        city={"type": "string", "description": "The city's name"},
        unit={"type": "string", "description": "Scale", "enum": ["°C", "°F"], "default": "°C"},
        days={"type": "array", "description": "Offsets", "items": {"type": "number", "minimum": 1e-7, "maximum": 7.0}},
    ),
    tool("clock", "Tells\nthe time", zone={"type": "object", "description": "Where", "properties": {}}),
]
SYSTEM = say("system", " Be brief.\n")
QUESTION = say("user", "\u3000Wie ist das Wetter in 北京? 🙂\n")
WEATHER = call(1, "weather", {"city": "北京", "days": [0, 1.5], "exact": True, "unit": None})
RESULT = say("tool", '{"high": 21}', tool_call_id="call00001", name="weather")
TURNS = [say("user", "Hi"), say("assistant", " Hello!\n\nAsk away. "), QUESTION]

CONVERSATIONS = {
    "question": {"messages": [QUESTION]},
    "system": {"messages": [SYSTEM, QUESTION]},
    "turns": {"messages": TURNS},
    "system and turns": {"messages": [SYSTEM, *TURNS, say("assistant", "Sunny.")]},
    "not alternating": {"messages": [QUESTION, QUESTION]},
    "empty": {"messages": [say("system", ""), say("user", "")]},
    "inline thoughts": {"messages": [TURNS[0], say("assistant", "<think>\nHm.\n</think>\n\nHello"), QUESTION]},
    "reasoning": {"messages": [*TURNS, say("assistant", "Sunny.", reasoning_content="Look it up.\n")]},
    "parts": {"messages": [say("system", parts("Be brief.")), say("user", parts(" It's ", "two parts\n"))]},
    "tools": {"messages": [QUESTION], "tools": TOOLS},
    "no tools": {"messages": [QUESTION], "tools": []},
    "call": {"messages": [SYSTEM, QUESTION, say("assistant", "", tool_calls=[WEATHER]), RESULT], "tools": TOOLS},
    "call without content": {"messages": [QUESTION, say("assistant", None, tool_calls=[WEATHER]), RESULT]},
    "call with text arguments": {
        "messages": [QUESTION, say("assistant", "", tool_calls=[call(1, "weather", '{"city": "Bern"}')]), RESULT],
        "tools": TOOLS,
    },
    "two calls": {
        "messages": [
            QUESTION,
            say("assistant", "One moment.", tool_calls=[WEATHER, call(2, "clock", {})]),
            RESULT,
            say("tool", "noon", tool_call_id="call00002", name="clock"),
            say("assistant", "Warm."),
            say("user", "Thanks"),
        ],
        "tools": TOOLS,
    },
}


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def write_model(folder, template):
    """One token per byte, and the SPECIAL ones. Returns the reference tokenizer."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens(SPECIAL)
    tokenizer.save(str(folder / "tokenizer.json"))
    write_json(folder / "config.json", {"model_type": "llama"})
    write_json(folder / "tokenizer_config.json", {**TOKENS, "chat_template": template})
    return tokenizer
