"""`pack`, `unpack` and `inspect --verify`, and running from a packed file."""

import hashlib
import os
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import xxhash
from support import tiny_gguf
from support import tiny_models as tiny
from support.packed_files import flip, header_checksum, logits_hash, manifest_of, pack, rewrite
from support.tiny_cases import CASES, WIDE

DATA = Path(__file__).resolve().parent.parent / "data/packed"
TARGETS = ["portable", "avx2", "avxvnni", "avx512", "avx512vnni", "amx", "neon", "dotprod", "i8mm", "sme", "hvx"]
# Settings that change the answer, and that llama.cpp would not read from a file.
NOT_IN_GGUF = {
    "llama-yarn-new": "RoPE scaling",
    "llama-yarn-mscale": "RoPE scaling",
    "mistral-window": "sliding window",
    "qwen2-window": "sliding window",
    "qwen2-window-new": "sliding window",
    "smollm3-listed": "sliding window",
    "gemma3-scalar": "sliding window",
    "qwen3-moe-sparse": "experts",
    "lfm2-biases": "biases",
    "lfm3-bare": "biases",
}
# GGUF reorders their heads, and with them the terms of a sum. test_family_conversions checks their logits.
REORDERED_IN_GGUF = ("qwen35", "qwen35-moe")


def quantized_gguf(path, type_name="Q4_0", case=WIDE, **options):
    return tiny_gguf.write_gguf(path, case, tiny_gguf.seeded_quantized_weights(case, type_name), type_name, **options)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return quantized_gguf(tmp_path_factory.mktemp("source") / "model.gguf")


@pytest.fixture(scope="module")
def packed(lowbit, source):
    return pack(lowbit, source, source.with_suffix(".lowbit"))


@pytest.fixture(scope="module")
def smol_packed(lowbit, smol, tmp_path_factory):
    return pack(lowbit, smol, tmp_path_factory.mktemp("smol") / "smol.lowbit")


def unpack(lowbit, path, output):
    lowbit("unpack", path, "-o", output, "-t", 2)
    return output


@pytest.mark.parametrize("type_name", tiny_gguf.SCALE_OFFSETS)
def test_every_format_comes_back_byte_for_byte(lowbit, tmp_path, type_name):
    source = quantized_gguf(tmp_path / "a.gguf", type_name)
    packed = pack(lowbit, source, tmp_path / "a.lowbit")
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)
    assert unpack(lowbit, packed, tmp_path / "b.gguf").read_bytes() == source.read_bytes()


@pytest.mark.parametrize(
    "name", ["llama-odd", "llama-biases", "llama3", "qwen3", "phi3-long", "gemma3", "pangu", "granite-moe", "qwen3-moe"]
)
def test_families_from_gguf(lowbit, tmp_path, name):
    source = tiny_gguf.write_gguf(tmp_path / "a.gguf", CASES[name])
    packed = pack(lowbit, source, tmp_path / "a.lowbit")
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)
    assert unpack(lowbit, packed, tmp_path / "b.gguf").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("name", CASES)
def test_families_from_folders(lowbit, tmp_path, name):
    folder = tiny.write_folder(tmp_path / "model", CASES[name])
    expected = logits_hash(lowbit, folder)
    packed = pack(lowbit, folder, tmp_path / "a.lowbit")
    shutil.rmtree(folder)
    assert logits_hash(lowbit, packed) == expected
    if name in NOT_IN_GGUF:
        assert NOT_IN_GGUF[name] in lowbit.fails("unpack", packed, "-o", tmp_path / "b.gguf")
        assert list(tmp_path.iterdir()) == [packed]
    elif name not in REORDERED_IN_GGUF:
        assert logits_hash(lowbit, unpack(lowbit, packed, tmp_path / "b.gguf")) == expected


def test_a_split_source_comes_back_in_parts(lowbit, tmp_path):
    first = quantized_gguf(tmp_path / "a.gguf", tensors_per_file=5)
    parts = sorted(tmp_path.glob("a-*"))
    os.link(parts[1], tmp_path / "second")
    assert "is the source" in lowbit.fails("pack", first, "-o", tmp_path / "second")
    result = lowbit.json("unpack", pack(lowbit, parts[1], tmp_path / "a.lowbit"), "-o", tmp_path / "b.gguf")
    assert result["original"] and len(parts) == 3
    assert [Path(file).name for file in result["files"]] == [part.name.replace("a", "b", 1) for part in parts]
    assert [Path(file).read_bytes() for file in result["files"]] == [part.read_bytes() for part in parts]


def test_a_repeated_head_is_stored_once(lowbit, tmp_path):
    weights = tiny_gguf.seeded_quantized_weights(WIDE, "Q4_0")
    weights["output.weight"] = weights["token_embd.weight"]
    source = tiny_gguf.write_gguf(tmp_path / "a.gguf", WIDE, weights, "Q4_0")
    packed = pack(lowbit, pack(lowbit, source, tmp_path / "a.lowbit", "--target", "neon"), tmp_path / "b.lowbit")
    assert "output.weight" not in [tensor.name for tensor in gguf.GGUFReader(packed).tensors]
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)
    assert unpack(lowbit, packed, tmp_path / "b.gguf").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("target", TARGETS)
def test_any_target_runs_here_with_the_same_bits(lowbit, source, tmp_path, target):
    packed = pack(lowbit, source, tmp_path / "a.lowbit", "--target", target)
    assert lowbit.json("inspect", packed)["packed_for"] == target
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, source)


def test_the_notice_gives_the_command_that_fixes_it(lowbit, source, tmp_path):
    foreign = pack(lowbit, source, tmp_path / "my model.lowbit", "--target", "avx512")
    notice = lowbit("inspect", foreign, "--isa", "portable").stderr
    assert "packed for avx512" in notice
    lowbit(*shlex.split(notice.split("run: lowbit")[1]))
    assert lowbit("inspect", foreign, "--isa", "portable").stderr == ""
    assert foreign.read_bytes() == pack(lowbit, source, tmp_path / "b.lowbit", "--target", "portable").read_bytes()


def test_quantizing_in_packing_or_after_it(lowbit, tmp_path):
    source = tiny_gguf.write_gguf(tmp_path / "a.gguf", WIDE)
    expected = logits_hash(lowbit, source, "--weights", "q4_k")
    exact = pack(lowbit, source, tmp_path / "exact.lowbit")
    assert logits_hash(lowbit, exact, "--weights", "q4_k") == expected
    lossy = pack(lowbit, exact, tmp_path / "lossy.lowbit", "--weights", "q4_k")
    assert logits_hash(lowbit, lossy) == expected
    assert "f32 -> q4_k" in lowbit.json("inspect", lossy)["weights"]
    assert not lowbit.json("unpack", lossy, "-o", tmp_path / "b.gguf")["original"]
    assert logits_hash(lowbit, tmp_path / "b.gguf") == expected


def test_floats_that_were_kept_stay_floats(lowbit, tmp_path):
    folder = tiny.write_folder(tmp_path / "model", CASES["qwen3"])
    assert "weights to q8_0" in lowbit("pack", folder, "-o", tmp_path / "lossy.lowbit").stderr
    packed = pack(lowbit, folder, tmp_path / "a.lowbit", "--weights", "keep")
    assert lowbit.json("inspect", packed)["weights"] == "bf16"


def test_packing_refuses_what_loading_refuses(lowbit, tmp_path):
    weights = tiny.weights(CASES["llama"])
    del weights["model.layers.1.mlp.up_proj.weight"]
    folder = tiny.write_folder(tmp_path / "model", CASES["llama"], weights)
    assert lowbit.fails("pack", folder, "-o", tmp_path / "a.lowbit") == lowbit.fails("inspect", folder)
    assert "dotprod" in lowbit.fails("pack", folder, "-o", tmp_path / "a.lowbit", "--target", "z80")


def test_the_file_is_as_specified(smol_packed):
    reader = gguf.GGUFReader(smol_packed)
    assert reader.fields["general.architecture"].contents() == "lowbit"
    assert reader.fields["lowbit.version"].contents() == 1
    assert header_checksum(bytes(reader.data[: reader.data_offset]), reader)[1] == int(
        reader.fields["lowbit.header_xxh3"].contents()
    )
    for tensor, blob in zip(reader.tensors, manifest_of(reader)["blobs"], strict=True):
        assert tensor.tensor_type == gguf.GGMLQuantizationType.I8
        assert tensor.data_offset % (16384 if blob["size"] >= 2**20 else 64) == 0
        assert xxhash.xxh3_64_hexdigest(tensor.data) == blob["xxh3"]


def test_tiles_decode_as_specified(packed, source):
    reader = gguf.GGUFReader(packed)
    tensor = next(entry for entry in manifest_of(reader)["tensors"] if entry["name"] == "blk.0.ffn_up.weight")
    (matrix,), (rows, inputs) = tensor["matrices"], tensor["shape"]
    n = matrix["tile_rows"]
    tiles = reader.tensors[matrix["blob"]].data.view(np.uint8)[: rows * inputs * 18 // 32].reshape(-1, 18 * n)
    scales = tiles[:, : 2 * n].copy().view("<f2").astype(np.float32)
    words = tiles[:, 2 * n :].reshape(-1, 4, n, 4)
    codes = np.stack([words & 15, words >> 4], axis=2).transpose(0, 3, 1, 2, 4).reshape(-1, n, 32)
    values = (scales[..., None] * (codes.astype(np.float32) - 8)).reshape(rows // n, -1, n, 32).transpose(0, 2, 1, 3)
    original = next(each for each in gguf.GGUFReader(source).tensors if each.name == tensor["name"])
    np.testing.assert_array_equal(values.reshape(rows, inputs), gguf.dequantize(original.data, original.tensor_type))
    assert tensor["xxh3"] == xxhash.xxh3_64_hexdigest(original.data)


def test_it_is_within_four_percent_of_its_source(packed, source):
    tables = next(tensor.n_bytes for tensor in gguf.GGUFReader(packed).tensors if tensor.name == "tokenizer")
    assert packed.stat().st_size - tables <= 1.04 * source.stat().st_size


def test_a_real_model_keeps_its_template_tokenizer_and_settings(lowbit, smol, smol_packed, tmp_path):
    options = ("-p", "Où est 1234 <|im_end|>?", "-n", 8, "--seed", 1, "-t", 2)
    replies = [lowbit.json("run", model, *options) for model in (smol, smol_packed)]
    replies.append(lowbit.json("run", unpack(lowbit, smol_packed, tmp_path / "smol.gguf"), *options))
    assert len({(reply["text"], *reply["prompt_ids"], *reply["ids"]) for reply in replies}) == 1


def mapped_kilobytes(process, path):
    """The fields of /proc/PID/smaps for a file's mapping."""
    lines = Path(f"/proc/{process.pid}/smaps").read_text().splitlines()
    start = next(index for index, line in enumerate(lines) if line.endswith(str(path)))
    return {words[0]: int(words[1]) for words in map(str.split, lines[start + 1 : start + 16]) if words[-1] == "kB"}


def test_two_processes_share_the_weights(lowbit, smol_packed):
    command = lowbit.command("chat", smol_packed, "-t", 1, "-n", 2)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        for process in (first, second):
            process.stdin.write(b"Hi\n")
            process.stdin.flush()
            assert process.stdout.readline()
        memory = mapped_kilobytes(first, smol_packed)
    assert memory["Anonymous:"] == 0
    assert memory["Shared_Clean:"] + memory["Shared_Dirty:"] > 0.9 * smol_packed.stat().st_size / 1024


def test_weights_take_no_anonymous_memory(lowbit, smol_packed):
    result = lowbit.json("bench", smol_packed, "-p", 8, "-n", 2, "-r", 1, "-t", 2)
    assert result["anon_mb"] < 64 + result["kv_mb"] < smol_packed.stat().st_size / 1e6


def test_verify_names_the_tensor_of_a_flipped_byte(lowbit, packed, tmp_path):
    assert lowbit.json("inspect", packed, "--verify")["verified"]
    copy = Path(shutil.copy(packed, tmp_path))
    for tensor in gguf.GGUFReader(packed).tensors:
        for offset in (tensor.data_offset, tensor.data_offset + tensor.n_bytes - 1):
            flip(copy, offset)
            assert f"tensor {tensor.name} " in lowbit.fails("inspect", copy, "--verify", "-t", 1)
            flip(copy, offset)
    flip(copy, offset)
    assert tensor.name in lowbit.fails("unpack", copy, "-o", tmp_path / "out")
    assert tensor.name in lowbit.fails("pack", copy, "-o", tmp_path / "out")


def test_the_header_is_always_checked(lowbit, packed, tmp_path):
    copy = Path(shutil.copy(packed, tmp_path))
    for offset in [*range(0, 200, 5), *range(200, gguf.GGUFReader(packed).data_offset, 151)]:
        flip(copy, offset)
        lowbit.fails("inspect", copy, "-t", 1)
        flip(copy, offset)


def test_a_file_of_another_length_is_refused(lowbit, packed, tmp_path):
    data, path = packed.read_bytes(), tmp_path / "a.lowbit"
    for size in (10, 100, 1000, gguf.GGUFReader(packed).data_offset - 1, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:size])
        assert "truncated" in lowbit.fails("inspect", path)
    path.write_bytes(data + b"\0")
    assert "follow its last tensor" in lowbit.fails("inspect", path)


def matrix_of(manifest):
    return manifest["tensors"][0]["matrices"][0]


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        (lambda manifest: manifest, {"rotation": 1}, "field 'rotation'"),
        (lambda manifest: manifest, {"container": "onnx"}, "container 'onnx'"),
        (lambda manifest: manifest, {"tensors": 3}, "wrong kind"),
        (lambda manifest: manifest["encodings"]["i4/32"], {"group": 64}, "encoding 'i4/32'"),
        (lambda manifest: manifest["tensors"][0], {"shape": [2**40, 2**40]}, "impossibly large"),
        (lambda manifest: manifest["blobs"][0], {"size": 2**40}, "out of place"),
        (matrix_of, {"encoding": "i9/7"}, "encoding 'i9/7'"),
        (matrix_of, {"format": "q9_9"}, "format 'q9_9'"),
        (matrix_of, {"low_rank": 4}, "field 'low_rank'"),
        (matrix_of, {"blob": 999}, "blob that it lacks"),
        (matrix_of, {"blob": 0}, "token_embd.weight does not fit"),
        (matrix_of, {"format": "q8_0"}, "does not fit"),
        (matrix_of, {"tile_rows": 0}, "does not fit"),
        (matrix_of, {"rows": 2**63}, "does not fit"),
        (matrix_of, {"interleaved_head": 4}, "does not fit"),
        (matrix_of, {"first_row": -1}, "wrong kind"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(lowbit, packed, tmp_path, part, change, cause):
    path = rewrite(packed, tmp_path / "a.lowbit", lambda manifest, _: part(manifest).update(change))
    assert cause in lowbit.fails("inspect", path)


def test_a_newer_version_is_refused(lowbit, packed, tmp_path):
    assert "version 2" in lowbit.fails("inspect", rewrite(packed, tmp_path / "a.lowbit", lambda *_: None, version=2))


def test_optional_parts_of_a_later_release_are_ignored(lowbit, packed, tmp_path):
    def edit(manifest, blobs):
        matrix_of(manifest)["optional"] = {"hint": 1}
        manifest["optional"]["tokenizer"]["version"] = 999
        blobs["tokenizer"][:] = 255

    assert logits_hash(lowbit, rewrite(packed, tmp_path / "a.lowbit", edit)) == logits_hash(lowbit, packed)


def test_wrong_tokenizer_tables_never_crash(lowbit, packed, tmp_path):
    statuses = set()
    for seed in range(60):

        def edit(_, blobs, seed=seed):
            random, tables = np.random.default_rng(seed), blobs["tokenizer"]
            tables[random.integers(len(tables), size=2)] = random.integers(256, size=2)

        path = rewrite(packed, tmp_path / "a.lowbit", edit)
        statuses.add(lowbit.run("tokenize", path, "-p", f"<s>{tiny.TEXT}é").returncode)
    assert statuses == {0, 1}


def test_unpack_never_gives_other_bytes(lowbit, packed, tmp_path):
    path = rewrite(packed, tmp_path / "a.lowbit", lambda _, blobs: blobs["blk.0.attn_q.weight"].fill(0))
    assert "blk.0.attn_q.weight does not unpack" in lowbit.fails("unpack", path, "-o", tmp_path / "a.gguf")
    assert list(tmp_path.iterdir()) == [path]


def test_the_source_is_never_overwritten(lowbit, source, packed, tmp_path):
    folder = tiny.write_folder(tmp_path / "model", CASES["llama"])
    (folder / "notes").write_text("mine")
    # Under their usual endings, these would be refused for their names alone.
    unnamed, unnamed_packed = shutil.copyfile(source, tmp_path / "a"), shutil.copyfile(packed, tmp_path / "b")
    (tmp_path / "link").symlink_to(unnamed)
    before = {path: path.read_bytes() for path in (unnamed, unnamed_packed, packed, *folder.iterdir())}
    for arguments in [
        ("pack", unnamed, "-o", unnamed),
        ("pack", unnamed, "-o", tmp_path / "link"),
        ("pack", folder, "-o", folder / "notes"),
        ("pack", packed, "-o", packed, "--weights", "q2_k"),
        ("unpack", unnamed_packed, "-o", unnamed_packed),
    ]:
        assert "is the source" in lowbit.fails(*arguments)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("command", ["pack", "unpack"])
def test_a_full_disk_leaves_the_older_output(lowbit, source, packed, tmp_path, command):
    output = tmp_path / "out"
    output.write_text("older")
    done = subprocess.run(
        lowbit.command(command, source if command == "pack" else packed, "-o", output),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "older"


def test_a_kill_leaves_the_older_output(lowbit, smol_packed, tmp_path):
    output = tmp_path / "out.lowbit"
    output.write_text("older")
    with subprocess.Popen(lowbit.command("pack", smol_packed, "-o", output, "--weights", "q4_k", "-t", 1)) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob("*.partial")):
            os.sched_yield()
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert output.read_text() == "older"
    lowbit("inspect", smol_packed, "--verify")


def test_commands_that_need_a_packed_file_say_so(lowbit, source, tmp_path):
    assert "not a packed file" in lowbit.fails("unpack", source, "-o", tmp_path / "a.gguf")
    assert "no checksums" in lowbit.fails("inspect", source, "--verify")
    assert lowbit.run("pack", source).returncode == 2


def test_the_layout_of_a_model_is_drawn(lowbit, packed):
    assert "i4/32" in lowbit("inspect", packed, "--layout").stdout


@pytest.mark.parametrize(("name", "expected"), [("v1-gguf", "f5615d7082e512af"), ("v1-folder", "5c48a720f32a1356")])
def test_files_of_every_version_still_run(lowbit, name, expected):
    """These hashes are those of the release that wrote the files."""
    for isa in lowbit.json("inspect", DATA / f"{name}.lowbit", "--verify")["available_isas"]:
        assert logits_hash(lowbit, DATA / f"{name}.lowbit", "--isa", isa, "--activations", "f32") == expected


def test_files_of_every_version_still_unpack(lowbit, tmp_path):
    original = unpack(lowbit, DATA / "v1-gguf.lowbit", tmp_path / "a.gguf").read_bytes()
    assert hashlib.sha256(original).hexdigest()[:16] == "f25f7105974be7f1"
