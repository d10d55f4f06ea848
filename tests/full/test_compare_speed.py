"""tools/compare_speed.py drives llama.cpp's real programs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / "tools"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("shape") / "gemma.gguf"
    subprocess.run([sys.executable, TOOLS / "shape_model.py", "gemma-3-270m", path], check=True)
    yield path
    path.unlink()


@pytest.mark.parametrize("work, phases", [("-p 40", 2), ("-p 8 -d 16 --kv q8_0", 2), ("--parallel 2", 1)])
def test_every_kind_of_work_gives_ratios(lowbit, llama_cpp_bin, model, work, phases):
    programs = ["--lowbit", lowbit.path, "--llama-cpp", llama_cpp_bin / "llama-bench"]
    command = [sys.executable, TOOLS / "compare_speed.py", *programs, *work.split(), "-n", "2", "-r", "1", model]
    rows = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    assert rows[2].startswith("| gemma | lowbit |") and rows[2].count("of the ceiling") == phases
    assert rows[3].startswith("| gemma | llama.cpp |") and len(re.findall(r"\d\.\d\dx", rows[3])) == phases
