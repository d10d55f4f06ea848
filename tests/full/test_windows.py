"""`make windows` under Wine, against this machine's own build."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import tiny_models as tiny
from support.ports import BUILD, QUESTION, ROOT, built
from support.same_bits import logits_hash
from support.servers import Server
from support.tiny_cases import CASES

WINDOWS = BUILD / "windows"
SYSTEM_LIBRARIES = {"advapi32", "bcrypt", "crypt32", "kernel32", "msvcrt", "mswsock", "shell32", "user32", "ws2_32"}
COMMAND_LINE_TESTS = "benchmark cast embeddings file_variants hub_download hub_files packed run serve_wire"
COMMAND_LINE_TESTS += " special_tokens tokenizer trellis"
# Those of them that need Linux's library, links, limits, long command lines, or slashes in a printed path.
LINUX_ONLY = [
    "python_gives_the_same_bits",
    "decoding_follows_the_manual",
    "beats_any_rounding",
    "a_spike_a_constant",
    "an_interrupted_download_leaves_only",
    "a_blob_that_is_linked_to",
    "a_full_disk",
    "a_file_gives_a_row_for_each_line",
    "a_split_source_comes_back",
    "a_url_names_the_model",
    "a_url_of_another_revision",
]
OPEN_BY_THE_LIBRARY = r"""
#include <lowbit.h>
#include <stdio.h>
int main(void) {
  lowbit_model* model;
  lowbit_session* session;
  if (lowbit_model_load("模型/小.lowbit", 0, &model) || lowbit_session_create(model, 0, &session) ||
      lowbit_session_save(session, "模型/状态") || lowbit_session_restore(session, "模型/状态")) {
    return puts(lowbit_last_error()), 1;
  }
}
"""


@pytest.fixture(scope="module")
def wine():
    """One server stays up for all the tests, since each start takes seconds."""
    settings = {
        "WINEPREFIX": BUILD / "wine",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
        "LC_ALL": "C.UTF-8",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, str(value))
        (BUILD / "wine").mkdir(exist_ok=True)
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(["wineserver", "--persistent"], **quiet)
        subprocess.run(["wineboot"], check=True, **quiet)
        yield
        subprocess.run(["wineserver", "--kill"])


@pytest.fixture(scope="module")
def windows(wine, lowbit):
    return type(lowbit)(built(WINDOWS / "lowbit.exe"))


@pytest.mark.parametrize("name", ["lowbit.exe", "lowbit.dll"])
def test_it_needs_only_what_windows_has(name):
    headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", built(WINDOWS / name)], text=True)
    assert {"kernel32"} <= set(re.findall(r"dll name: (\S+)\.dll", headers.lower())) <= SYSTEM_LIBRARIES


def test_selftest(windows, lowbit):
    result = windows.json("selftest")
    assert (result["failed"], result["isas"]) == (0, lowbit.json("selftest")["isas"])


def test_smollm2_has_the_same_bits(windows, lowbit, smol_file):
    assert logits_hash(windows, smol_file) == logits_hash(lowbit, smol_file)


def test_a_download_and_a_chat_in_chinese_folders(windows, lowbit, smol, tmp_path):
    env = {"HF_HOME": tmp_path / "下载", "HF_HUB_CACHE": None, "LOWBIT_CACHE": tmp_path / "缓存"}
    messages = f"{QUESTION}\r\n你好\r\n"
    ours = windows("chat", smol, "--temp", 0, "-n", 20, env=env, input=messages).stdout
    assert ours == lowbit("chat", smol, "--temp", 0, "-n", 20, input=messages).stdout
    assert len([*(tmp_path / "下载").rglob("model.safetensors")]) == len([*(tmp_path / "缓存").glob("*.lowbit")]) == 1


def test_paths_in_chinese(windows, lowbit, tmp_path):
    folder = tiny.write_folder(tmp_path / "模型", CASES["llama"])
    (folder / "文本.txt").write_text(tiny.TEXT)
    for program, name in [(windows, "小.lowbit"), (windows, "小.lowbit"), (lowbit, "linux.lowbit")]:
        program("pack", folder, "-o", folder / name)
    assert (folder / "小.lowbit").read_bytes() == (folder / "linux.lowbit").read_bytes()
    for program, name in [(windows, "量化.gguf"), (lowbit, "linux.gguf")]:
        program("quantize", folder, "-o", folder / name, "--bits", 6, "--calibration", folder / "文本.txt")
    assert (folder / "量化.gguf").read_bytes() == (folder / "linux.gguf").read_bytes()
    assert "没有" in windows.fails("run", folder / "没有.gguf", "-p", "Hi")
    assert not [*folder.glob("*.partial")]

    (tmp_path / "open.c").write_text(OPEN_BY_THE_LIBRARY)
    shutil.copy(WINDOWS / "lowbit.dll", tmp_path)
    compile_command = [
        "x86_64-w64-mingw32-gcc-posix",
        "open.c",
        f"-I{ROOT / 'include'}",
        "lowbit.dll",
        "-o",
        "open.exe",
    ]
    subprocess.run(compile_command, cwd=tmp_path, check=True)
    subprocess.run(["wine", "open.exe"], cwd=tmp_path, check=True)
    assert (folder / "状态").is_file()


def test_the_server_replies_while_its_file_is_replaced(windows, smol, smol_file, smol_reply, tmp_path):
    model = shutil.copy(smol_file, tmp_path / "模型.lowbit")
    with Server(windows, model) as server:
        windows("pack", tiny.write_folder(tmp_path / "tiny", CASES["llama"]), "-o", model)
        pieces = [chunk.choices[0].delta.content or "" for chunk in server.chat(QUESTION, temperature=0, stream=True)]
        assert "".join(pieces) == smol_reply
        assert str(server.address[1]) in windows.fails("serve", smol_file, "--port", server.address[1])


def test_the_command_line_tests(windows):
    files = [ROOT / f"tests/cli/test_{name}.py" for name in COMMAND_LINE_TESTS.split()]
    env = os.environ | {"LOWBIT": str(windows.path)}
    subprocess.run(
        [sys.executable, "-m", "pytest", *files, "-k", f"not ({' or '.join(LINUX_ONLY)})"], env=env, check=True
    )
