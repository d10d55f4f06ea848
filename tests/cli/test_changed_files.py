"""A packed file that is damaged, or that changes while it is in use, gives the right answer or none."""

import os
import shutil
from pathlib import Path

import gguf
import pytest
from support import tiny_models as tiny
from support.packed_files import flip, pack
from support.servers import Server
from support.tiny_cases import CASES, WIDE

REQUEST = {"prompt": "the river", "max_tokens": 8, "temperature": 0, "logprobs": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("changed") / "model", CASES["llama"])


@pytest.fixture
def live(lowbit, folder, tmp_path):
    return pack(lowbit, folder, tmp_path / "live.lowbit")


def last_weight(path):
    return int(gguf.GGUFReader(path).tensors[-1].data_offset)


def test_no_command_computes_from_a_damaged_file(lowbit, live, tmp_path):
    flip(live, last_weight(live))
    for command, *options in [
        ("run", "-p", "a", "-n", 1),
        ("eval", "--text", "-", "-c", 16),
        ("bench", "-p", 2, "-n", 1),
        ("serve", "--port", 0),
        ("compare", "--text", "-", "-c", 16, "--formats", "q4_0"),
        ("quantize", "--weights", "q4_0", "-o", tmp_path / "out.gguf"),
    ]:
        assert "does not match its checksum" in lowbit.fails(command, live, *options, input=tiny.TEXT), command


def test_a_large_file_is_verified_again_only_after_it_changes(lowbit, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path / "cache"))
    folder = tiny.write_folder(tmp_path / "model", WIDE.changed(vocab_size=8000))
    path = pack(lowbit, folder, tmp_path / "large.lowbit", "--weights", "keep")
    listed = tmp_path / "cache/verified.txt"
    lowbit("inspect", path)
    lowbit("inspect", path)
    assert len(listed.read_text().split()) == 1

    before = path.stat()
    flip(path, last_weight(path))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "does not match its checksum" in lowbit.fails("inspect", path)
    flip(path, last_weight(path))
    lowbit("inspect", path)
    assert len(listed.read_text().split()) == 2


def flip_and_keep_times(path):
    before = path.stat()
    flip(path, last_weight(path))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change", [flip_and_keep_times, lambda path: os.truncate(path, 5000)])
def test_a_server_whose_file_is_overwritten_says_so(lowbit, live, change):
    with Server(lowbit, live, "-t", 1) as server:
        server.post("/v1/completions", REQUEST)
        change(live)
        for _ in range(2):
            response = server.request("POST", "/v1/completions", REQUEST)
            assert response.status == 500 and b"was overwritten" in response.data


def rename_another_over(path):
    path.with_name("new").write_text("another model")
    path.with_name("new").rename(path)


def copy_the_same_over(path):
    shutil.copyfile(shutil.copyfile(path, path.with_name("copy")), path)


def test_a_server_whose_weights_stay_the_same_goes_on(lowbit, live):
    with Server(lowbit, live, "-t", 1) as server:
        expected = server.post("/v1/completions", REQUEST)["choices"]
        for change in (Path.touch, copy_the_same_over, rename_another_over):
            change(live)
            assert server.post("/v1/completions", REQUEST)["choices"] == expected


def test_gemmas_table_stays_in_its_file_and_an_overwritten_one_is_an_error(lowbit, tmp_path):
    folder = tiny.write_folder(tmp_path / "model", CASES["gemma4-small"].changed(hidden_size_per_layer_input=1024))
    packed = pack(lowbit, folder, tmp_path / "model.lowbit")
    mapped, whole = (lowbit.json("inspect", model)["weight_bytes"] for model in (folder, packed))
    assert whole - mapped >= 272 * 4 * 1024
    with Server(lowbit, folder, "-t", 1) as server:
        assert server.request("POST", "/v1/completions", {"prompt": "a", "max_tokens": 2}).status == 200
        (folder / "model.safetensors").write_bytes(b"")
        refusal = server.request("POST", "/v1/completions", {"prompt": "b", "max_tokens": 2})
    assert refusal.status >= 500 and b"model.safetensors" in refusal.data
