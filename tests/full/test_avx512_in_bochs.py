"""The build's own AVX-512 objects, on an emulated Tiger Lake. qemu's user mode has no AVX-512, so a whole PC boots."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent.parent
SOURCE = ROOT / "tests/bare_metal"
PROGRAM = [SOURCE / "digest.cpp", ROOT / "src/layout/packer.cpp", ROOT / "src/layout/ternary_packer.cpp"]
COMPILE = ["g++", "-std=c++20", "-O2", "-ffp-contract=off", f"-I{ROOT / 'src'}"]
BARE = ["-DLOWBIT_BARE_METAL", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-static", "-nostdlib"]
CYLINDER_BYTES = 16 * 63 * 512
MACHINE = """
megs: 64
cpu: model=tigerlake, reset_on_triple_fault=0
ata0-master: type=disk, path=disk, mode=flat
boot: disk
port_e9_hack: enabled=1
display_library: term
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
log: log
"""

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")


def digests(output):
    return [line[line.index("digest ") :] for line in output.splitlines() if "digest " in line]


def test_avx512_gives_the_portable_bits(lowbit, tmp_path):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", **options)

    def build(*command):
        done = run(*command)
        assert done.returncode == 0, done.stderr

    def kernels(isa):
        return lowbit.path.parent / f"src/CMakeFiles/lowbit_kernels.dir/kernels/{isa}/kernels.cpp.o"

    build(*COMPILE, *PROGRAM, kernels("portable"), "-o", "host")
    expected = digests(run("./host").stdout)
    assert len(expected) > 60

    link = ["-T", SOURCE / "program.ld", "-Wl,--build-id=none", "-o", "program.elf"]
    build(*COMPILE, *BARE, *PROGRAM, kernels("avx512"), kernels("avx512vnni"), *link)
    build("objcopy", "-O", "binary", "program.elf", "program")
    build("gcc", "-c", SOURCE / "boot.S", "-o", "boot.o")
    build("ld", "-Ttext=0x7C00", "-e", "0x7C00", "--oformat=binary", "boot.o", "-o", "boot")
    image = (tmp_path / "boot").read_bytes() + (tmp_path / "program").read_bytes()
    assert len(image) < 2 << 20, "the boot sector reads 2 MB"
    (tmp_path / "disk").write_bytes(image.ljust(10 * CYLINDER_BYTES, b"\0"))
    (tmp_path / "machine").write_text(MACHINE)

    # Debian's Bochs starts in its debugger.
    emulated = run(
        "bochs", "-q", "-f", "machine", input="continue\nquit\n", env=os.environ | {"TERM": "xterm"}, timeout=900
    )
    assert digests(emulated.stdout) == 2 * expected, emulated.stderr
