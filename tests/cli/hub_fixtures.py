"""The mock hub as a fixture, and what the tests of `owner/name` share."""

import json
import os
import random

import pytest
from mock_hub import REPO, MockHub
from support import tiny_gguf
from support.tiny_cases import CASES
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

LLAMA = CASES["llama"]
NO_LINKS = {"HF_HUB_DISABLE_SYMLINKS": 1}
WEIGHTS = "model.safetensors"
TEXT_FILES = {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"}
OPTIONAL_FILES = {
    "special_tokens_map.json": b"{}",
    "added_tokens.json": b"{ }",
    "chat_template.jinja": b"{{ 1 }}",
    "chat_template.json": b'{"chat_template": "{{ 2 }}"}',
    "additional_chat_templates/tool_use.jinja": b"{{ 3 }}",
    "hadamard_packing.json": b"{  }",
    "modules.json": b"[]",
}


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def byte_tokenizer():
    vocabulary = {symbol: id for id, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def tiny_file(folder, case=LLAMA, **options):
    return tiny_gguf.write_gguf(folder / "made.gguf", case, **options).read_bytes()


def with_long_header(writer):
    writer.add_description("x" * 600_000)


def with_tensor(name, values):
    return {"tensors": tiny_gguf.weights(LLAMA) | {name: values}}


def config_with(**changes):
    return json.dumps(LLAMA.changed(**changes).config).encode()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    hub = MockHub()
    hub.files = {
        "README.md": b"A model.",
        "config.json": config_with(),
        "generation_config.json": b"{}",
        "tokenizer.json": byte_tokenizer().to_str().encode(),
        "tokenizer_config.json": b'{"chat_template": "{{ messages[0].content }}"}',
        "tokenizer.model": b"unused",
        WEIGHTS: noise(2_000_000),
        "pytorch_model.bin": b"unused too",
        "original/config.json": b"[]",
    }
    hub.cache = tmp_path / "home/hub"
    hub.folder = hub.cache / "models--acme--tiny"
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(hub.cache.parent))
    yield hub
    hub.close()


def cached(hub):
    """The main branch's files in the cache, each checked against the hub's."""
    snapshot = hub.folder / "snapshots" / (hub.folder / "refs/main").read_text()
    files = {str(path.relative_to(snapshot)): path.read_bytes() for path in snapshot.rglob("*") if not path.is_dir()}
    assert all(data == hub.files[name] for name, data in files.items())
    return set(files)


def library_options(hub):
    return {"cache_dir": hub.cache, "endpoint": hub.url, "token": False}


def tokenizes(lowbit, **options):
    return lowbit.json("tokenize", REPO, "-p", "hi", **options)["ids"] == byte_tokenizer().encode("hi").ids


def leave_partial_download(hub, data):
    partial = hub.folder / "blobs" / f"{hub.etag(WEIGHTS)}.incomplete"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(data)
