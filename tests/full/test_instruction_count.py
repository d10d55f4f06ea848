"""The clock of tools/count_instructions.py, on a program whose instructions can be counted by hand."""

import runpy
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from support import emulators

TOOL = Path(__file__).resolve().parents[2] / "tools/count_instructions.py"
QEMU = emulators.QEMU_AARCH64
COMPILER = shutil.which("aarch64-linux-gnu-gcc")

pytestmark = [
    pytest.mark.skipif(not emulators.runs_sme(), reason="needs qemu 10.2"),
    pytest.mark.skipif(not COMPILER, reason="needs aarch64-linux-gnu-gcc"),
]

# Reads the monotonic clock before and after a call, and writes the two timespecs to its output.
PROGRAM = r"""
.macro syscall number, first, offset
    mov x0, \first
    add x1, sp, \offset
    mov x8, \number
    svc 0
.endm

.global _start
.type _start, function
_start:
    sub sp, sp, 32
    syscall 113, 1, 0
    bl spin
    syscall 113, 1, 16
    mov x2, 32
    syscall 64, 1, 0
    syscall 93, 0, 0
.size _start, . - _start

.type spin, function
spin:
    ldr x3, =TURNS
1:  subs x3, x3, 1
    b.ne 1b
    ret
.size spin, . - spin
"""


@pytest.mark.parametrize("turns", [1, 600_000_000], ids=["one turn", "over a second"])
def test_the_clock_ticks_once_per_instruction(tmp_path, turns):
    source, program = tmp_path / "spin.S", tmp_path / "spin"
    source.write_text(PROGRAM)
    subprocess.run([COMPILER, "-nostdlib", "-static", f"-DTURNS={turns}", source, "-o", program], check=True)
    emulator = runpy.run_path(str(TOOL))["Emulator"](Path(QEMU), tmp_path)

    output = subprocess.run(emulator.command("cortex-a53", program), check=True, capture_output=True).stdout

    in_start, in_spin = 5, 2 * turns + 2
    assert list(struct.iter_unpack("<qq", output)) == [(0, 5), divmod(5 + in_start + in_spin, 10**9)]
    assert emulator.functions(in_start + in_spin) == {"_start": in_start, "spin": in_spin}
