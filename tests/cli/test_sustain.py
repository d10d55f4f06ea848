"""`bench --sustain` and the pacing flags, on made-up sensors."""

import os
import subprocess

import pytest
from support import tiny_models as tiny
from support.sensors import write_phone
from support.tiny_cases import CASES


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("model"), CASES["qwen3"])


def test_the_timeline_adds_up_and_outlasts_the_context(lowbit, model, tmp_path):
    result = lowbit.json("bench", model, "--sustain", 0.3, "-c", 1, "--parallel", 2, env=write_phone(tmp_path))
    timeline = result["timeline"]
    assert (result["temperature_sensor"], result["power_sensor"]) == ("the processor", "the battery")
    assert result["tokens"] == sum(row["tokens"] for row in timeline) >= 2
    assert result["seconds"] == timeline[-1]["seconds"] >= 0.3
    assert result["decode_tps"] == pytest.approx(result["tokens"] / result["seconds"])
    assert result["joules_per_token"] == pytest.approx(3 / result["decode_tps"])
    assert all(row["celsius"] == 61.5 and row["watts"] == pytest.approx(3) for row in [result, *timeline])


def test_missing_sensors_are_said_to_be_missing(lowbit, model, tmp_path):
    done = lowbit("bench", model, "--sustain", 0.05, env={"LOWBIT_SENSOR_ROOT": tmp_path})
    assert "the temperature is not shown" in done.stderr and "the energy is not shown" in done.stderr
    heading, *_, whole = (line.split() for line in done.stdout.splitlines())
    assert heading == ["seconds", "threads", "tok/s", "°C", "watts", "J/token"]
    assert whole[0] == "all" and whole[2:] == ["-"] * 3


def test_no_token_comes_before_it_is_due(lowbit, model):
    result = lowbit.json("bench", model, "--sustain", 0.3, "--max-tps", 0.01)
    assert result["tokens"] <= 2


def test_a_limit_that_is_exceeded_sheds_threads(lowbit, model, tmp_path):
    command = lowbit.command("bench", model, "--sustain", 20, "-t", 2, "--max-temp", 40, "--max-watts", 5)
    env = os.environ | write_phone(tmp_path)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as bench:
        has_shed = any(row.split()[1] == "1" for row in bench.stdout)
        bench.kill()
        notices = bench.stderr.read()
    assert has_shed and "temperature of the processor" in notices and "power of the battery" in notices


@pytest.mark.parametrize(
    "flag, status, cause",
    [("--max-temp", None, "no temperature"), ("--max-watts", None, "RAPL"), ("--max-watts", "Charging", "charger")],
)
def test_a_limit_without_its_sensor_is_refused_before_loading(lowbit, tmp_path, flag, status, cause):
    env = write_phone(tmp_path, status) if status else {"LOWBIT_SENSOR_ROOT": tmp_path}
    error = lowbit.fails("bench", "missing.gguf", "--sustain", 1, flag, 50, env=env)
    assert flag in error and cause in error


@pytest.mark.parametrize(
    "options", ["--max-tps 5", "--sustain 0", "--sustain 1 -t 1,2", "--sustain 1 -d 4", "--sustain 1 -n 0"]
)
def test_bad_usage(lowbit, options):
    done = lowbit.run("bench", "m", *options.split())
    assert done.returncode == 2 and "--sustain" in done.stderr


def test_bench_says_which_cores_it_found_and_used(lowbit, model):
    result = lowbit.json("bench", model, "-p", 20, "-n", 2, "-r", 1)
    assert sum(result["cores"]) >= result["threads"] >= result["prefill_threads"] >= result["decode_threads"] >= 1
    assert "prefill on 1" in lowbit("bench", model, "-p", 20, "-n", 2, "-r", 1, "-t", 1).stdout
