"""What `-o` may replace, and what an interrupted command leaves."""

import os
import signal
import subprocess

import pytest
from support import tiny_models as tiny
from support.packed_files import pack
from support.tiny_cases import CASES, WIDE


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("outputs") / "model", CASES["llama"])


@pytest.fixture(scope="module")
def packed(lowbit, folder):
    return pack(lowbit, folder, folder.with_suffix(".lowbit"))


@pytest.fixture(scope="module")
def writers(folder, packed):
    """Each command without its `-o`, and the ending of what it writes."""
    return [
        (("pack", folder), ".lowbit"),
        (("pack", folder, "--tile", "4x4"), ".safetensors"),
        (("unpack", packed, "--force"), ".gguf"),
        (("quantize", folder, "--weights", "q4_0"), ".gguf"),
    ]


def test_no_format_is_written_under_the_ending_of_another(lowbit, writers, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").write_text("weights")
    (tmp_path / "link").symlink_to("config.json")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command, ending in writers:
        other_model = "new.SAFETENSORS" if ending == ".gguf" else "new.GGUF"
        for name in (other_model, "config.json", "pytorch_model.bin", "link"):
            assert "named as another format" in lowbit.fails(*command, "-o", tmp_path / name), (command, name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_read_only_file_is_not_replaced(lowbit, writers, tmp_path):
    for number, (command, ending) in enumerate(writers):
        output = tmp_path / f"{number}{ending}"
        output.write_text("kept")
        output.chmod(0o444)
        assert "read-only" in lowbit.fails(*command, "-o", output)
        assert output.read_text() == "kept"


def test_a_conversion_replaces_a_file_only_by_force(lowbit, packed, tmp_path):
    output = tmp_path / "model.gguf"
    output.write_text("the original")
    assert "--force" in lowbit.fails("unpack", packed, "-o", output)
    assert output.read_text() == "the original"
    lowbit("unpack", packed, "-o", output, "--force")
    assert lowbit.json("unpack", pack(lowbit, output, tmp_path / "again.lowbit"), "-o", output)["original"]


@pytest.fixture(scope="module")
def slow_to_pack(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("slow") / "model", WIDE.changed(vocab_size=16000))


def heed_signals():
    """A shell's background job ignores the first, and nohup the second. Either would pass that on."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def interrupt(lowbit, number, model, output):
    """Sends the signal once a partial output has bytes in it."""
    command = lowbit.command("quantize", model, "-o", output, "--weights", "q4_k", "--head", "q4_k", "-t", 1)
    with subprocess.Popen(command, preexec_fn=heed_signals) as process:
        has_bytes = ["find", output.parent, "-type", "f", "-name", "*.partial", "-size", "+0"]
        while process.poll() is None and not subprocess.run(has_bytes, capture_output=True).stdout:
            os.sched_yield()
        process.send_signal(number)
    assert process.returncode == -number


@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGINT, "out.lowbit"), (signal.SIGTERM, "out.gguf"), (signal.SIGHUP, "out")]
)
def test_a_signal_leaves_nothing(lowbit, slow_to_pack, tmp_path, number, name):
    interrupt(lowbit, number, slow_to_pack, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_the_next_run_removes_what_a_kill_left_in_its_output_folder(lowbit, slow_to_pack, folder, tmp_path):
    (tmp_path / "out").mkdir()
    interrupt(lowbit, signal.SIGKILL, slow_to_pack, tmp_path / "out")
    assert list(tmp_path.rglob("*.partial"))
    lowbit("quantize", folder, "-o", tmp_path / "out", "--weights", "q4_0")
    assert not list(tmp_path.rglob("*.partial"))
