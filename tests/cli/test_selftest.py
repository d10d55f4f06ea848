"""`selftest`, and `bench` on several instruction sets."""

import json
import os
import statistics
import subprocess

import pytest
from support import tiny_models as tiny
from support.tiny_cases import CASES

QUICK = ("-p", 8, "-n", 2, "-r", 2)


@pytest.fixture(scope="module")
def isas(lowbit):
    return lowbit.json("inspect")["available_isas"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("model"), CASES["qwen3"])


def test_selftest_passes_without_a_home_or_a_temporary_folder(lowbit, isas, tmp_path):
    result = lowbit.json("selftest", "-t", 3, env={"HOME": None, "LOWBIT_CACHE": None, "TMPDIR": tmp_path / "absent"})
    assert (result["failed"], result["failures"], result["threads"]) == (0, [], 3)
    assert [row["isa"] for row in result["isas"]] == isas
    assert result["passed"] == sum(row["passed"] for row in result["isas"])
    assert all(row["passed"] > 1 and row["model_hash"] == result["known_hash"] for row in result["isas"])
    reasons = ("this CPU cannot run it", "the operating system does not permit it")
    assert all(row["isa"] not in isas and row["reason"] in reasons for row in result["skipped"])


def test_selftest_says_what_it_skips(lowbit, isas):
    lines = [line.split(maxsplit=1) for line in lowbit("selftest", "--isa", "PORTABLE,portable").stdout.splitlines()]
    assert [name for name, text in lines if "0 failed" in text] == ["portable", "total"]
    assert [name for name, text in lines if text == "skipped: not asked for"] == isas[1:]
    assert "'z80'" in lowbit.fails("selftest", "--isa", "portable,z80")


def test_selftest_fails_in_a_program_that_expects_another_hash(lowbit, tmp_path):
    known = lowbit.json("selftest", "--isa", "portable")["known_hash"]
    path = tmp_path / "lowbit"
    path.write_bytes(lowbit.path.read_bytes().replace(known.encode(), b"0123456789abcdef"))
    path.chmod(0o755)
    altered = type(lowbit)(path)

    done = altered.run("selftest", "--isa", "portable", "--json")
    result = json.loads(done.stdout)
    [error] = done.stderr.splitlines()
    assert (done.returncode, result["failed"], result["isas"][0]["failed"]) == (1, 1, 1)
    assert result["failures"] == [f"portable on the built-in model: its hash is {known}, not 0123456789abcdef"]
    assert error.startswith("lowbit: error: 1 of") and error.endswith(result["failures"][0])

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        command = altered.command("selftest", "--isa", "portable")
        assert subprocess.run(command, stdout=closed, stderr=subprocess.DEVNULL).returncode == 1


def test_bench_compares_with_the_first_isa_on_the_same_threads(lowbit, isas, model):
    done = lowbit("bench", model, "--isa", f"portable,{isas[-1]}", "-t", "1,2", *QUICK, "--json")
    result = json.loads(done.stdout)
    rows = result["rows"]
    assert [(row["threads"], row["isa"]) for row in rows] == [
        (t, isa) for t in (1, 2) for isa in ("portable", isas[-1])
    ]
    for row, baseline in zip(rows, [rows[0], rows[0], rows[2], rows[2]], strict=True):
        assert row["decode_tps"] == statistics.median(row["decode_samples"])
        assert row["ttft_speedup"] == pytest.approx(baseline["ttft_ms"] / row["ttft_ms"])
        assert row["decode_speedup"] == pytest.approx(row["decode_tps"] / baseline["decode_tps"])
    assert all(result[key] == rows[0][key] for key in ("isa", "threads", "ttft_ms", "prefill_tps", "decode_tps"))
    notices = done.stderr.splitlines()
    assert len(notices) == len(set(notices)) > 0


def test_bench_prints_the_columns_that_it_has(lowbit, isas, model):
    def table(*options):
        return lowbit("bench", model, *QUICK, *options).stdout.splitlines()[1:]

    heading, first, _ = table("--isa", f"portable,{isas[-1]}", "-t", 1)
    assert heading.split() == "threads isa prefill 8 first token speed-up decode 2 speed-up".split()
    assert first.split()[:2] == ["1", "portable"] and first.count("1.00x") == 2
    heading, *rows = table("-t", "2,1", "-p", 0)
    assert heading.split() == "threads isa decode 2".split()
    assert [row.split()[:2] for row in rows] == [["2", isas[-1]], ["1", isas[-1]]]
    assert [line.split()[0] for line in table("-t", 1)] == ["cores", "load", "prefill", "first", "decode", "memory"]


@pytest.mark.parametrize(
    "option, values, status, named",
    [("--isa", "portable,z80", 1, "'z80'"), ("--isa", "portable,", 2, "empty"), ("-t", "1,0", 2, '"0"')],
)
def test_bench_checks_its_lists_before_it_looks_for_the_model(lowbit, tmp_path, option, values, status, named):
    done = lowbit.run("bench", tmp_path / "absent.gguf", option, values)
    [line] = done.stderr.splitlines()
    assert done.returncode == status and named in line
