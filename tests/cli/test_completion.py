"""`lowbit completion`, as the real shells use it once it is installed."""

import os
import pty
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROJECT = f"""cmake_minimum_required(VERSION 3.22)
project(completions NONE)
set(PROJECT_SOURCE_DIR "{ROOT}")
include("{ROOT}/cmake/completions.cmake")
lowbit_install_completions(share)
"""
# Control-T prints the line as it stands, and clears it.
SETUP = {
    "bash": """source "$SHARE/bash-completion/completions/lowbit"
show() { echo "<<$READLINE_LINE>>"; READLINE_LINE=; }; bind -x '"\\C-t": show'
""",
    "zsh": """fpath=($SHARE/zsh/site-functions ${(M)fpath:#*/(Completion|Completion/(Base|Unix|Zsh)|*/functions)})
autoload -U compinit; compinit -uD; bindkey -e
show() { print -r "<<$BUFFER>>"; BUFFER=; }; zle -N show; bindkey '^T' show
""",
}


def install(folder, prefix):
    """With no compiler and no program, as a cross build must."""
    (folder / "CMakeLists.txt").write_text(PROJECT)
    subprocess.run(["cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja"], check=True, capture_output=True)
    subprocess.run(["cmake", "--install", folder / "build", "--prefix", prefix], check=True, capture_output=True)
    return prefix / "share"


@pytest.fixture(scope="module")
def home(lowbit, tmp_path_factory):
    """The options of subprocess for a user who has installed lowbit, and has one file."""
    folder = tmp_path_factory.mktemp("home")
    share = install(folder, folder / "a prefix")
    (folder / "files").mkdir()
    (folder / "files/my model.gguf").touch()
    (folder / "bin").mkdir()
    (folder / "bin/lowbit").symlink_to(lowbit.path)
    # Without this folder, fish reads every manual page in the background.
    (folder / ".local/share/fish/generated_completions").mkdir(parents=True)
    env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "HOME": folder, "SHARE": share, "XDG_DATA_DIRS": share}
    return {"cwd": folder / "files", "env": env | {"TERM": "vt100", "LANG": "C.UTF-8"}}


def need(shell):
    if shutil.which(shell) is None:
        pytest.skip(f"{shell} is not installed")


def read_line_shown(terminal):
    output = ""
    while not (shown := re.search(r"<<(lowbit.*)>>", output)):
        assert select.select([terminal], [], [], 120)[0], output
        output += os.read(terminal, 4096).decode()
    return shown[1].strip()


def fish_offers(home, line):
    done = subprocess.run(["fish", "-c", "complete -C $argv[1]", line], capture_output=True, text=True, **home)
    assert done.stderr == ""
    return [offer.split("\t")[0] for offer in done.stdout.splitlines()]


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def press_tab(request, home):
    """Gives the line as it is after a tab at its end."""
    shell = request.param
    need(shell)
    if shell == "fish":

        def complete(line):
            start, word = line.rsplit(" ", 1)
            offers = [offer for offer in fish_offers(home, line) if offer.startswith(word)]
            return f"{start} " + offers[0].replace(" ", "\\ ").rstrip(",") if len(offers) == 1 else line.strip()

        yield complete
        return
    setup = home["env"]["HOME"] / f".{shell}rc"
    setup.write_text(SETUP[shell] + "PS1='ready> '\n")
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    command = ["bash", "--rcfile", setup, "-i"] if shell == "bash" else ["zsh", "-d", "-i"]
    with subprocess.Popen(command, start_new_session=True, **streams, **home) as process:

        def complete(line):
            os.write(terminal, f"{line}\t\x14".encode())
            return read_line_shown(terminal).rstrip(",=")

        yield complete
        process.kill()
    os.close(terminal)
    os.close(other_end)


@pytest.mark.parametrize(
    ("typed", "added"),
    [
        ("quan", "tize"),
        ("--vers", "ion"),
        ("run my", "\\ model.gguf"),
        ("run m --screen", "-head"),
        ("run m -f my", "\\ model.gguf"),
        ("run m --raw --weights iq4_n", "l"),
        ("run m --weights=ke", "ep"),
        ("run m -ctk q8", "_0"),
        ("run m --isa por", "table"),
        ("run m --think of", "f"),
        ("run m -n my", ""),
        ("pack m --target hv", "x"),
        ("quantize m --method gp", "tq"),
        ("compare m --formats hif4,mxi", "nt8"),
        ("cache rem", "ove"),
        ("completion z", "sh"),
    ],
)
def test_a_tab(press_tab, typed, added):
    assert press_tab(f"lowbit {typed}") == f"lowbit {typed}{added}"


def bash_offers(home, *words):
    script = 'eval "$(lowbit completion bash)"; COMP_WORDS=(lowbit "$@"); COMP_CWORD=$#; _lowbit; echo ${COMPREPLY[@]}'
    return set(subprocess.check_output(["bash", "-c", script, "bash", *words], text=True, **home).split())


def test_every_command_and_flag_of_the_help_is_offered(lowbit, home):
    commands = re.findall(r"^  ([a-z]+)  ", lowbit("help").stdout, re.MULTILINE)
    assert len(commands) > 12 and bash_offers(home, "") == set(commands)
    for command in commands:
        flags = {flag for option in lowbit.json("help", command)["options"] for flag in option["flags"]}
        assert bash_offers(home, command, "-") == flags, command


@pytest.mark.parametrize(
    ("command", "flag", "others"),
    [
        ("run m -p a", "--weights", {"keep"}),
        ("run m -p a", "--activations", {"auto"}),
        ("run m -p a", "--kv", set()),
        ("run m -p a", "--ternary-kernel", {"auto"}),
        ("run m -p a", "--speculation", set()),
        ("pack m -o m.lowbit", "--target", set()),
        ("quantize m -o m.lowbit --weights q4_0", "--method", set()),
    ],
)
def test_the_names_offered_are_those_that_a_refusal_lists(lowbit, home, command, flag, others):
    refusal = lowbit.run(*command.split(), flag, "z80").stderr.strip()
    listed = re.search(r".*(?:one of:?|among|takes|choose) (.*?)(?:, or join.*|, not .*)?$", refusal)[1]
    assert bash_offers(home, command.split()[0], flag, "") == set(re.split(", | or ", listed)) | others


def test_json_and_an_unknown_shell(lowbit):
    assert lowbit.json("completion", "fish") == {"shell": "fish", "script": lowbit("completion", "fish").stdout}
    for arguments in ((), ("csh",)):
        done = lowbit.run("completion", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and "bash, zsh or fish" in done.stderr


@pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="only Debian's zsh has this folder")
def test_under_usr_zsh_has_debians_folder(tmp_path):
    assert (install(tmp_path, tmp_path / "usr") / "zsh/vendor-completions/_lowbit").is_file()
