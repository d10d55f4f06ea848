"""The CPUs that qemu stands in for."""

import functools
import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[2] / "build"
QEMU_AARCH64 = Path(os.environ.get("LOWBIT_QEMU_AARCH64", BUILD / "emulator/qemu-aarch64"))


@functools.cache
def version_of(qemu):
    banner = subprocess.run([qemu, "--version"], capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.search(r"(\d+)\.(\d+)", banner[banner.index("version") :]).groups()))


def runs_sme():
    return QEMU_AARCH64.exists() and version_of(QEMU_AARCH64) >= (10, 1)


def sme_was_built(build):
    return "LOWBIT_BUILDS_SME:INTERNAL=1" in (build / "CMakeCache.txt").read_text()


@dataclass(frozen=True)
class Cpu:
    model: str
    isa: str  # The one that the program must choose.
    machine: str = "aarch64"
    older_model: str = ""  # For a qemu that lacks the model.

    def build(self):
        if platform.machine() == self.machine:
            return BUILD
        if self.machine != "aarch64":
            pytest.skip(f"needs a build for {self.machine}")
        return Path(os.environ.get("LOWBIT_ARM_BUILD", BUILD / "aarch64"))

    def command(self):
        if self.machine != "aarch64":
            return [f"qemu-{self.machine}", "-cpu", self.model]
        if self.isa == "sme" and not (runs_sme() and sme_was_built(self.build())):
            pytest.skip("sme needs qemu 10.1 or later, and a build by clang 19 or later")
        return [str(QEMU_AARCH64), "-cpu", self.model if runs_sme() else self.older_model or self.model]


def sme(bits):
    """Without FA64, NEON in streaming mode is an illegal instruction, as it is on real cores."""
    return Cpu(f"max,sme_fa64=off,sme-default-vector-length={bits // 8}", "sme")


CPUS = {
    "nehalem": Cpu("Nehalem,check=off", "portable", "x86_64"),
    "cortex-a53": Cpu("cortex-a53", "neon"),
    "cortex-a76": Cpu("cortex-a76", "dotprod"),
    "cortex-a710": Cpu("cortex-a710", "i8mm", older_model="max,sme=off"),
    **{f"sme-{bits}": sme(bits) for bits in (128, 256, 512, 2048)},
}


def cpus(*quick):
    """Parameters for every CPU. All but those named are slow."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in CPUS]
