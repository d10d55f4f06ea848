"""The hot loops of the Arm kernels keep to their targets in llvm-mca's models. Nothing here is timed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.emulators import CPUS

TOOL = Path(__file__).resolve().parents[2] / "tools/arm_loops.py"
# docs/internals/arm-kernels.md gives the reasons.
KNOWN_MISSES = [
    r"\| neon \| (fine-)?panel \|[^|]*\|[^|]*\|[^|]*\| 0 \|([^|]*\((9\d|100)%\) \|){2}",
    r"\| \w+ \| fused, several tokens \| (Hif4|Offset5) \|",
    r"\| dotprod \| trellis \| BareTrellis3 \|[^|]*\|[^|]*\| [12] \|",
]


def test_no_new_loop_spills_or_falls_below_its_bound():
    build = CPUS["cortex-a76"].build()
    if not shutil.which("llvm-mca-22") or "clang++-22" not in (build / "compile_commands.json").read_text():
        pytest.skip("needs llvm-mca 22, and a build by clang 22")
    table = subprocess.run([sys.executable, TOOL, build], capture_output=True, text=True, check=True).stdout
    assert "| i8mm | panel | Int4 |" in table
    misses = [row for row in table.splitlines() if row.endswith("| missed |")]
    assert [row for row in misses if not re.match("|".join(KNOWN_MISSES), row)] == []
