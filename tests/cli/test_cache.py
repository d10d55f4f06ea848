"""Hub models that are quantized on loading are packed once."""

import json
import os
import shutil
from pathlib import Path

import pytest
from mock_hub import REPO, MockHub
from support import tiny_models as tiny
from support.packed_files import flip, logits_hash
from support.tiny_cases import CASES, WIDE


@pytest.fixture
def folder(tmp_path):
    return tiny.write_folder(tmp_path / "model", CASES["qwen3"])


@pytest.fixture(autouse=True)
def hub(folder, tmp_path, monkeypatch):
    hub = MockHub()
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "home/hub"))
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path / "cache"))
    yield hub
    hub.close()


def entries(lowbit):
    return [Path(entry["path"]) for entry in lowbit.json("cache", "list")["entries"]]


def test_the_second_start_maps_what_the_first_packed(lowbit, folder):
    first = lowbit("inspect", REPO).stderr
    (entry,) = entries(lowbit)
    assert "packed copy" in first and "weights to q8_0" in first
    inode = entry.stat().st_ino
    second = lowbit("inspect", REPO)
    assert second.stderr.count("weights to q8_0") == 1 and "packed copy" not in second.stderr
    assert "packed_for" in second.stdout and "bf16 -> q8_0" in second.stdout
    assert logits_hash(lowbit, REPO) == logits_hash(lowbit, folder)
    assert entry.stat().st_ino == inode


def test_what_is_not_quantized_or_not_from_the_hub_is_not_cached(lowbit, folder):
    lowbit("inspect", REPO, "--weights", "keep")
    lowbit("inspect", folder)
    assert entries(lowbit) == []


def test_entries_follow_formats_and_revision(lowbit, hub, folder):
    for options in [(), ("--weights", "Q8_0"), ("--weights", "q4_0"), ("--weights", "q4_0", "--head", "keep")]:
        assert logits_hash(lowbit, REPO, *options) == logits_hash(lowbit, folder, *options)
    assert len(entries(lowbit)) == 3
    hub.files["generation_config.json"] = b"{}"
    lowbit("pull", REPO)
    lowbit("inspect", REPO)
    assert len(entries(lowbit)) == 4


def snapshot(lowbit):
    return Path(lowbit.json("pull", REPO)["path"])


def test_an_entry_follows_edits_that_keep_size_and_time(lowbit):
    folder = snapshot(lowbit)
    hashes = {logits_hash(lowbit, REPO)}
    settings = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(settings | {"rms_norm_eps": 0.5}))
    hashes.add(logits_hash(lowbit, REPO))
    weights = folder / "model.safetensors"
    before = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-64] + bytes(64))
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    hashes.add(logits_hash(lowbit, REPO))
    assert len(hashes) == 3 and logits_hash(lowbit, folder) in hashes

    (folder / "chat_template.jinja").write_text("Q: {{ messages[0].content }}")
    prompts = [lowbit.json("run", name, "-p", "the", "-n", 1)["prompt_ids"] for name in (REPO, folder)]
    assert prompts[0] == prompts[1]
    assert len(entries(lowbit)) == 1


def test_entries_that_cannot_be_used_go(lowbit, hub, tmp_path):
    lowbit("inspect", REPO)
    (first,) = entries(lowbit)
    shutil.copy(first, tmp_path / "cache/a--b--q8_0-avx2-0123456789abcdef.lowbit")
    own = Path(shutil.copy(first, tmp_path / "cache/my--own.lowbit"))
    old_revision = snapshot(lowbit)
    hub.files["generation_config.json"] = b"{}"
    assert snapshot(lowbit) != old_revision
    shutil.rmtree(old_revision)
    lowbit("inspect", REPO)
    (second,) = entries(lowbit)
    assert second != first
    assert set((tmp_path / "cache").glob("*.*")) == {second, second.with_suffix(".source"), own}


def test_the_least_recently_used_entries_make_room(lowbit, hub, tmp_path):
    large = tiny.write_folder(tmp_path / "large", WIDE)
    hub.files = {path.name: path.read_bytes() for path in large.iterdir()}

    def formats_after(weights, limit):
        lowbit("inspect", REPO, "--weights", weights, env={"LOWBIT_CACHE_LIMIT_MB": limit})
        return [path.name.split("--")[-1].split("-")[0] for path in entries(lowbit)]

    # Any two of the first three fit in 1 MB, and all three do not.
    formats_after("q2_k", 1)
    formats_after("q3_k", 1)
    assert formats_after("q2_k", 1) == ["q2_k", "q3_k"]
    assert formats_after("q4_0", 1) == ["q2_k", "q4_0"]
    assert formats_after("q8_0", 0) == ["q8_0"]


def test_instruction_sets_with_the_same_tiles_share_an_entry(lowbit):
    available = lowbit.json("inspect")["available_isas"]
    for isa in available:
        lowbit("inspect", REPO, "--isa", isa)
    rows = {"avx2": 16, "avxvnni": 16, "avx512": 32, "avx512vnni": 32, "amx": 32}
    assert len(entries(lowbit)) == len({rows.get(isa, 8) for isa in available})


def test_the_reference_of_eval_is_not_the_cached_copy(lowbit, folder):
    assert (
        tiny.evaluate(lowbit, REPO, "--against", REPO)["kl"] == tiny.evaluate(lowbit, folder, "--against", folder)["kl"]
    )


@pytest.mark.parametrize("damage", [lambda path: flip(path, 300), lambda path: flip(path, 80_000), Path.touch])
def test_a_damaged_entry_is_made_again(lowbit, damage):
    lowbit("inspect", REPO)
    (entry,) = entries(lowbit)
    sound = entry.read_bytes()
    damage(entry)
    assert ("damaged" in lowbit("inspect", REPO).stderr) == (damage != Path.touch)
    assert entry.read_bytes() == sound


def test_a_cache_that_cannot_be_written_costs_a_notice(lowbit, folder, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    notices = lowbit("inspect", REPO).stderr
    assert "cannot be cached" in notices and notices.count("weights to q8_0") == 1
    assert logits_hash(lowbit, REPO) == logits_hash(lowbit, folder)


def test_removing(lowbit, tmp_path):
    for weights in ("q4_0", "q5_0", "q8_0"):
        lowbit("inspect", REPO, "--weights", weights)
    (tmp_path / "cache/lowbit-0123abcd.partial").touch()
    (tmp_path / "cache/mine.lowbit").touch()
    assert REPO in lowbit("cache", "list").stdout
    assert "acme/other" in lowbit.fails("cache", "remove", "acme/other")
    assert lowbit.run("cache", "remove").returncode == 2
    for name, count in [(entries(lowbit)[0].name, 1), (REPO, 2), ("--all", 1)]:
        assert len(lowbit.json("cache", "remove", name)["removed"]) == count
    assert [path.name for path in (tmp_path / "cache").glob("*.*")] == ["mine.lowbit"]


def test_the_folder_of_a_killed_run_is_listed_and_removed(lowbit, tmp_path):
    left = tmp_path / "cache/lowbit-0123abcd.partial"
    (left / "inner").mkdir(parents=True)
    (left / "inner/weights").write_bytes(bytes(1000))
    (tmp_path / "cache/comparisons").mkdir()
    assert lowbit.json("cache", "list")["entries"] == [{"model": "", "path": str(left), "bytes": 1000}]
    lowbit("cache", "remove", "--all")
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["comparisons"]


def test_the_default_folders(lowbit):
    env = {"LOWBIT_CACHE": None, "HOME": "/home/ada"}
    assert lowbit.json("cache", env=env | {"XDG_CACHE_HOME": "/xdg"})["folder"] == "/xdg/lowbit"
    assert lowbit.json("cache", env=env | {"XDG_CACHE_HOME": None})["folder"] == "/home/ada/.cache/lowbit"
