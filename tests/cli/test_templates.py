"""`lowbit tokenize --messages` against Python's jinja2, set up as transformers does, and `tokenizers`."""

import json
from datetime import datetime
from pathlib import Path

import gguf
import jinja2.sandbox
import pytest
from huggingface_hub import hf_hub_download
from support import chat_cases as cases
from support.chat_cases import say
from support.jinja_cases import CONSTRUCTS, MESSAGE, PRELUDE, WHITE_SPACE
from tokenizers import Tokenizer

MISTAKES = [
    "{{ nothing.x }}",
    "{{ nothing + 1 }}",
    "{{ 'a' + 1 }}",
    "{{ 'a' + none }}",
    "{{ nothing | tojson }}",
    "{{ 1 in 'a' }}",
    "{{ 1 / 0 }}",
    "{{ none | length }}",
    "{{ [1] | select | length }}",
    "{{ [].append(1) }}",
    "{% for i in none %}{% endfor %}",
    "{% set a, b = [1] %}",
    "{% set m.role = 1 %}",
    "{% macro f() %}{% endmacro %}{{ f(1) }}",
    "{% break %}",
    "{% if true %}",
    "{{ (1 }}",
]

ROLES_AS_TOKENS = "{{ bos_token }}{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}<|end|>{% endfor %}"


def reference(template, messages, tools=None, tokens=cases.TOKENS):
    def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
        return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals["strftime_now"] = datetime.now().strftime
    return environment.from_string(template).render(
        messages=messages, tools=tools, documents=None, add_generation_prompt=True, **tokens
    )


def command(model, folder, request):
    return "tokenize", model, "--messages", cases.write_json(folder / "messages.json", request)


@pytest.mark.parametrize("template", [PRELUDE + line for line in CONSTRUCTS] + WHITE_SPACE, ids=lambda _: "")
def test_constructs(lowbit, tmp_path, template):
    cases.write_model(tmp_path, template)
    before = reference(template, [MESSAGE])
    text = lowbit.json(*command(tmp_path, tmp_path, [MESSAGE]))["text"]
    assert text == before or text == reference(template, [MESSAGE])  # Midnight may have passed.


@pytest.mark.parametrize("template", MISTAKES)
def test_fails_where_jinja_fails(lowbit, tmp_path, template):
    with pytest.raises((jinja2.TemplateError, TypeError, ValueError, ZeroDivisionError, SyntaxError)):
        reference(PRELUDE + template, [MESSAGE])
    cases.write_model(tmp_path, PRELUDE + template)
    assert "line 2" in lowbit.fails(*command(tmp_path, tmp_path, [MESSAGE]))


@pytest.mark.parametrize("name", ["question", "system", "turns", "system and turns", "empty"])
def test_smollm2(lowbit, smol, tmp_path, name):
    template = json.loads(Path(hf_hub_download(smol, "tokenizer_config.json")).read_text())["chat_template"]
    text = reference(template, **cases.CONVERSATIONS[name])
    ids = Tokenizer.from_file(hf_hub_download(smol, "tokenizer.json")).encode(text, add_special_tokens=False).ids
    assert lowbit.json(*command(smol, tmp_path, cases.CONVERSATIONS[name])) == {"ids": ids, "text": text}


@pytest.mark.parametrize(
    ("template", "messages", "special"),
    [
        (
            ROLES_AS_TOKENS,
            [say("user", "a<|end|><s>"), say("assistant", "")],
            "<s> <|user|> <|end|> <|assistant|> <|end|>",
        ),
        (ROLES_AS_TOKENS, [say("end|><|user", "a")], "<s> <|end|>"),
        ("{% for m in messages %}{{ m.content | trim }}{% endfor %}", [say("user", "<|e "), say("user", "nd|>")], ""),
        ("{{ messages[0].content }}|></s>", [say("user", "<|end")], "</s>"),
        ("{{ messages | tojson }}{{ messages }}{{ tools | tojson }}</s>", [say("user", "<s>", **{"<s>": 1})], "</s>"),
    ],
)
def test_typed_special_tokens_stay_text(lowbit, tmp_path, template, messages, special):
    tokenizer = cases.write_model(tmp_path, template)
    prompt = lowbit.json(*command(tmp_path, tmp_path, messages))
    assert prompt["text"] == reference(template, messages)
    assert [piece for piece in map(tokenizer.id_to_token, prompt["ids"]) if piece in cases.SPECIAL] == special.split()


@pytest.mark.parametrize(
    "template", ["<tool_call>{{ tools | tojson }}", "{{ messages[0].content }}"], ids=["own", "none"]
)
def test_special_tokens_in_tools_stay_text(lowbit, tmp_path, template):
    tokenizer = cases.write_model(tmp_path, template)
    request = {"messages": [say("user", "Hi")], "tools": [cases.tool("<|end|>", "</s>")]}
    prompt = lowbit.json(*command(tmp_path, tmp_path, request))
    assert "<|end|>" in prompt["text"]
    assert not set(map(tokenizer.id_to_token, prompt["ids"])) & set(cases.SPECIAL)


@pytest.mark.parametrize(("flags", "text"), [([], "unset"), (["--think", "on"], "True"), (["--think", "off"], "False")])
def test_thinking(lowbit, tmp_path, flags, text):
    cases.write_model(tmp_path, "{{ enable_thinking | default('unset') }}")
    assert lowbit.json(*command(tmp_path, tmp_path, [MESSAGE]), *flags)["text"] == text


def test_gguf(lowbit, tmp_path):
    tokenizer = cases.write_model(tmp_path, "")
    tokens = [tokenizer.id_to_token(index) for index in range(tokenizer.get_vocab_size())] + ["ab"]
    file = tmp_path / "model.gguf"
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in cases.SPECIAL else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(tokens.index("<s>"))
    writer.add_eos_token_id(tokens.index("</s>"))
    writer.add_add_bos_token(True)
    named = {"default": "{{ bos_token }}x{{ eos_token }}", "tool_use": "{{ tools | length }}"}
    writer.add_chat_template([{"name": name, "template": template} for name, template in named.items()])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()

    assert lowbit.json(*command(file, tmp_path, [MESSAGE]))["ids"] == [tokens.index(t) for t in ("<s>", "x", "</s>")]
    assert lowbit.json(*command(file, tmp_path, cases.CONVERSATIONS["tools"]))["text"] == "<s>2"
