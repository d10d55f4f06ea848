"""`owner/name`, against a mock hub and beside the real huggingface_hub."""

import itertools
import json
import os
import random
import resource
import ssl
import subprocess
import threading
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest
from mock_hub import REPO, MockHub
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WEIGHTS = "model.safetensors"
TEXT_FILES = {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"}


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def byte_tokenizer():
    vocabulary = {symbol: id for id, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def gguf_of_type(folder, name):
    kind = gguf.GGMLQuantizationType[name]
    writer = gguf.GGUFWriter(folder / "made.gguf", "llama")
    writer.add_token_list([f"token{i}" for i in range(40_000)])  # A header of several network reads.
    writer.add_tensor("weight", np.zeros((20_000, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return (folder / "made.gguf").read_bytes()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    hub = MockHub()
    hub.files = {
        "README.md": b"A model.",
        "config.json": b'{"model_type": "llama"}',
        "generation_config.json": b"{}",
        "tokenizer.json": byte_tokenizer().to_str().encode(),
        "tokenizer_config.json": b'{"chat_template": "{{ messages[0].content }}"}',
        "tokenizer.model": b"unused",
        WEIGHTS: noise(2_000_000),
        "pytorch_model.bin": b"unused too",
        "original/config.json": b"[]",
    }
    hub.cache = tmp_path / "home/hub"
    hub.folder = hub.cache / "models--acme--tiny"
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(hub.cache.parent))
    yield hub
    hub.close()


def cached(hub):
    """The main branch's files in the cache, each checked against the hub's."""
    snapshot = hub.folder / "snapshots" / (hub.folder / "refs/main").read_text()
    files = {str(path.relative_to(snapshot)): path.read_bytes() for path in snapshot.rglob("*") if not path.is_dir()}
    assert all(data == hub.files[name] for name, data in files.items())
    return set(files)


def library_options(hub):
    return {"cache_dir": hub.cache, "endpoint": hub.url, "token": False}


def tokenizes(lowbit, **options):
    return lowbit.json("tokenize", REPO, "-p", "hi", **options)["ids"] == byte_tokenizer().encode("hi").ids


def leave_partial_download(hub, data):
    partial = hub.folder / "blobs" / f"{hub.etag(WEIGHTS)}.incomplete"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(data)


@pytest.mark.parametrize("redirects", [True, False])
def test_pull_takes_what_is_needed_and_the_library_finds_it(lowbit, hub, redirects):
    hub.redirects = redirects
    lowbit("pull", REPO, env={"HF_HUB_ETAG_TIMEOUT": 1_500_000_000})
    assert cached(hub) == TEXT_FILES | {WEIGHTS}

    snapshot = Path(huggingface_hub.snapshot_download(REPO, local_files_only=True, **library_options(hub)))
    assert os.readlink(snapshot / WEIGHTS) == f"../../blobs/{hub.etag(WEIGHTS)}"
    assert huggingface_hub.try_to_load_from_cache(REPO, WEIGHTS, cache_dir=hub.cache) == str(snapshot / WEIGHTS)
    assert not huggingface_hub.scan_cache_dir(hub.cache).warnings
    huggingface_hub.snapshot_download(REPO, **library_options(hub))
    assert len(hub.gets(WEIGHTS)) == 1


def test_tokenize_takes_no_weights_and_then_asks_nothing(lowbit, hub):
    assert tokenizes(lowbit)
    assert cached(hub) == TEXT_FILES
    hub.requests.clear()
    assert tokenizes(lowbit)
    assert hub.requests == []


@pytest.mark.parametrize("way", ["snapshot", "file by file"])
def test_what_the_library_cached_is_used_without_a_request(lowbit, hub, way):
    if way == "snapshot":
        huggingface_hub.snapshot_download(REPO, allow_patterns=["*.json", WEIGHTS], **library_options(hub))
    else:
        for name in [*TEXT_FILES, WEIGHTS]:
            huggingface_hub.hf_hub_download(REPO, name, **library_options(hub))
    hub.requests.clear()
    assert tokenizes(lowbit)
    assert hub.requests == []
    lowbit("pull", REPO)
    assert hub.gets(WEIGHTS) == []


def test_a_partial_snapshot_serves_offline_and_is_completed_online(lowbit, hub):
    for name in ("config.json", "tokenizer.json"):
        huggingface_hub.hf_hub_download(REPO, name, **library_options(hub))
    hub.requests.clear()
    assert tokenizes(lowbit, env={"HF_HUB_OFFLINE": "1"})
    assert hub.requests == []
    assert tokenizes(lowbit)
    assert cached(hub) == TEXT_FILES


def test_only_pull_moves_to_a_newer_revision_and_only_once_it_is_whole(lowbit, hub):
    lowbit("pull", REPO)
    old = hub.commit
    hub.files["generation_config.json"] = b'{"temperature": 0.5}'
    assert tokenizes(lowbit)
    hub.faults["generation_config.json"] = ["damage"]
    lowbit.fails("pull", REPO)
    assert (hub.folder / "refs/main").read_text() == old
    lowbit("pull", REPO)
    assert (hub.folder / "refs/main").read_text() == hub.commit
    assert cached(hub) == TEXT_FILES | {WEIGHTS}
    assert len(hub.gets(WEIGHTS)) == 1


def test_without_the_hub_an_uncached_model_is_refused(lowbit, hub):
    assert "HF_HUB_OFFLINE" in lowbit.fails("tokenize", REPO, "-p", "hi", env={"HF_HUB_OFFLINE": "true"})
    assert hub.requests == []
    hub.faults["config.json"] = [503] * 10
    assert "HTTP 503" in lowbit.fails("tokenize", REPO, "-p", "hi")


@pytest.mark.parametrize(
    "variable, folder",
    [("HF_HUB_CACHE", ""), ("XDG_CACHE_HOME", "huggingface/hub"), ("HOME", ".cache/huggingface/hub")],
)
def test_the_cache_is_where_the_variables_say(lowbit, hub, tmp_path, variable, folder):
    lowbit("pull", REPO, env={"HF_HOME": None, "XDG_CACHE_HOME": None, variable: tmp_path / "là bas"})
    assert (tmp_path / "là bas" / folder / "models--acme--tiny/refs/main").is_file()


def test_gguf_is_chosen_by_default_by_tag_and_in_parts(lowbit, hub):
    parts = [f"Q8_0/m #1-Q8_0-0000{part}-of-00002.gguf" for part in (1, 2)]
    names = ["m-IQ2_XXS.gguf", "m-Q4_0.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", *parts]
    hub.files = {name: noise(1000, name) for name in names}
    refusal = lowbit.fails("pull", f"{REPO}:IQ2_XXS")
    assert "IQ2_XXS" in refusal and "m-Q4_K_M.gguf" in refusal
    assert len(hub.requests) == 1
    assert "Q4_K_M" in lowbit("pull", REPO).stderr
    assert cached(hub) == {"m-Q4_K_M.gguf"}
    lowbit("pull", f"{REPO}:q8_0")
    assert cached(hub) == {"m-Q4_K_M.gguf", *parts}


def test_a_publishers_own_mix_is_judged_by_its_header(lowbit, hub, tmp_path):
    hub.files = {
        "m-UD-Q2_K_XL.gguf": gguf_of_type(tmp_path, "IQ3_XXS"),
        "m-UD-Q4_K_XL.gguf": gguf_of_type(tmp_path, "Q4_K"),
        "m-Q8_0.gguf": b"",
    }
    refusal = lowbit.fails("pull", f"{REPO}:Q2_K_XL")
    assert "IQ3_XXS" in refusal and "m-Q8_0.gguf" in refusal
    assert not hub.folder.exists()
    lowbit("pull", f"{REPO}:Q4_K_XL")
    assert cached(hub) == {"m-UD-Q4_K_XL.gguf"}


def test_shards_come_by_the_index(lowbit, hub):
    del hub.files[WEIGHTS]
    shards = {f"{WEIGHTS}.index.json": b'{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}'}
    shards |= {"1.safetensors": b"one", "2.safetensors": b"two"}
    hub.files |= {**shards, "consolidated.safetensors": b"both"}
    lowbit("pull", REPO)
    assert cached(hub) == TEXT_FILES | set(shards)


def test_a_gated_model_needs_a_token_which_stays_with_the_hub(lowbit, hub):
    hub.gate = "hf_open"
    for token in (None, "hf_wrong"):
        refusal = lowbit.fails("pull", REPO, env={"HF_TOKEN": token})
        assert "is gated" in refusal and "HF_TOKEN" in refusal and "hf_wrong" not in refusal
    assert tokenizes(lowbit, env={"HF_TOKEN": "hf_open"})
    (hub.cache.parent / "token").write_text("hf_open\n")
    lowbit("pull", REPO)
    assert {request.authorization for request in hub.requests if request.server == "storage"} == {None}


@pytest.mark.parametrize("token", [None, "hf_any"])
def test_an_unknown_repository_may_be_private(lowbit, hub, token):
    refusal = lowbit.fails("pull", "acme/other", env={"HF_TOKEN": token})
    assert all(words in refusal for words in ("acme/other", "not found", "private", "HF_TOKEN"))


@pytest.mark.parametrize("path", ["models/foo.gguf", "./a/b", "/a/b", "a/b/c", "foo"])
def test_a_mistyped_path_is_not_asked_of_the_hub(lowbit, hub, path):
    assert "no such file" in lowbit.fails("tokenize", path, "-p", "hi")
    assert hub.requests == []


@pytest.mark.parametrize("field", ["commit", "etag", "file"])
def test_the_hub_cannot_name_a_path_outside_the_cache(lowbit, hub, tmp_path, field):
    if field == "file":
        hub.files = {"../../../../../escaped.gguf": b"GGUF"}
    else:
        hub.claims[field] = "../../../../escaped"
    lowbit.fails("pull", REPO)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "name", ["{}/out.gguf", "a/../../out.gguf", "..\\out.gguf", "a\0.gguf", "a\x1b[2J.gguf", "\u202e.gguf"]
)
def test_a_file_with_an_unsafe_name_is_not_in_the_listing(lowbit, hub, tmp_path, name):
    hub.files = {name.format(tmp_path): b"GGUF"}
    assert "neither GGUF files nor" in lowbit.fails("pull", REPO)
    assert list(tmp_path.iterdir()) == []


def test_an_index_cannot_name_a_shard_outside_the_snapshot(lowbit, hub):
    del hub.files[WEIGHTS]
    hub.files |= {f"{WEIGHTS}.index.json": b'{"weight_map": {"a": "../1.safetensors"}}', "../1.safetensors": b"one"}
    assert "outside its folder" in lowbit.fails("pull", REPO)
    assert hub.gets("1.safetensors") == []


def test_a_cached_ref_cannot_lead_outside_the_cache(lowbit, hub, tmp_path):
    assert tokenizes(lowbit)
    (hub.folder / "snapshots" / hub.commit).rename(hub.folder / "elsewhere")
    (hub.folder / "refs/main").write_text("../elsewhere")
    assert "HF_HUB_OFFLINE" in lowbit.fails("tokenize", REPO, "-p", "hi", env={"HF_HUB_OFFLINE": 1})


@pytest.fixture
def certificate(hub, tmp_path):
    key, path = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=mock"
    names = ("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", path)
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    hub.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    hub.tls.load_cert_chain(path, key)
    return path


@pytest.mark.parametrize("change", ["port", "scheme", "the hub as a user's name"])
def test_the_token_does_not_follow_a_redirect(lowbit, hub, certificate, change):
    place = {"port": hub.storage_url, "scheme": hub.url.replace("http:", "https:")}.get(
        change, hub.storage_url.replace("http://", f"{hub.url}@")
    )
    hub.scripts[f"{hub.commit}/{WEIGHTS}"] = lambda handler: handler.answer(302, {"Location": f"{place}/moved"})
    hub.scripts["/moved"] = lambda handler: handler.answer(200, body=hub.files[WEIGHTS])
    lowbit("pull", REPO, env={"HF_TOKEN": "hf_secret", "SSL_CERT_FILE": certificate})
    *_, asked, moved = hub.requests
    assert asked.authorization == "Bearer hf_secret"
    assert moved.path == "/moved" and "Bearer" not in (moved.authorization or "")


def test_https_is_not_redirected_to_http(lowbit, hub, certificate):
    secure = {"HF_ENDPOINT": hub.url.replace("http:", "https:"), "SSL_CERT_FILE": certificate}
    assert "not https" in lowbit.fails("pull", REPO, env=secure)
    assert {request.server for request in hub.requests} == {"hub"}


@pytest.mark.parametrize(
    "path, start, filler, cause",
    [
        ("revision/main", b"200 OK\r\n\r\n", b" ", "limit of 8 MB"),
        ("revision/main", b"200 OK\r\n", b"Again: and again\r\n", "250 kB of headers"),
        ("revision/main", b"404 Not Found\r\n\r\n", b" ", "HTTP 404"),
        (WEIGHTS, b"302 Found\r\n\r\n", b" ", "HTTP 302"),
        (WEIGHTS, b"200 OK\r\n\r\n", b" ", "more of model.safetensors than its stated size"),
    ],
)
def test_an_endless_answer_is_cut_off(lowbit, hub, path, start, filler, cause):
    pieces = itertools.chain([b"HTTP/1.0 " + start], itertools.repeat(filler * 10_000))
    hub.scripts[path] = lambda handler: handler.stream(pieces)
    assert cause in lowbit.fails("pull", REPO)
    assert all(blob.stat().st_size <= len(hub.files[WEIGHTS]) for blob in hub.folder.glob("blobs/*"))


def test_a_huge_config_is_not_downloaded(lowbit, hub):
    hub.claims["size"] = 10**9
    hub.files = {"config.json": b"{}", WEIGHTS: b""}
    assert "limit of 128 MB" in lowbit.fails("pull", REPO)
    assert hub.gets("config.json") == []


def test_a_listing_cannot_claim_parts_without_end(lowbit, hub):
    hub.files = {f"m{model}-00001-of-01000.gguf": b"" for model in range(10_000)}
    assert "limit of 20000 GGUF files" in lowbit.fails("pull", REPO)


def test_a_listing_of_many_files_is_taken(lowbit, hub):
    names = [*hub.files, *(f"samples/{number}.png" for number in range(100_000))]
    listing = json.dumps({"sha": hub.commit, "siblings": [{"rfilename": name} for name in names]}).encode()
    hub.scripts["revision/main"] = lambda handler: handler.answer(200, body=listing)
    lowbit("pull", REPO)
    assert cached(hub) == TEXT_FILES | {WEIGHTS}


def test_a_pause_is_a_minute_at_most(lowbit, hub):
    hub.faults["config.json"], hub.retry_after = [429], 10**9
    with subprocess.Popen(lowbit.command("pull", REPO), stderr=subprocess.PIPE, text=True) as process:
        notice = process.stderr.readline()
        process.kill()
    assert notice.endswith("HTTP 429: trying again in 60 s\n")


def test_a_drop_that_looks_like_the_end_is_resumed(lowbit, hub):
    def send_a_part_without_a_length(handler):
        hub.scripts.clear()
        handler.stream([b"HTTP/1.0 200 OK\r\n\r\n", hub.files[WEIGHTS][:1234]])

    hub.scripts[WEIGHTS] = send_a_part_without_a_length
    lowbit("pull", REPO)
    assert WEIGHTS in cached(hub)
    assert hub.gets(WEIGHTS)[-1].range == "bytes=1234-"


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_download_survives_dropped_connections_and_a_429(lowbit, hub, honours_range):
    hub.honours_range = honours_range
    hub.faults[WEIGHTS] = ["drop", 429, "drop"]
    lowbit("pull", REPO)
    assert WEIGHTS in cached(hub)
    ranges = [request.range for request in hub.gets(WEIGHTS)]
    assert ranges == [None, "bytes=1000000-", "bytes=1000000-", f"bytes={1_500_000 if honours_range else 1_000_000}-"]


@pytest.mark.parametrize("data", [b"wrong", bytes(2_000_000), bytes(3_000_000)], ids=["short", "whole", "long"])
def test_a_damaged_partial_download_starts_again(lowbit, hub, data):
    leave_partial_download(hub, data)
    lowbit("pull", REPO)
    assert WEIGHTS in cached(hub)


@pytest.mark.parametrize("name", ["tokenizer.json", WEIGHTS])
def test_a_wrong_checksum_leaves_nothing_behind(lowbit, hub, name):
    hub.faults[name] = ["damage"]
    assert "checksum" in lowbit.fails("pull", REPO)
    assert list((hub.folder / "blobs").glob(f"{hub.etag(name)}*")) == []


def test_a_blob_that_is_a_link_is_replaced_and_not_written_through(lowbit, hub, tmp_path):
    shared = tmp_path / "shared"
    shared.write_bytes(b"cut short")
    (hub.folder / "blobs").mkdir(parents=True)
    (hub.folder / "blobs" / hub.etag(WEIGHTS)).symlink_to(shared)
    lowbit("pull", REPO)
    assert WEIGHTS in cached(hub)
    assert shared.read_bytes() == b"cut short"


def test_a_file_larger_than_the_disk_is_refused_at_once(lowbit, hub):
    hub.claims["size"] = 10**18
    hub.files = {"m-Q8_0.gguf": b"GGUF"}
    assert "no space" in lowbit.fails("pull", REPO)
    assert hub.gets("m-Q8_0.gguf") == []


def test_a_failed_write_is_resumed_later(lowbit, hub):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    # Python ignores SIGXFSZ, and so the write fails as it does on a full disk.
    command = lowbit.command("pull", REPO)
    done = subprocess.run(command, preexec_fn=limit_file_size, restore_signals=False, capture_output=True, text=True)
    assert done.returncode == 1 and "HF_HOME" in done.stderr
    assert not (hub.folder / "blobs" / hub.etag(WEIGHTS)).exists() and not (hub.folder / "refs").exists()
    lowbit("pull", REPO)
    assert WEIGHTS in cached(hub)
    assert hub.gets(WEIGHTS)[-1].range == "bytes=500000-"


def test_two_processes_download_a_file_once(lowbit, hub):
    started, released = threading.Event(), threading.Event()

    def hold_weights(name):
        if name == WEIGHTS:
            started.set()
            released.wait(60)

    hub.before_body = hold_weights
    with subprocess.Popen(lowbit.command("pull", REPO)) as first:
        assert started.wait(60)
        with subprocess.Popen(lowbit.command("pull", REPO), stderr=subprocess.PIPE, text=True) as second:
            assert any("waiting for another download" in line for line in second.stderr)
            released.set()
            second.stderr.read()
    assert (first.returncode, second.returncode) == (0, 0)
    assert WEIGHTS in cached(hub)
    assert len(hub.gets(WEIGHTS)) == 1
