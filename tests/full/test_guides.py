"""Follows each guide as a reader would: its `sh` and `python` blocks run in order, as they are written."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.servers import Server

ROOT = Path(__file__).resolve().parents[2]
# What each guide's examples must print, in this order.
PRINTED = {
    "getting-started": ["9:40", "packed copy", "frees"],
    "switching": ['"content":"[^"]*Paris', "[Rr]iver", "decode"],
    "agents": ['calling get_weather {"city": ?"Oslo"}', "14", "city='Lisbon' nights=3"],
    "search": [r"^0\.\d+ Dogs", "Refunds", "[Pp]ier 3", "Sources: passages.txt"],
    "shrinking": ["Paris", "Paris", r"^KL +0\.0", r"^KL +0\.[12]"],
    "shipping": ["Paris", "Rome"],
}


@pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.stem)
def test_the_examples_work(lowbit, guide, tmp_path):
    for name in ("docs", "examples", "include"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").symlink_to(lowbit.path.parent)
    env = os.environ | {
        "PATH": f"{lowbit.path.parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
        "LOWBIT_LIBRARY": str(lowbit.path.with_name("liblowbit.so")),
    }
    printed, address = "", ""
    with ExitStack() as servers:
        for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", guide.read_text(), re.DOTALL | re.MULTILINE):
            # The reader leaves a server running in another terminal. Here it takes a port that is free.
            if block.startswith("lowbit serve"):
                address = servers.enter_context(Server(lowbit, *shlex.split(block)[2:], "--port", 0)).url
                continue
            interpreter = [sys.executable, "-c"] if language == "python" else ["bash", "-euo", "pipefail", "-c"]
            command = [*interpreter, re.sub(r"http://127\.0\.0\.1:\d+", address, block)]
            done = subprocess.run(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True)
            assert done.returncode == 0, block + done.stderr.decode()
            printed += done.stdout.decode()
    print(printed)
    assert re.search(".*".join(PRINTED[guide.stem]), printed, re.DOTALL | re.MULTILINE)
