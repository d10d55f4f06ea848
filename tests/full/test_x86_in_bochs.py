"""The build's own objects for AVX-512 and AVX-VNNI. qemu's user mode has neither, so a whole PC boots."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent.parent
SOURCE = ROOT / "tests/bare_metal"
LAYOUT = [ROOT / f"src/layout/{name}.cpp" for name in ("codebook_tables", "packer", "ternary_packer")]
PROGRAM = [SOURCE / "digest.cpp", *LAYOUT]
COMPILE = ["g++", "-std=c++20", "-O2", "-ffp-contract=off", f"-I{ROOT / 'src'}"]
BARE = ["-DLOWBIT_BARE_METAL", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-static", "-nostdlib"]
CYLINDER_BYTES = 16 * 63 * 512
MACHINE = """
megs: 64
ata0-master: type=disk, path=disk, mode=flat
boot: disk
port_e9_hack: enabled=1
speaker: enabled=0
panic: action=fatal
log: log
"""
TIGER_LAKE = """
cpu: model=tigerlake, reset_on_triple_fault=0
display_library: term
sound: driver=dummy
"""
SAPPHIRE_RAPIDS = """
cpu: model=sapphire_rapids, reset_on_triple_fault=0
display_library: nogui
"""

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 build")


def digests(output):
    return [line[line.index("digest ") :] for line in output.splitlines() if "digest " in line]


def run(folder, *command, **options):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", **options)


@pytest.fixture(scope="module")
def folder(lowbit, tmp_path_factory):
    """Holds the program for this machine, and the disk that boots it."""
    folder = tmp_path_factory.mktemp("bochs")

    def build(*command):
        done = run(folder, *command)
        assert done.returncode == 0, done.stderr

    def kernels(*isas):
        return [lowbit.path.parent / f"src/CMakeFiles/lowbit_kernels.dir/kernels/{isa}/kernels.cpp.o" for isa in isas]

    build(*COMPILE, *PROGRAM, *kernels("portable"), "-o", "host")
    link = ["-T", SOURCE / "program.ld", "-Wl,--build-id=none", "-o", "program.elf"]
    build(*COMPILE, *BARE, *PROGRAM, *kernels("avxvnni", "avx512", "avx512vnni"), *link)
    build("objcopy", "-O", "binary", "program.elf", "program")
    build("gcc", "-c", SOURCE / "boot.S", "-o", "boot.o")
    build("ld", "-Ttext=0x7C00", "-e", "0x7C00", "--oformat=binary", "boot.o", "-o", "boot")
    image = (folder / "boot").read_bytes() + (folder / "program").read_bytes()
    assert len(image) < 4 << 20, "the boot sector reads 4 MB"
    (folder / "disk").write_bytes(image.ljust(10 * CYLINDER_BYTES, b"\0"))
    return folder


def emulate(folder, bochs, machine):
    (folder / "machine").write_text(MACHINE + machine)
    # Debian's Bochs starts in its debugger.
    options = {"input": "continue\nquit\n", "env": os.environ | {"TERM": "xterm"}, "timeout": 900}
    return run(folder, bochs, "-q", "-unlock", "-f", "machine", **options)


def test_avx512_gives_the_portable_bits(folder):
    expected = digests(run(folder, "./host").stdout)
    assert len(expected) > 60
    emulated = emulate(folder, "bochs", TIGER_LAKE)
    assert digests(emulated.stdout) == 2 * expected, emulated.stderr


@pytest.mark.skipif("LOWBIT_BOCHS3" not in os.environ, reason="needs a later Bochs; see docs/internals/development.md")
def test_avxvnni_gives_the_portable_bits(folder):
    expected = digests(run(folder, "./host", "tiles").stdout)
    emulated = emulate(folder, os.environ["LOWBIT_BOCHS3"], SAPPHIRE_RAPIDS)
    lines = digests(emulated.stdout)
    assert set(lines) <= set(expected)
    # The table ends with the rows of this encoding.
    assert sum(line.startswith("digest i2_s i2_s-panel") for line in lines) == 1, emulated.stderr
