"""A reply from a model through every way of installing, far from the checkout.

Each way builds lowbit again, with the default build's flags and in a folder of the same relative path, so that ccache
compiles it once at most.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
QUESTION = "What is the capital of France?"
CHAT = """import sys, lowbit
for piece in lowbit.Model(sys.argv[1]).chat(sys.argv[2], temperature=0):
    print(piece, end="")"""


class Outside:
    """A folder with a copy of the source, and an environment that does not know of the checkout."""

    def __init__(self, path, default_build):
        self.path = path
        cache = dict(re.findall(r"^(\w+):\w+=(.*)$", (default_build / "CMakeCache.txt").read_text(), re.MULTILINE))
        self.options = [f"-D{name}={cache[name]}" for name in ("LOWBIT_WERROR", "LOWBIT_UNITY")]
        hidden = ("LOWBIT_LIBRARY", "PYTHONPATH", "LD_LIBRARY_PATH")
        self.env = {name: value for name, value in os.environ.items() if name not in hidden} | {
            "CCACHE_BASEDIR": str(path),
            "CMAKE_ARGS": " ".join(self.options),
            "CXX": cache["CMAKE_CXX_COMPILER"],
            "SKBUILD_BUILD_DIR": "build",
            "TMPDIR": str(path),
        }

    def attempt(self, *command, cwd=None, **variables):
        env = self.env | {name: str(value) for name, value in variables.items()}
        arguments = list(map(str, command))
        return subprocess.run(arguments, cwd=cwd or self.path, env=env, capture_output=True, text=True)

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, f"{done.args}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.path))

    def source(self):
        ignored = shutil.ignore_patterns("build", "dist", ".git", ".*_cache", "__pycache__")
        return shutil.copytree(ROOT, self.folder() / "source", ignore=ignored)

    def build(self, *options):
        source = self.source()
        self.run("cmake", "--preset", "default", "-DLOWBIT_TESTS=OFF", *self.options, *options, cwd=source)
        self.run("cmake", "--build", source / "build", "--target", "products")
        return source / "build"

    def pip_install(self, requirement):
        environment = self.folder()
        self.run(sys.executable, "-m", "venv", "--without-pip", environment)
        self.run(sys.executable, "-m", "pip", "--python", environment, "install", "--no-compile", requirement)
        return environment


@pytest.fixture(scope="module")
def outside(lowbit, tmp_path_factory):
    path = tmp_path_factory.mktemp("outside").resolve()
    yield Outside(path, lowbit.path.parent)
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def expected(lowbit, smol):
    text = lowbit.json("run", smol, "-p", QUESTION, "--temp", 0)["text"]
    assert "Paris" in text
    return text


@pytest.fixture(scope="module")
def packages(outside):
    """What CPack and `cmake --install` make. The build is then deleted, and the installed tree moved."""
    build, result = outside.build(), outside.folder()
    outside.run("cpack", "-G", "TGZ;DEB", "-B", result, cwd=build)
    outside.run("cmake", "--install", build, "--prefix", result / "first-place")
    (result / "first-place").rename(result / "installed")
    shutil.rmtree(build.parent)
    return result


@pytest.fixture
def check_program(outside, smol, expected):
    def check(*program):
        reply = outside.run(*program, "run", smol, "-p", QUESTION, "--temp", 0, "--json")
        assert json.loads(reply)["text"] == expected
        assert "--port" in outside.run(*program, "serve", "--help")

    return check


def check_extras(prefix, licences):
    for name in ("LICENSE", "NOTICE"):
        assert (licences / name).read_text() == (ROOT / name).read_text()
    for script in ("bash-completion/completions/lowbit", "zsh/*/_lowbit", "fish/vendor_completions.d/lowbit.fish"):
        assert len([*prefix.glob(f"share/{script}")]) == 1


@pytest.fixture
def check_python(outside, smol, expected, check_program):
    def check(environment):
        python = environment / "bin/python"
        assert outside.run(python, "-c", CHAT, smol, QUESTION) == expected
        check_program(environment / "bin/lowbit")
        check_program(python, "-m", "lowbit")
        [package] = environment.glob(f"lib/python3.{sys.version_info.minor}/site-packages/lowbit")
        assert (package / "py.typed").is_file()
        [record] = package.parent.glob("lowbit-*.dist-info")
        assert "License-Expression: Apache-2.0" in (record / "METADATA").read_text()
        check_extras(environment, record / "licenses")

    return check


@pytest.fixture
def check_example(outside, smol, expected):
    def check(program, model=smol, **variables):
        assert outside.run(program, model, QUESTION, **variables) == expected + "\n"

    return check


def build_example(outside, prefix):
    project = shutil.copytree(ROOT / "examples/c", outside.folder() / "project")
    outside.run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"lowbit_DIR:PATH={prefix}/" in (project / "build/CMakeCache.txt").read_text()
    outside.run("cmake", "--build", project / "build")
    return project / "build/reply"


def test_a_wheel(outside, check_python):
    source, dist = outside.source(), outside.folder()
    # This builds the wheel from the source distribution, so it tests that too.
    outside.run(sys.executable, "-m", "build", "--outdir", dist, source)
    shutil.rmtree(source)
    [wheel] = dist.glob("lowbit-*-py3-none-linux_*.whl")
    check_python(outside.pip_install(wheel))


def test_pip_install_from_git(outside, check_python):
    source = outside.source()
    outside.run("git", "init", cwd=source)
    outside.run("git", "add", "--all", cwd=source)
    outside.run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Test", cwd=source)
    environment = outside.pip_install(f"git+{source.as_uri()}")
    shutil.rmtree(source)
    check_python(environment)


def test_the_archive(outside, packages, check_program, check_example):
    [archive], prefix = packages.glob("lowbit-*.tar.gz"), outside.folder()
    outside.run("tar", "-xf", archive, "--strip-components=1", "-C", prefix)
    check_program(prefix / "bin/lowbit")
    check_extras(prefix, prefix / "share/doc/lowbit")
    check_example(build_example(outside, prefix))


def test_the_deb(outside, packages, check_program, check_example):
    [deb], root = packages.glob("lowbit_*.deb"), outside.folder()
    outside.run("dpkg-deb", "--extract", deb, root)
    check_program(root / "usr/bin/lowbit")
    check_extras(root / "usr", root / "usr/share/doc/lowbit")
    check_example(build_example(outside, root / "usr"))
    depends = outside.run("dpkg-deb", "--field", deb, "Depends")
    for name in ("libc6", "libstdc++6", "libcurl", "libedit", "libpcre2-8", "libssl", "libutf8proc"):
        assert name in depends
    assert "-dev" not in depends


def test_find_package(outside, packages, check_program, check_example):
    check_program(packages / "installed/bin/lowbit")
    check_example(build_example(outside, packages / "installed"))


def test_pkg_config(outside, packages, check_example):
    [pc], program = packages.glob("installed/**/lowbit.pc"), outside.folder() / "example"
    flags = outside.run("pkg-config", "--cflags", "--libs", "lowbit", PKG_CONFIG_PATH=pc.parent)
    outside.run("cc", ROOT / "examples/c/reply.c", "-o", program, *shlex.split(flags))
    check_example(program, LD_LIBRARY_PATH=pc.parent.parent)


def test_a_library_for_apps_needs_no_network_code(outside, lowbit, smol, check_example):
    absent = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("CLI11", "CURL", "OpenSSL")]
    build = outside.build("-DLOWBIT_HUB=OFF", "-DLOWBIT_SERVER=OFF", "-DLOWBIT_PROGRAM=OFF", *absent)
    prefix = outside.folder()
    outside.run("cmake", "--install", build, "--prefix", prefix)
    [library] = prefix.glob("**/liblowbit.so")
    linked = outside.run("ldd", library)
    assert "libpcre2" in linked and not re.search("curl|ssl|crypto|libedit", linked)
    assert not (prefix / "bin").exists()
    lowbit("pack", smol, "-o", prefix / "smol.lowbit")
    check_example(build_example(outside, prefix), prefix / "smol.lowbit")


def test_every_missing_package_is_named(outside):
    command = "cmake", "--preset", "default", "-DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON", "-DLOWBIT_SERVER=OFF"
    done = outside.attempt(*command, cwd=outside.source(), PKG_CONFIG_LIBDIR=outside.folder(), PKG_CONFIG_PATH="")
    assert done.returncode != 0
    assert "sudo apt-get install libfmt-dev libpcre2-dev libutf8proc-dev libedit-dev\n" in done.stderr
