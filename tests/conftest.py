"""Fixtures shared by tests/cli, tests/emulated and tests/full."""

import functools
import json
import os
import re
import subprocess
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import pytest
from support import c_library, emulators

ROOT = Path(__file__).resolve().parent.parent
LLAMA_CPP = Path(os.environ.get("LLAMA_CPP_DIR", ROOT / "build/llama.cpp")).resolve()
# The reference is transformers' own PyTorch code, not the kernels that it would otherwise download.
os.environ["USE_HUB_KERNELS"] = "0"


class Program:
    """Runs lowbit as a user would. `env` adds to the environment; a value of None removes the variable."""

    def __init__(self, path, emulator=()):
        self.path = Path(path).resolve()
        self.emulator = emulator or (("wine",) if self.path.suffix == ".exe" else ())
        if not self.path.is_file():
            pytest.fail(f"{self.path} is not built: run `make test`", pytrace=False)

    @functools.cached_property
    def is_sanitized(self):
        """Such a build takes several times the memory and far more address space, so neither can be judged by it."""
        return re.search(rb"__[at]san_init", self.path.read_bytes()) is not None

    def within(self, memory, cpu_seconds):
        """The same program, allowed this many bytes of heap, stacks and private pages, and killed if it spins."""
        limits = ("prlimit", f"--data={memory}", f"--cpu={cpu_seconds}")
        return self if self.is_sanitized else Program(self.path, (*limits, *self.emulator))

    def command(self, *args):
        return [*self.emulator, str(self.path), *map(str, args)]

    def run(self, *args, env=None, input=None):
        """Whatever the status. Output is decoded as strict UTF-8, with its line ends as they were written."""
        variables = {name: str(value) for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        data = input.encode() if isinstance(input, str) else input
        stdin = subprocess.DEVNULL if data is None else None
        done = subprocess.run(self.command(*args), env=variables, input=data, stdin=stdin, capture_output=True)
        return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())

    def __call__(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, f"status {done.returncode}: {done.stderr}"
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def fails(self, *args, **options):
        """Asserts a refusal, and returns its one line. Notices may come before that line, but nothing after."""
        done = self.run(*args, **options)
        assert done.returncode == 1, f"status {done.returncode}: {done.stderr}"
        lines = done.stderr.splitlines()
        errors = [line for line in lines if "error:" in line]
        assert len(errors) == 1 and errors[0] == lines[-1], done.stderr
        return errors[0]


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Keeps the packed copies of hub models out of the user's cache, and the user's other stores out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOWBIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        for variable in ("OLLAMA_MODELS", "LMSTUDIO_HOME"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("store")))
        yield


@pytest.fixture(scope="session")
def lowbit():
    return Program(os.environ.get("LOWBIT", ROOT / "build/lowbit"))


@pytest.fixture(scope="session")
def library(lowbit):
    return c_library.Library(lowbit.path.with_name("liblowbit.so"))


@pytest.fixture(scope="session")
def lowbit_on():
    """`lowbit_on("cortex-a76")` is the program on that one of emulators.CPUS. On Arm it takes only paths."""

    def program(name):
        cpu = emulators.CPUS[name]
        return Program(cpu.build() / "lowbit", cpu.command())

    return program


@pytest.fixture(scope="session")
def smol():
    return "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="session")
def llama_cpp_source():
    if not (LLAMA_CPP / "src").is_dir():
        subprocess.run([ROOT / "tools/build_llama_cpp.sh", LLAMA_CPP, "--source-only"], check=True)
    return LLAMA_CPP / "src"


@pytest.fixture(scope="session")
def llama_cpp_bin():
    """The folder of llama-quantize, llama-bench and the rest. Building them takes some minutes, once."""
    folder = LLAMA_CPP / "build/bin"
    names = ("bench", "batched-bench", "perplexity", "quantize", "tokenize")
    if not all((folder / f"llama-{name}").is_file() for name in names):
        subprocess.run([ROOT / "tools/build_llama_cpp.sh", LLAMA_CPP], check=True)
    return folder


@pytest.fixture
def scripted(lowbit, tmp_path):
    """Starts a server on a model that says the given pieces. It takes the arguments of `write_scripted`."""
    from support.scripted_model import write_scripted
    from support.servers import Server

    numbers = count()
    with ExitStack() as servers:

        def start(pieces, *args, flags=(), **options):
            model = write_scripted(tmp_path / f"model{next(numbers)}", pieces, *args, **options)
            return servers.enter_context(Server(lowbit, model, "-t", 1, "--temp", 0, "-n", 400, *flags))

        yield start


@pytest.fixture
def terminal(lowbit):
    """Starts the program on a pseudo-terminal. It takes the options of `Terminal`."""
    from support.terminal import Terminal

    with ExitStack() as opened:
        yield lambda *args, **options: opened.enter_context(closing(Terminal(lowbit.command(*args), **options)))
