"""Templates that use every construct of our Jinja."""

from support.chat_cases import say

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

MESSAGE = say("user", "\u2003 é😀\x01\x7f\u00ad'\n", numbers=[1, -2.5, 1e22, 3.0], items=None)
PRELUDE = "{% set m = messages[0] %}\n"
