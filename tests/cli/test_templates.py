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
from tokenizers import Tokenizer

# One template a line. `m` is the message below.
CONSTRUCTS = r"""
{{ 1 + 2 * 3 }} {{ 2 ** 3 ** 2 }} {{ -2 ** 2 }} {{ 1 ~ 2 * 3 }} {{ 7 / 2 }} {{ true + 1 }} {{ +3 }} {{ 1_000 }}
{{ -7 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ 7.5 // 2 }} {{ -7.5 % 2 }} {{ 2 ** -1 }} {{ 'ab' * 2 }} {{ 2 * [1] }}
{{ [1.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 123456.789e3, -0.0, 1 / 3] }} {{ m.numbers }} {{ m.numbers | tojson }}
{{ 1 < 2 < 3 }} {{ 3 > 2 > 2 }} {{ 1 == 1.0 }} {{ 'é' > 'z' }} {{ [1, 2] <= [1, 3] }} {{ (1,) == [1] }}
{{ 0 or 'x' }} {{ 1 and [] }} {{ not 1 == 2 }} {{ 'a' if 0 }} {{ 1 if 0 else 2 if 0 else 3 }} {{ 'a' 'b' }}
{{ 'b' in 'abc' }} {{ 1 not in [1] }} {{ 'role' in m }} {{ 1 in nothing }} {{ {'a': {'b': 1}} == {'a': {'b': 1}} }}
{{ m }} {{ (1,) }} {{ () }} {{ 1, none }} {{ [nothing, "it's", 'a"b', '\'"\\'] }} {{ {1: true} }}
{{ '\x41\u00e9\U0001F600\101\t' }} {{ "}} %}" }}
{{ m | tojson }} {{ m | tojson(indent=2) }} {{ m | tojson(ensure_ascii=true, sort_keys=true) }}
{{ m | tojson(separators=(',', ':')) }} {{ [[], {}, [1]] | tojson(indent=0) }} {{ {1: 2, none: 3} | tojson(true) }}
{{ m.content | length }} {{ m.content[1] }} {{ m.content[-3:] }} {{ m.content[::-1] }} {{ m.content[99] }}
{% set s = [0, 1, 2, 3, 4] %}{{ s[1:-1] }} {{ s[::2] }} {{ s[3:0:-2] }} {{ s[-9:9] }} {{ s[4:1] }} {{ [[s]].0.0.2 }}
{{ nothing }}|{{ nothing | length }} {{ nothing | list }} {{ m.no is defined }} {{ none.x }} {{ nothing == m.no }}
{{ m.items is defined }} {{ m['items'] }} {{ m.get('no') }} {{ m.get('no', 1) }} {{ m.keys() | list }}
{{ m.content | trim }} {{ m.content.lstrip() }} {{ 'éxaxé'.strip('éx') }} {{ 'xax'.rstrip('x') }} {{ none | trim }}
{{ ' a  b c '.split() }} {{ ' a b c '.split(none, 1) }} {{ 'a,,b'.split(',') }} {{ 'a,b,c'.rsplit(',', 1) }}
{{ 'a\r\nb\n\nc\n'.splitlines() }} {{ 'éaéa'.find('a') }} {{ 'éaéa'.rfind('a') }} {{ 'aaa'.count('aa') }}
{{ 'aaa'.replace('a', 'b', 2) }} {{ 121 | replace(1, 'x') }} {{ '-'.join('abc') }} {{ 'ab'.removeprefix('a') }}
{{ 'ab'.startswith(('x', 'a')) }} {{ 'ab'.endswith('a') }} {{ [1, 2, 2].index(2) }} {{ [1, 2, 2].count(2) }}
{{ 'Straße é' | upper }} {{ 'ΟΔΟΣ İ' | lower }} {{ 'aB c' | capitalize }} {{ "o'b a-b" | title }} {{ "o'b".title() }}
{{ '{} {x} {{}}'.format(1, x='y') }} {{ '{1}{0}'.format(1, 2) }} {{ '%s %d%%' % ('a', 2) }} {{ '%s' | format([1]) }}
{{ 'a\n\nb\n' | indent }} {{ 'a\n\nb' | indent('>', true, true) }} {{ '<a>' | e }} {{ '<' | safe + '<"' ~ '<' }}
{{ ' 12 ' | int }} {{ '1.9' | int }} {{ 'x' | int(7) }} {{ -1.9 | int }} {{ '2' | float }} {{ 2.675 | round(2) }}
{{ nothing | default(1) }} {{ '' | default(1) }} {{ '' | d(1, true) }} {{ none | default(1) }} {{ -3 | abs }}
{{ ['b', 'A', 'a'] | sort }} {{ ['b', 'A', 'a'] | sort(reverse=true) }} {{ {'b': 1, 'a': 2} | dictsort(by='value') }}
{{ [1, 3, 2] | max }} {{ [] | min }} {{ [1, 2] | sum }} {{ 'aAb' | unique | join }} {{ [1, 2] | reverse | list }}
{{ dict(m, a=1, **{'role': 2}) }} {{ '{x}'.format(**{'x': 1}) }}
{{ 'ab' | first }} {{ [1, 2] | last }} {{ [] | first }} {{ m | items | first }} {{ range(5, 0, -2) | list }}
{{ [m, {}] | map(attribute='numbers.0', default=9) | list }} {{ [' a'] | map('trim') | join }} {{ dict(m, role=1) }}
{{ [m] | selectattr('role', 'equalto', 'user') | list | length }} {{ [m] | rejectattr('role') | list }}
{{ range(6) | select('odd') | list }} {{ [0, 1] | reject | list }} {{ none | select | list }}
{{ [m] | join('', 'role') }} {{ [m] | map(attribute='role') | first }}
{% set g = [1, 2] | select %}{{ 'true' if [] | select }} {{ g | first }} {{ g | list }} {{ g | list }}
{% for v in [nothing, none, true, 1, 1.5, 'a', [], {}] %}{{ [v is iterable, v is sequence, v is number] }}{% endfor %}
{% for v in [none, false, 0, {}] %}{{ [v is none, v is false, v is integer, v is mapping, v is sameas 0] }}{% endfor %}
{{ 9 is divisibleby 3 }} {{ 1 is not in [1] }} {{ 2 is gt(1) and 'a' is lower }} {{ range is callable }}
{% for c in 'abc' %}{{ [loop.index, loop.revindex0, loop.first, loop.last, loop.previtem, loop.nextitem] }}{% endfor %}
{% for k, (a, b) in {'k': (1, 2)}.items() %}{{ k }}{{ a }}{{ b }}{{ loop.cycle('x', 'y') }}{% endfor %}
{% for i in range(9) if i is odd %}{{ i }}/{{ loop.length }} {% endfor %}{% for i in [] %}{% else %}none{% endfor %}
{% for i in range(9) %}{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}{{ i }}{% endfor %}
{% for i in [1] %}{% break %}{% else %}else{% endfor %}
{% set ns = namespace(done=false) %}{% for i in [1, 2] if not ns.done %}{{ i }}{% set ns.done = true %}{% endfor %}
{% set x = 1 %}{% for i in [1, 2] %}{{ x }}{% set x = x + 1 %}{{ x }}{% endfor %}{{ x }}{{ i }}
{% if true %}{% set a, b = 1, 2 %}{% endif %}{% with a = 3, c = a %}{{ a }}{{ b }}{{ c }}{% endwith %}{{ a }}{{ c }}
{% set t | upper %}{% set y = 1 %}a{{ y }}{% endset %}{{ t }}{{ y }}{% filter trim | upper %} b {% endfilter %}
{% set a = 'x' ~ 'y' %}{% set b = a ~ 'b' %}{% set c = a ~ 'c' %}{{ a }} {{ b }} {{ c }} {{ b ~ b }}
{% macro f(a, b=a + 1, c=2) %}{{ a }}{{ b }}{{ c }}{% endmacro %}{{ f(1) }} {{ f(1, c=5) | length }}
{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{{ late }}{{ i }}{% endmacro %}{% set late = '!' %}{{ f(2) }}
{% macro f(a) %}{{ i }}{{ a is defined }}{% endmacro %}{% for i in [1] %}{{ f() }}{% endfor %}
{{ strftime_now('%d %b %Y %B %-d %A %%%z') }} {{ bos_token }}{{ tools }}{{ documents }}{{ add_generation_prompt }}
{% if false %}{{ 1 | unknown }}{% endif %}never run
""".strip().splitlines()

WHITE_SPACE = [
    "a\n  {% if true %}\n  b\n\t{% endif %}\nc\n\n",
    "  {% if true %} x {% endif %}  {% if true %}y{% endif %}\n  {{ 1 }}\n",
    "a \n {%- if true -%} \n b \u3000{{- 1 -}}\u00a0 c {%+ endif +%}\nd\n  {%+ if true %}{% endif %}",
    "a\n  {# note #}\nb {#- note -#} c {#- -#}\n{#+ note +#}\nd",
    "a\r\n{% if true %}\r\nb\rc{{ 'x\r\ny' }}{% endif %}\r\n",
    "  {% raw %}\n{{ a }} {% if %}\n  {% endraw %}\n{%- raw -%} b {%- endraw -%} c { } {",
]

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

MESSAGE = say("user", "\u2003 é😀\x01\x7f\u00ad'\n", numbers=[1, -2.5, 1e22, 3.0], items=None)
PRELUDE = "{% set m = messages[0] %}\n"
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


@pytest.mark.parametrize("name", ["question", "system", "turns", "system and turns", "empty", "call"])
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
    tools = [cases.tool("<|end|>", "</s>")]
    prompt = lowbit.json(*command(tmp_path, tmp_path, {"messages": messages, "tools": tools}))
    assert prompt["text"] == reference(template, messages, tools)
    assert [piece for piece in map(tokenizer.id_to_token, prompt["ids"]) if piece in cases.SPECIAL] == special.split()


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
    assert lowbit.json(*command(file, tmp_path, cases.CONVERSATIONS["tools"]))["text"] == "2"
