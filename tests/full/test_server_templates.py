"""Tool calls under published chat templates: ours must be the syntax that the template itself writes."""

import json

import openai
import pytest
from support import tiny_models as tiny
from support.scripted_model import write_scripted
from support.servers import Server, user
from support.tiny_cases import CASES

SCHEMA = {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Tells it.", "parameters": SCHEMA}}]


def with_template(folder, source):
    tiny.write_folder(folder, CASES["llama"].changed(max_position_embeddings=8192))
    (folder / "chat_template.jinja").write_text(source)
    return folder


def prompt_of(server, messages):
    return server.post("/detokenize", server.post("/tokenize", {"messages": messages, "tools": TOOLS}))["content"]


@pytest.mark.parametrize(
    "name, start, end",
    [
        ("Qwen-Qwen3-0.6B", "<tool_call>", "<|im_end|>"),
        ("Qwen-Qwen2.5-7B-Instruct", "<tool_call>", "<|im_end|>"),
        ("meta-llama-Llama-3.2-3B-Instruct", '{"name"', "<|eot_id|>"),
        ("meta-llama-Llama-3.1-8B-Instruct", '{"name"', "<|eot_id|>"),
        ("mistralai-Mistral-Nemo-Instruct-2407", "[TOOL_CALLS]", "</s>"),
    ],
)
def test_a_call_goes_round(lowbit, llama_cpp_source, tmp_path, name, start, end):
    source = (llama_cpp_source / f"models/templates/{name}.jinja").read_text()
    with Server(lowbit, with_template(tmp_path / "random", source)) as server:
        options = {"tool_choice": "required", "parallel_tool_calls": False, "seed": 1}
        message = server.chat("Weather?", tools=TOOLS, reasoning_effort="none", **options).choices[0].message
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Snow"}
        prompt = prompt_of(server, [*user("Weather?"), message.model_dump(), result])
    assert "Snow" in prompt

    written = prompt[prompt.rindex(start) :].split(end)[0]
    ending = "{{ '' }}<go>"
    with Server(lowbit, write_scripted(tmp_path / "scripted", [written], source + ending), "--temp", 0) as server:
        [call] = server.chat("Weather?", tools=TOOLS).choices[0].message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", {"city": "Oslo"})


@pytest.mark.parametrize("name", ["Qwen3-Coder", "Mistral-Small-3.2-24B-Instruct-2506", "google-gemma-2-2b-it"])
def test_tools_are_refused_where_calls_could_not_be_read(lowbit, llama_cpp_source, tmp_path, name):
    source = (llama_cpp_source / f"models/templates/{name}.jinja").read_text()
    with (
        Server(lowbit, with_template(tmp_path, source)) as server,
        pytest.raises(openai.BadRequestError, match="tools"),
    ):
        server.chat("Weather?", tools=TOOLS)
