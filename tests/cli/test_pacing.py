"""The pacing flags of `run` and `chat`, on made-up sensors."""

import pytest
from support.sensors import write_phone


def test_pacing_changes_no_token(lowbit, smol, tmp_path):
    def reply(*limits):
        return lowbit.json("run", smol, "-p", "Hi", "-n", 12, "--seed", 1, *limits, env=write_phone(tmp_path))["ids"]

    assert reply("--max-tps", 15, "--max-temp", 50, "--max-watts", 2) == reply()


@pytest.mark.parametrize("command", ["run -p Hi", "chat"])
@pytest.mark.parametrize("flag", ["--max-temp", "--max-watts"])
def test_a_limit_without_its_sensor_is_refused_before_loading(lowbit, tmp_path, command, flag):
    error = lowbit.fails(*command.split(), "missing.gguf", flag, 50, env={"LOWBIT_SENSOR_ROOT": tmp_path})
    assert f"{flag} has no sensor" in error
