"""Granite 3.1 1B-A400M, a published model with experts: against `transformers`, and on 4-bit weights."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from support.packed_files import pack
from support.servers import Server
from support.tiny_models import FULL_PRECISION

ROOT = Path(__file__).resolve().parents[2]
WIKITEXT = os.environ.get("LOWBIT_WIKITEXT")
TEXT = WIKITEXT or ROOT / "docs/internals/architecture.md"
WINDOWS = ("-c", "512", "--chunks", "2")
# From tools/reference_perplexity.py, with transformers 5.17.
ON_WIKITEXT = 8.937543
QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def folder():
    return snapshot_download("ibm-granite/granite-3.1-1b-a400m-instruct", allow_patterns=["*.json", "*.safetensors"])


@pytest.fixture(scope="module")
def packed(lowbit, folder, tmp_path_factory):
    return pack(lowbit, folder, tmp_path_factory.mktemp("granite") / "q4_0.lowbit", "--weights", "q4_0")


def test_perplexity_at_full_precision(lowbit, folder):
    expected = ON_WIKITEXT
    if not WIKITEXT:
        command = [sys.executable, ROOT / "tools/reference_perplexity.py", folder, TEXT, *WINDOWS]
        expected = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["perplexity"]
    result = lowbit.json("eval", folder, "--text", TEXT, *WINDOWS, *FULL_PRECISION)
    assert result["perplexity"] == pytest.approx(expected, rel=1e-4)


def test_run_chat_and_serve_give_one_answer(lowbit, packed):
    answer = lowbit.json("run", packed, "-p", QUESTION, "--temp", 0, "-n", 40)["text"]
    assert "Paris" in answer
    assert lowbit("chat", packed, "--temp", 0, "-n", 40, input=QUESTION).stdout.strip() == answer.strip()
    with Server(lowbit, packed) as server:
        assert server.chat(QUESTION, temperature=0, max_tokens=40).choices[0].message.content == answer


def test_every_instruction_set_gives_one_hash(lowbit, packed):
    options = ("eval", packed, "--text", TEXT, "-c", 40, "--chunks", 1)
    isas = lowbit.json("inspect")["available_isas"]
    assert len({lowbit.json(*options, "--isa", isa)["logits_hash"] for isa in isas}) == 1
