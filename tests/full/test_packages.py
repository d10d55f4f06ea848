"""What `make package`, `make macos` and `make android-aar` deliver."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.emulators import QEMU_AARCH64
from support.ports import BUILD, QUESTION, ROOT, built
from support.same_bits import logits_hash

GLIBC = re.compile(r"(lib(c|m|dl|pthread|rt|util|resolv)|ld-linux-(x86-64|aarch64))\.so\.\d")
ARM_ROOT = "/usr/aarch64-linux-gnu"
LLVM = subprocess.check_output([ROOT / "scripts/llvm_version.sh"], text=True).strip()


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def package(pattern):
    [file] = built(BUILD / "package").glob(pattern)
    return file


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folders = {architecture: tmp_path_factory.mktemp(architecture) for architecture in ("x86_64", "aarch64")}
    for architecture, folder in folders.items():
        output_of("tar", "-xf", package(f"*-linux-{architecture}.tar.gz"), "--strip-components=1", "-C", folder)
    return folders


@pytest.mark.parametrize("architecture", ["x86_64", "aarch64"])
def test_only_glibc_2_28_is_needed(unpacked, architecture):
    for file in ("bin/lowbit", "lib/liblowbit.so"):
        facts = output_of("readelf", "--dynamic", "--version-info", unpacked[architecture] / file)
        assert all(GLIBC.fullmatch(name) for name in re.findall(r"NEEDED.*\[(.*)\]", facts))
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", facts))) <= 28
    for name in ("openssl", "marked", "dompurify"):
        assert (unpacked[architecture] / f"share/doc/lowbit/licences/{name}.txt").is_file()
    verdict = output_of(BUILD / "venv/bin/auditwheel", "show", package(f"*{architecture}.whl"))
    assert int(re.search(r'tag:\s+"manylinux_2_(\d+)', " ".join(verdict.split()))[1]) <= 28


@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
def test_a_reply_in_a_root_with_glibc_alone(unpacked, smol_file, smol_reply, tmp_path):
    for library in re.findall(r"(/\S+) \(", output_of("ldd", unpacked["x86_64"] / "bin/lowbit")):
        (tmp_path / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, tmp_path / library[1:])
    for file in (unpacked["x86_64"] / "bin/lowbit", smol_file):
        shutil.copy(file, tmp_path)
    (tmp_path / "dev").mkdir()
    output_of("cp", "--archive", "/dev/urandom", tmp_path / "dev")
    reply = output_of("chroot", tmp_path, "/lowbit", "run", smol_file.name, "-p", QUESTION, "--temp", 0, "--json")
    assert json.loads(reply)["text"] == smol_reply


def test_the_wheel_installs_without_a_compiler_and_downloads(lowbit, smol, tmp_path):
    output_of(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    hidden = ("LOWBIT_LIBRARY", "PYTHONPATH", "HF_HUB_CACHE")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    env |= {"PATH": str(programs), "HF_HOME": str(tmp_path / "hub")}
    output_of(programs / "pip", "install", "--only-binary", ":all:", package("*x86_64.whl"), env=env)
    chat = "import sys, lowbit; print(*lowbit.Model(sys.argv[1]).chat(sys.argv[2], temperature=0), sep='', end='')"
    expected = lowbit.json("run", smol, "-p", QUESTION, "--temp", 0)["text"]
    assert output_of(programs / "python", "-c", chat, smol, QUESTION, env=env, cwd=tmp_path) == expected
    assert json.loads(output_of(programs / "lowbit", "selftest", "--json", env=env))["failed"] == 0


def test_the_arm_program_has_the_same_bits_with_sme(lowbit, unpacked, smol_file):
    arm = type(lowbit)(unpacked["aarch64"] / "bin/lowbit", [str(QEMU_AARCH64), "-L", ARM_ROOT, "-cpu", "max"])
    assert arm.json("inspect")["isa"] == "sme"
    assert logits_hash(arm, smol_file, length=19) == logits_hash(lowbit, smol_file, length=19)


@pytest.mark.parametrize("name", ["lowbit", "liblowbit.dylib"])
def test_macos_files_need_only_the_system(name):
    headers = output_of(f"llvm-objdump-{LLVM}", "--macho", "--private-headers", built(BUILD / "macos" / name))
    assert "ARM64" in headers and "LC_CODE_SIGNATURE" in headers
    assert re.findall(r"LC_LOAD_DYLIB\n.*\n *name (\S+)", headers) == ["/usr/lib/libSystem.B.dylib"]


def test_the_android_code_compiles_against_libcxx(tmp_path):
    sources = [*(ROOT / "src/os").glob("[lp]*/*.cpp"), ROOT / "java/jni/lowbit_jni.cpp"]
    jdk = Path(shutil.which("javac")).resolve().parents[1]
    folders = [f"-I{folder}" for folder in (ROOT / "src", ROOT / "include", jdk / "include", jdk / "include/linux")]
    compiler = built(BUILD / "toolchains/aarch64-linux-gnu.2.28/c++")
    unit = "#include <string>\n#define __ANDROID__\n" + "".join(f'#include "{source}"\n' for source in sources)
    output_of(compiler, "-std=c++20", *folders, "-c", "-o", "unit.o", "-x", "c++", "-", input=unit, cwd=tmp_path)


def test_the_layout_of_the_aar(lowbit, tmp_path):
    """This machine's libraries stand in for the NDK's."""
    for name in ("liblowbit.so", "liblowbit_jni.so"):
        (tmp_path / name).symlink_to(built(lowbit.path.with_name(name)))
    (tmp_path / "bundled").symlink_to(built(BUILD / "linux-aarch64/bundled"))
    output_of(sys.executable, ROOT / "scripts/android_archive.py", tmp_path, tmp_path / "lowbit.aar")
    with zipfile.ZipFile(tmp_path / "lowbit.aar") as archive:
        libraries = {"jni/arm64-v8a/liblowbit.so", "jni/arm64-v8a/liblowbit_jni.so"}
        assert set(archive.namelist()) == {"AndroidManifest.xml", "R.txt", "classes.jar", "proguard.txt", *libraries}
        assert ElementTree.fromstring(archive.read("AndroidManifest.xml")).get("package")
        classes = zipfile.ZipFile(io.BytesIO(archive.read("classes.jar"))).namelist()
        assert {"lowbit/Model.class", "lowbit/Native.class", "META-INF/lowbit/NOTICE"} <= set(classes)
