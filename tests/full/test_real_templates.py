"""Published chat templates, from llama.cpp's source, against `transformers`."""

import json
import re

import pytest
from support import chat_cases as cases
from transformers import PreTrainedTokenizerFast

# lowbit decodes arguments, gives templates "" for null, and finds the place for text beside calls by probing.
ALWAYS_NORMALIZED = {"call with text arguments", "call without content", "two calls"}
# The first four call in ways that lowbit cannot read. LFM's templates have another name for the reasoning.
MEANT_TO_DIFFER = (
    r"(MiniMax-M3|meetkai-functionary-medium-v3.2|muse-|thinkingmachines-).*: (tools|call),|LFM.*: reasoning,"
)


def template_files(source):
    """Without those that make speech from text, which take no conversation."""
    files = sorted((source / "models/templates").glob("*.jinja"))
    return {file.stem: file.read_bytes().decode() for file in files if not file.stem.endswith("-tts")}


def vocabulary_templates(source):
    """Found by their keys, since the gguf package takes over a minute to walk these vocabularies."""
    templates = {}
    for file in sorted((source / "models").glob("ggml-vocab-*.gguf")):
        data = file.read_bytes()
        # The key, the type "string", and the length.
        for match in re.finditer(rb"tokenizer\.chat_template([.\w]*)\x08\0\0\0(.{8})", data, re.DOTALL):
            size = int.from_bytes(match[2], "little")
            templates[file.stem + match[1].decode()] = data[match.end() : match.end() + size].decode()
    return templates


def quoted_templates(source):
    """Older ones, such as Llama 3's, Phi-3's and Mistral's, are there only as string literals in a test."""
    code = (source / "tests/test-chat-template.cpp").read_text()
    literals = re.findall(r'\.template_str= \*/ (?:U8C\()?("(?:\\.|[^"\\])*")\)?,', code)
    return {f"literal {index}": json.loads(text.replace("\\'", "'")) for index, text in enumerate(literals)}


def expected_text(reference, request, **variables):
    """None where transformers fails, even on text parts joined into strings."""
    joined = [
        {**message, "content": "\n".join(part["text"] for part in message["content"])}
        if isinstance(message["content"], list)
        else message
        for message in request["messages"]
    ]
    for messages in (request["messages"], joined):
        try:
            return reference.apply_chat_template(
                messages, tools=request.get("tools"), add_generation_prompt=True, tokenize=False, **variables
            )
        except Exception:
            continue
    return None


def shows_everything(text, request):
    """If not, lowbit rewrites the history or describes the tools, which test_server_templates.py checks."""
    words = ["Météo"] if request.get("tools") else []
    for message in request["messages"]:
        content = message["content"] or ""
        words += re.findall(r"\w+", content if isinstance(content, str) else content[0]["text"])[-1:]
        words += ["1.5"] if message.get("tool_calls") else []
    return all(word in text for word in words)


def compare(lowbit, folder, template):
    """Yields, for each case, its name, our text and the reference's."""
    tokenizer = cases.write_model(folder, template)
    reference = PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=template, **cases.TOKENS)
    switches = [None, True, False] if "enable_thinking" in template else [None]
    for name, request in cases.CONVERSATIONS.items():
        if name in ALWAYS_NORMALIZED:
            continue
        file = cases.write_json(folder / "messages.json", request)
        for think in switches:
            flags = [] if think is None else ["--think", "on" if think else "off"]
            variables = {} if think is None else {"enable_thinking": think}
            before = expected_text(reference, request, **variables)
            done = lowbit.run("tokenize", folder, "--messages", file, *flags, "--json")
            assert done.returncode in (0, 1), done.stderr
            ours = json.loads(done.stdout) if done.returncode == 0 else {"text": None}
            # Some templates print the time, which may have moved on.
            expected = before if ours["text"] == before else expected_text(reference, request, **variables)
            if expected is not None and not shows_everything(expected, request):
                expected = None
            if ours["text"] is not None:
                assert ours["ids"] == tokenizer.encode(ours["text"]).ids
            yield f"{name}, think={think} {done.stderr}", ours["text"], expected


@pytest.mark.parametrize("collect", [template_files, vocabulary_templates, quoted_templates])
def test_equal_to_transformers(lowbit, llama_cpp_source, tmp_path, collect):
    templates = collect(llama_cpp_source)
    results = [
        (f"{name}: {case}", ours, expected)
        for name, template in templates.items()
        for case, ours, expected in compare(lowbit, tmp_path, template)
    ]
    rendered = sum(expected is not None for _, _, expected in results)
    print(f"{len(templates)} templates, {len(results)} cases, {rendered} rendered")
    different = [case for case, ours, expected in results if ours != expected and expected is not None]
    assert [case for case in different if not re.match(MEANT_TO_DIFFER, case)] == []
    assert rendered > len(results) / 2
