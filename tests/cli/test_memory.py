"""What does not fit in memory is refused with the figures, and what fits is not."""

import json
import re
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import c_library as c
from support import tiny_models
from support.servers import Server
from support.tiny_cases import CASES

OUT_OF_MEMORY = 5
# In f32, a token of these takes 32,768 bytes of cache, and the default context 4.3 GB.
WIDE_CACHE = CASES["llama"].changed(
    head_dim=256, num_key_value_heads=4, num_hidden_layers=4, max_position_embeddings=131_072
)
F32_CACHE = ("--kv", "f32", "-t", 1)
# 67 MB in f32, from a file of half that.
WIDE_TABLE = CASES["llama"].changed(vocab_size=2**18, tie_word_embeddings=True)


def limited(megabytes):
    return {"LOWBIT_MEMORY_MB": str(megabytes)}


def figures(message, purpose):
    """The MB needed, and those available."""
    match = re.search(rf"out of memory: (\d+) MB needed for {purpose}, (\d+) MB available", message)
    assert match and int(match[1]) > int(match[2]), message
    return int(match[1]), int(match[2])


@pytest.fixture
def true_sizes(lowbit):
    if lowbit.is_sanitized:
        pytest.skip("the sanitizer's own memory would pass the limit")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.write_folder(tmp_path_factory.mktemp("cache"), WIDE_CACHE)


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    folder = tiny_models.write_folder(tmp_path_factory.mktemp("table"), CASES["llama"])
    tensors = tiny_models.weights(CASES["llama"].changed(tie_word_embeddings=True))
    tensors["model.embed_tokens.weight"] = np.zeros((2**18, 64), np.float32)
    tiny_models.write_safetensors(folder / "model.safetensors", tensors, "F16")
    (folder / "config.json").write_text(json.dumps(WIDE_TABLE.config))
    return folder


def under_ulimit(lowbit, kind, megabytes, *arguments):
    def set_limit():
        resource.setrlimit(kind, (megabytes * 10**6,) * 2)

    return subprocess.run(lowbit.command(*arguments), preexec_fn=set_limit, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["run -p a", "chat", "serve --port 0", "inspect", "bench", "eval --retrieval"])
def test_every_command_refuses_weights_and_contexts_that_cannot_fit(lowbit, model, heavy, command):
    name, *flags = command.split()
    refusal = lowbit.fails(name, heavy, *flags, "--weights", "f32", "--head", "f32", env=limited(60))
    assert figures(refusal, "the weights")[0] == 68
    refusal = lowbit.fails(name, model, *flags, *F32_CACHE, "-c", 2**30)
    assert figures(refusal, f"a context of {2**30} tokens")[0] == pytest.approx(2**30 * 32_768 / 1e6, rel=0.01)


@pytest.mark.usefixtures("true_sizes")
def test_a_refused_context_names_a_length_that_can_be_filled(lowbit, model):
    refusal = lowbit.fails("run", model, "-p", "a", *F32_CACHE, "-c", 2**30, env=limited(80))
    length = int(re.search(r"(\d+) tokens would fit", refusal)[1])
    assert length * 32_768 > figures(refusal, ".*")[1] * 1e6 / 3
    flags = ("--raw", "-f", "-", "-n", 1, "-c", length, *F32_CACHE)
    assert lowbit.json("run", model, *flags, input="a" * (length - 2), env=limited(80))["ids"]


def test_a_packed_file_is_page_cache(lowbit, heavy, tmp_path):
    lowbit("pack", heavy, "--weights", "f32", "--head", "f32", "-o", tmp_path / "m.lowbit", env=limited(60))
    assert (tmp_path / "m.lowbit").stat().st_size > 60e6
    lowbit("run", tmp_path / "m.lowbit", "-p", "a", "-n", 1, env=limited(60))


@pytest.mark.usefixtures("true_sizes")
def test_a_limit_on_addresses_counts(lowbit, model, heavy):
    done = under_ulimit(
        lowbit, resource.RLIMIT_DATA, 60, "inspect", heavy, "--weights", "f32", "--head", "f32", "-t", 1
    )
    assert figures(done.stderr, "the weights")[0] == 68 and "ulimit -d" in done.stderr
    done = under_ulimit(lowbit, resource.RLIMIT_AS, 1000, "inspect", model, *F32_CACHE, "-c", 200_000)
    assert figures(done.stderr, "a context of 200000 tokens")[1] < 1000 and "ulimit -v" in done.stderr
    assert under_ulimit(lowbit, resource.RLIMIT_AS, 1000, "run", model, "-p", "a", "-n", 1, "-t", 1).returncode == 0


@pytest.mark.parametrize("flags", [(), ("-c", 100_000), ("-b", 2**30), ("-n", 2**30, "--temp", 2, "--stop", "a")])
def test_room_that_is_never_used_is_not_asked_for(lowbit, model, flags):
    assert lowbit.json("run", model, "-p", "a", "-n", 4, "-s", 1, *F32_CACHE, *flags, env=limited(100))["ids"]


@pytest.mark.parametrize(
    "command, purpose",
    [
        ("run --raw -f -", "a context of 100000 tokens"),
        ("serve --port 0 --parallel 100 -c 1000", "100 contexts of 1000 tokens"),
        ("bench -p 0 -n 100 -d 900 --parallel 100", "100 contexts of 1000 tokens"),
        ("bench -p 0 -n 100000", "a context of 100000 tokens"),
    ],
)
def test_a_known_load_is_refused_at_the_start(lowbit, model, command, purpose):
    name, *flags = command.split()
    refusal = lowbit.fails(name, model, *flags, *F32_CACHE, input="a" * 100_000, env=limited(200))
    assert figures(refusal, purpose)[0] == pytest.approx(100_000 * 32_768 / 1e6, rel=0.03)


def test_too_much_calibration_is_refused(lowbit, model, tmp_path):
    flags = ("--weights", "q4_0", "--method", "gptq", "--calibration", "-", "--calibration-tokens", 10**6)
    refusal = lowbit.fails("quantize", model, *flags, "-o", tmp_path / "m.lowbit", input="a" * 10**5, env=limited(200))
    assert figures(refusal, "calibrating on 100000 tokens")[0] == 461


@pytest.mark.usefixtures("true_sizes")
def test_a_file_that_cannot_be_mapped_is_refused_with_the_figures(lowbit, tmp_path):
    with (tmp_path / "m.gguf").open("wb") as file:
        file.truncate(2 * 10**9)
    done = under_ulimit(lowbit, resource.RLIMIT_AS, 1000, "inspect", tmp_path / "m.gguf")
    assert figures(done.stderr, "mapping .*")[0] == 2000


def test_a_huge_batch_is_counted_once_it_is_filled(lowbit, model):
    refusal = lowbit.fails("bench", model, "-p", 0, "-n", 1, "-d", 9000, "-b", 2**30, *F32_CACHE, env=limited(400))
    assert figures(refusal, ".* 900[01] tokens")[0] > 400


@pytest.mark.usefixtures("true_sizes")
def test_a_reply_that_outgrows_memory_ends_in_an_error(lowbit, model):
    done = lowbit.run("run", model, "-p", "a", "--ignore-eos", *F32_CACHE, env=limited(35))
    assert done.returncode == 1 and len(done.stdout) > 50
    figures(done.stderr, r"going on to \d+ tokens")


def test_the_library_gives_its_status(library, model, heavy, monkeypatch):
    loaded = c.Model(library, model)
    session = c.Session(loaded, kv="f32")
    expected = session.logits([1, 2, 3])
    with pytest.raises(c.Refused, match="MB needed for a context") as refusal:
        c.Session(loaded, context=2**30)
    assert refusal.value.status == OUT_OF_MEMORY
    with monkeypatch.context() as patch:
        patch.setenv("LOWBIT_MEMORY_MB", "1")
        for attempt in (lambda: c.Model(library, heavy), lambda: session.logits([1] * 1000)):
            with pytest.raises(c.Refused, match="0 MB available") as refusal:
                attempt()
            assert refusal.value.status == OUT_OF_MEMORY
    assert np.array_equal(session.logits([1, 2, 3]), expected)


@pytest.mark.usefixtures("true_sizes")
def test_the_server_forgets_prefixes_and_then_ends_only_the_longest_reply(lowbit, model):
    def request(token, length):
        return {"prompt": [token] * length, "max_tokens": 1, "temperature": 0}

    with Server(lowbit, model, *F32_CACHE, "-b", 32, env=limited(45)) as server:
        # Together these would take 50 MB.
        texts = [server.post("/v1/completions", request(token, 250))["choices"][0]["text"] for token in range(6)]
        response = server.request("POST", "/v1/completions", request(9, 100_000))
        assert response.status == 500
        figures(json.loads(response.data)["error"]["message"], r"going on to \d+ tokens")
        assert server.post("/v1/completions", request(0, 250))["choices"][0]["text"] == texts[0]


def test_a_stated_limit_must_be_a_number(lowbit, model):
    assert "LOWBIT_MEMORY_MB" in lowbit.fails("inspect", model, env=limited("4G"))


@pytest.mark.usefixtures("true_sizes")
def test_a_prompt_whose_batch_would_not_fit_is_read_in_smaller_steps(lowbit, tmp_path):
    """The activations of a whole batch would take 138 MB."""
    wide = CASES["llama"].changed(hidden_size=32, intermediate_size=65536, num_hidden_layers=1, num_attention_heads=2)
    requests = [{"prompt": [1], "max_tokens": 100, "ignore_eos": True}] * 2 + [{"prompt": [2] * 300, "max_tokens": 1}]
    with Server(lowbit, tiny_models.write_folder(tmp_path, wide), "-t", 1, env=limited(60)) as server:
        with ThreadPoolExecutor(len(requests)) as clients:
            responses = list(clients.map(lambda body: server.post("/v1/completions", body), requests))
    assert [response["usage"]["total_tokens"] for response in responses] == [101, 101, 301]
