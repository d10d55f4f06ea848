"""tools/android_run.sh, against an `adb` whose device is this machine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import tiny_models as tiny
from support.tiny_cases import CASES

SCRIPT = Path(__file__).resolve().parents[2] / "tools/android_run.sh"
AWKWARD = """-it's a "b" $(c) `d` & \\e*"""
QUICK = ("-p", "4", "-n", "2", "-r", "1")

# As the real one, it joins the words of a command, which then starts in / with next to no environment.
ADB = """#!/bin/sh
verb=$1
shift
case $verb in
  get-state) [ -z "$PROBLEM" ] && echo device || { echo "$PROBLEM" >&2; exit 1; } ;;
  push) cp "$1" "$2" && chmod 644 "$2" ;;
  shell) cd / && exec env -i PATH="$PATH" ANDROID_ROOT=/system sh -c "$*" ;;
  *) exit 2 ;;
esac
"""


@pytest.fixture
def android_run(lowbit, tmp_path):
    adb = tmp_path / "bin/adb"
    adb.parent.mkdir()
    adb.write_text(ADB)
    adb.chmod(0o755)
    usual = {
        "PATH": f"{adb.parent}:{os.environ['PATH']}",
        "LOWBIT_ANDROID": str(lowbit.path),
        "LOWBIT_DEVICE_FOLDER": str(tmp_path / "device" / AWKWARD),
    }

    def run(*args, **env):
        command = [shutil.which("bash"), SCRIPT, *args]
        return subprocess.run(command, env=usual | env, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_folder_is_timed_on_every_isa_but_portable(android_run, lowbit, tmp_path):
    tiny.write_folder(tmp_path / AWKWARD, CASES["qwen3"])
    done = android_run(AWKWARD, *QUICK, "--json")
    assert done.returncode == 0, done.stderr
    *_, total, bench = done.stdout.splitlines()
    assert total.startswith("total") and total.endswith(" 0 failed")
    isas = lowbit.json("inspect")["available_isas"][1:] or ["portable"]
    timed = [(row["threads"], row["isa"]) for row in json.loads(bench)["rows"]]
    assert timed == [(threads, isa) for threads in (1, 4) for isa in isas]


def test_a_file_replaces_the_model_before_it(android_run, lowbit, tmp_path):
    name = f"{AWKWARD}.lowbit"
    lowbit("pack", tiny.write_folder(tmp_path / "folder", CASES["qwen3"]), "-o", tmp_path / name)
    pushed = tmp_path / "device" / AWKWARD / "pushed-model"
    pushed.mkdir(parents=True)
    (pushed / "earlier.gguf").touch()
    done = android_run(name, *QUICK, "--isa", "portable", "-t", "2", "--json")
    assert done.returncode == 0, done.stderr
    assert [(row["threads"], row["isa"]) for row in json.loads(done.stdout.splitlines()[-1])["rows"]] == [
        (2, "portable")
    ]
    assert os.listdir(pushed) == [name]


def test_bench_needs_a_model_and_a_selftest_that_passes(android_run, tmp_path):
    program = tmp_path / "program"
    program.write_text('#!/bin/sh\necho "$@"\n')
    done = android_run(LOWBIT_ANDROID=program)
    assert (done.returncode, done.stdout) == (0, "selftest\n") and "Name a model" in done.stderr
    program.write_text('#!/bin/sh\necho "$@"\nexit 1\n')
    done = android_run(program, LOWBIT_ANDROID=program)
    assert (done.returncode, done.stdout) == (1, "selftest\n")


def test_what_is_missing_is_named(android_run, tmp_path):
    def error_of(*args, **env):
        done = android_run(*args, **env)
        [line] = done.stderr.splitlines()
        assert done.returncode == 1 and not (tmp_path / "device").exists()
        return line

    assert "make android" in error_of(LOWBIT_ANDROID=tmp_path / "absent")
    assert "absent.gguf: no such file" in error_of("absent.gguf")
    assert "no adb" in error_of(PATH=tmp_path / "absent")
    assert "no device is ready (error: device unauthorized. Check it)" in error_of(
        PROBLEM="error: device unauthorized.\nCheck it"
    )


def test_the_cache_moves_only_on_android_without_a_home(lowbit, tmp_path):
    env = {"LOWBIT_CACHE": None, "XDG_CACHE_HOME": None, "ANDROID_ROOT": "/system"}
    for home in (None, tmp_path / "absent"):
        assert lowbit.json("cache", env=env | {"HOME": home})["folder"] == "/data/local/tmp/lowbit-cache"
    assert lowbit.json("cache", env=env | {"HOME": tmp_path})["folder"] == str(tmp_path / ".cache/lowbit")
    assert "LOWBIT_CACHE" in lowbit.fails("cache", env=env | {"HOME": None, "ANDROID_ROOT": None})
