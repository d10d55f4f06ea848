"""Each parser under AddressSanitizer and UndefinedBehaviorSanitizer: on sound inputs, and under libFuzzer."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SECONDS = os.environ.get("FUZZ_SECONDS", "30")
MODEL_SOURCES = ["model/**/*.cpp", "model/blocks/*.h", "formats/*.cpp"]
# The words that a parser compares its input with are the string literals of its source.
SOURCES = {
    "gguf": [
        *MODEL_SOURCES,
        "io/gguf*.cpp",
        "text/tokenizer/gguf_*.cpp",
        "text/markers.h",
        "text/*.cpp",
    ],
    "safetensors": [*MODEL_SOURCES, "io/safetensors.cpp", "io/model_folder.cpp"],
    "embedder": [*MODEL_SOURCES, "engine/embedding/*.cpp"],
    "adapter": ["io/adapter_checkpoint.cpp"],
    "importance": ["io/importance_matrix.cpp"],
    "packed": [*MODEL_SOURCES, "io/packed/*.cpp"],
    "state": ["formats/*.cpp"],
    "npy": ["io/npy.cpp"],
    "picture": ["io/pictures/*.cpp"],
    "tokenizer": ["text/tokenizer/*.cpp", "text/*.cpp"],
    "sentencepiece": ["text/tokenizer/sentencepiece_*.cpp", "text/named_tokens.cpp", "text/chat_template_source.cpp"],
    "jinja": ["text/jinja/*.cpp", "text/chat_messages.cpp"],
    "schema": ["text/grammar/**/*.cpp"],
    "reply": ["chat/dialect*.cpp", "chat/dialects/*.cpp", "chat/calls/*.cpp"],
    "history": ["chat/*.cpp", "chat/history/*.cpp", "text/chat_messages.cpp"],
    "option": ["base/wildcards.cpp", "base/decimal.h", "base/percent_encoding.h", "ops/tuning_options.cpp"],
    "hub": ["io/hub/*.cpp"],
    "rotation": ["io/rotation_list.cpp"],
    "stored_chat": ["chat/transcript.cpp", "io/stores/ollama_manifest.cpp", "text/model_defaults.cpp"],
    "request": ["server/protocols/*.cpp", "server/fields/*.cpp"],
    "terminal": ["text/display/markdown_stream.cpp", "cli/chat/chat_input.cpp", "cli/respelling.cpp"],
    "journal": [],
    "cache_files": ["io/tuning_file.cpp", "cli/running_models.cpp"],
}


def write_dictionary(target, path):
    source = "".join(file.read_text() for pattern in SOURCES[target] for file in (ROOT / "src").glob(pattern))
    words = set(re.findall(r'(?<!#include )"([!#-\[\]-~]{2,48})"', source))
    path.write_text("".join(f'"{word}"\n' for word in sorted(words)))
    return path


def fuzz(preset, target, *arguments):
    """Returns the log. The inputs' files go to memory where they can, which is several times quicker."""
    scratch = {"TMPDIR": "/dev/shm"} if os.access("/dev/shm", os.W_OK) else {}
    command = [ROOT / "build" / preset / "tests/fuzzer", f"--target={target}", *arguments]
    done = subprocess.run(command, env=os.environ | scratch, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr[-8000:]
    return done.stderr


def test_seeds(target, write_seeds, tmp_path):
    seeds = write_seeds(tmp_path)
    assert fuzz("parsers", target, *seeds).count("Executed") == len(seeds) > 0


@pytest.mark.slow
def test_search(target, write_seeds):
    """What it learns stays in build/fuzz/corpus, and the input of a fault lands beside that."""
    folder = ROOT / "build/fuzz/corpus"
    write_seeds(folder / target)
    options = [f"-max_total_time={SECONDS}", "-timeout=60", "-malloc_limit_mb=100", "-entropic_scale_per_exec_time=1"]
    options.append(f"-artifact_prefix={folder}/{target}-")
    if SOURCES[target]:
        options.append(f"-dict={write_dictionary(target, folder / f'{target}.dict')}")
    assert "DONE" in fuzz("fuzz", target, *options, folder / target)
