"""A file past a limit of docs/reference/limits.md is refused by that limit's name, in little memory and time."""

import json
import re
import struct

import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.packed_files import pack, rewrite
from support.tiny_cases import CASES

MEGABYTE = 1 << 20
U8, I32, STRING, ARRAY = 0, 5, 8, 9


@pytest.fixture
def refusal(lowbit):
    return lowbit.within(memory=100_000_000, cpu_seconds=2).fails


@pytest.fixture
def folder(tmp_path):
    return tiny.write_folder(tmp_path / "model", CASES["llama"])


def sparse(path, start, size):
    """`start`, and then zeros that take no room on the disk."""
    path.write_bytes(start)
    with path.open("r+b") as file:
        file.truncate(size)
    return path


def text(value):
    return struct.pack("<Q", len(value)) + value


def gguf_start(tensors, keys):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def array(key, kind, count):
    return text(key) + struct.pack("<IIQ", ARRAY, kind, count)


GPT2 = text(b"tokenizer.ggml.model") + struct.pack("<I", STRING) + text(b"gpt2")
GGUF_STARTS = {
    "65536": gguf_start(1 << 40, 0),
    "keys, and the limit": gguf_start(0, 1 << 40),
    "header over the limit": gguf_start(0, 1) + array(b"a", STRING, 1 << 28),
    "limit of 67108864 bytes": gguf_start(0, 1) + array(b"a", ARRAY, 1 << 28),
    "nest too deeply": gguf_start(0, 1) + array(b"a", ARRAY, 1) + struct.pack("<IQ", ARRAY, 1) * 100,
    "limit is 2097152": gguf_start(0, 2) + GPT2 + array(b"tokenizer.ggml.tokens", STRING, 3 << 20),
    "truncated": gguf_start(0, 1) + array(b"a", U8, 1 << 40),
}


@pytest.mark.parametrize("cause", GGUF_STARTS)
def test_gguf(refusal, tmp_path, cause):
    assert cause in refusal("tokenize", sparse(tmp_path / "m.gguf", GGUF_STARTS[cause], 8 << 30), "-p", "a")


def test_safetensors_header(refusal, folder):
    sparse(folder / "model.safetensors", struct.pack("<Q", 1 << 32) + b"{", 8 << 30)
    assert "header over the limit" in refusal("inspect", folder)


def test_one_shard_under_many_names(refusal, folder):
    header = json.dumps({"__metadata__": {"padding": " " * 8 * MEGABYTE}}).encode()
    (folder / "model.safetensors").unlink()
    (folder / "shard").write_bytes(text(header))
    names = {str(number): "./" * number + "shard" for number in range(1000)}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    assert "limit" in refusal("inspect", folder)


def test_npy_header(refusal, tmp_path):
    file = sparse(tmp_path / "a.npy", b"\x93NUMPY\x02\x00" + struct.pack("<I", 1 << 31), 4 << 30)
    assert "header over the limit" in refusal("cast", file, "--format", "hif4", "-o", tmp_path / "b.npy")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"])
def test_size_of_a_text_file(refusal, folder, name):
    sparse(folder / name, b"{", 200 * MEGABYTE)
    assert "and the limit is" in refusal("run", folder, "-p", "a", "-t", 1)


@pytest.mark.parametrize("name", ["special_tokens_map.json", "tokenizer.json"])
@pytest.mark.parametrize("item", ["0", "[]", '""', '{"a":{}}'])
def test_values_in_json(refusal, folder, name, item):
    (folder / name).write_text('{"a":[' + ",".join([item] * 500_001) + "]}")
    assert "limit is 500000 keys and values" in refusal("run", folder, "-p", "a", "-t", 1)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json"])
def test_nesting_in_json(refusal, folder, name):
    (folder / name).write_text("[" * 100_000)
    assert "nested" in refusal("run", folder, "-p", "a", "-t", 1)


def metaspaces(count):
    steps = [{"type": "Metaspace", "replacement": chr(0x100 + step)} for step in range(count)]
    return {"type": "Sequence", "pretokenizers": steps}


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}}


TOKENIZERS = {
    "1048576 tokens": lambda: {"model": {"vocab": dict.fromkeys(map(str, range(MEGABYTE + 1)), 0)}},
    "2097152 merges": lambda: {"model": {"merges": ["a b"] * (2 * MEGABYTE + 1)}},
    "ids end at 65537": lambda: {"model": {"vocab": {"a": 1_000_000}}},
    "more than 16 pretokenizers": lambda: {"pre_tokenizer": metaspaces(17)},
    "more than 4 prefixes": lambda: {"pre_tokenizer": metaspaces(5)},
    "more than 4096 bytes": lambda: {"pre_tokenizer": split("a" * 5000)},
    "count over 999": lambda: {"pre_tokenizer": split("a{1000}")},
    "16777216 bytes": lambda: {"model": {"vocab": {f"{id:4000}": id for id in range(4200)}}},
}


@pytest.mark.parametrize("cause", TOKENIZERS)
def test_tokenizer(refusal, tmp_path, cause):
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {"a": 0}}} | TOKENIZERS[cause]()))
    assert cause in refusal("tokenize", tmp_path, "-p", "a" * 20_000)


@pytest.mark.parametrize("patterns", [[r"(?:a|a){1,15}\d"], ["a{15}", r"(?:a|a){1,15}\d|a"], [r"[^x]*+x|a"]])
def test_patterns_that_are_slow_in_sum(refusal, tmp_path, patterns):
    """No one match of these takes long."""
    steps = {"type": "Sequence", "pretokenizers": [split(pattern) for pattern in patterns]}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {"a": 0}}, "pre_tokenizer": steps}))
    assert "match limit" in refusal("tokenize", tmp_path, "-p", "a" * 100_000)


def test_as_many_added_tokens_as_speech_models_have_are_within_the_limits(lowbit, folder):
    flags = {"lstrip": False, "rstrip": False, "single_word": False, "normalized": False, "special": True}
    added = {259 + number: {"content": f"<s{number}>"} | flags for number in range(70_000)}
    tokenizer, config = (json.loads((folder / f"tokenizer{part}.json").read_text()) for part in ("", "_config"))
    tokenizer["added_tokens"] += [{"id": id} | token for id, token in added.items()]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config |= {"added_tokens_decoder": added, "chat_template": "<s69999>{{ eos_token }}"}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    messages = json.dumps([{"role": "user", "content": "a"}])
    assert lowbit.json("tokenize", folder, "--messages", "-", input=messages)["ids"] == [259 + 69_999, 258]


TEMPLATES = {
    "writes more than": "{{ 'th' * 5000000 }}",
    "larger than 1 MB": "a" * (MEGABYTE + 1),
    "levels deep": "{{ " + "(" * 50_000 + ")" * 50_000 + " }}",
    "recurses": "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "steps": "{% set r = range(9999) | list %}{% for i in r %}{% for j in r %}{% endfor %}{% endfor %}",
    "MB of memory": "{% set n = namespace(s='a') %}{% for i in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}",
    "include": "{% include 'config.json' %}",
    "import": "{% import 'config.json' as c %}",
    "words and symbols": "{{ [" + "a," * 500_000 + "a] }}",
    "cannot read": "{{ [" + "a," * 99_000 + "a] }}{% if %}",
}


@pytest.mark.parametrize("cause", TEMPLATES)
def test_template(refusal, folder, cause):
    (folder / "chat_template.jinja").write_text(TEMPLATES[cause])
    assert cause in refusal("run", folder, "-p", "a", "-t", 1)


def test_a_model_cannot_raise_its_templates_allowance(refusal, folder):
    (folder / "special_tokens_map.json").write_text(json.dumps({f"{number}_token": "a" for number in range(20_000)}))
    (folder / "chat_template.jinja").write_text(TEMPLATES["steps"])
    assert re.search(r"more than 100\d{5} steps", refusal("run", folder, "-p", "a", "-t", 1))


def test_the_parts_of_a_gguf_file_share_one_limit(refusal, tmp_path):
    for part in range(3):
        keys = b"".join(text(key) + struct.pack("<Ii", I32, n) for key, n in [(b"split.no", part), (b"split.count", 3)])
        start = gguf_start(0, 3) + keys + array(b"a", U8, 30 * MEGABYTE)
        path = sparse(tmp_path / f"m-{part + 1:05}-of-00003.gguf", start, len(start) + 30 * MEGABYTE)
    assert "in all" in refusal("inspect", path)


def test_a_packed_file_cannot_unpack_to_padding(lowbit, refusal, tmp_path):
    def inflate(manifest, _):
        manifest["files"][0]["source_size"] = 1 << 33

    packed = pack(lowbit, tiny_gguf.write_gguf(tmp_path / "m.gguf", CASES["llama"]), tmp_path / "m.lowbit")
    assert "8589934592" in refusal("unpack", rewrite(packed, tmp_path / "big.lowbit", inflate), "-o", tmp_path / "o")


def test_a_packed_file_cannot_repeat_its_tiles(lowbit, refusal, folder, tmp_path):
    def share(manifest, _):
        manifest["tensors"] *= 9

    packed = pack(lowbit, folder, tmp_path / "model.lowbit")
    assert "over 4 times" in refusal("inspect", rewrite(packed, tmp_path / "shared.lowbit", share))
