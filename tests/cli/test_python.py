"""The package's models, against the program."""

import ctypes
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mock_hub import REPO, MockHub
from support import python_package
from support import tiny_models as tiny
from support.tiny_cases import CASES

lb = python_package.load()

SEEDED = {"seed": 7, "max_tokens": 40, "ignore_eos": True}
FLAGS = ("--seed", 7, "-n", 40, "--ignore-eos")
# Minutes of attention, even for a tiny model.
LONG_PROMPT = np.arange(400_000) % 256


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("python") / "model", CASES["qwen3"])


@pytest.fixture
def model(folder):
    with lb.Model(folder, threads=1) as loaded:
        yield loaded


def python(*arguments, **variables):
    env = os.environ | python_package.VARIABLES | variables
    return subprocess.run([sys.executable, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=60)


def interrupted(call):
    """Sends this process SIGINT during the call. That another thread can do so shows that the GIL is free."""
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            call()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
    assert time.monotonic() - start < 5


def test_a_hub_model_chats_as_the_program_does(lowbit, smol):
    question = "What is the capital of France?"
    expected = lowbit.json("run", smol, "-p", question, "--temp", 0, "-n", 12, "-t", 1)
    with lb.Model(smol, threads=1) as model:
        stream = model.chat(question, temperature=0, max_tokens=12)
        pieces, reply = list(stream), stream.result()
    assert len(pieces) > 3 and "".join(pieces) == reply.text == expected["text"] and "Paris" in reply.text
    assert (reply.tokens, reply.finish) == (expected["ids"], expected["finish"])
    assert reply.prompt_tokens == len(expected["prompt_ids"])


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, ""),
        ({"temperature": 1.5, "top_k": 0, "top_p": 0.7}, "--temp 1.5 --top-k 0 --top-p 0.7"),
        ({"min_p": 0.4, "top_k": 5}, "--min-p 0.4 --top-k 5"),
        ({"repeat_penalty": 3, "penalty_window": 30}, "--repeat-penalty 3 --repeat-last-n 30"),
        ({"presence_penalty": -2, "frequency_penalty": 0.5}, "--presence-penalty=-2 --frequency-penalty 0.5"),
    ],
)
def test_options_mean_what_the_flags_do(lowbit, folder, model, options, flags):
    expected = lowbit.json("run", folder, "--raw", "-p", "<s>the", *FLAGS, *flags.split())
    for prompt in ("<s>the", expected["prompt_ids"], np.uint16(expected["prompt_ids"])):
        reply = model.generate(prompt, **SEEDED, **options).result()
        assert (reply.tokens, reply.text, reply.finish) == (expected["ids"], expected["text"], "max_tokens")


def test_a_random_seed_is_reported(model):
    first, second = (model.generate("a", max_tokens=20, ignore_eos=True).result() for _ in range(2))
    assert first.seed != second.seed
    assert model.generate("a", max_tokens=20, ignore_eos=True, seed=first.seed).result().tokens == first.tokens


def test_no_part_of_a_stop_string_is_streamed(model):
    text = model.generate("a", **SEEDED).result().text
    stop = next(text[at : at + 2] for at in range(5, len(text)) if text[at : at + 2].isascii() and text[at] > " ")
    for given in (stop, ["never", stop]):
        stream = model.generate("a", stop=given, **SEEDED)
        assert "".join(stream) == text[: text.index(stop)] and stream.result().finish == "stop_string"


def test_text_and_templates(lowbit, folder, model, tmp_path):
    text = "the 🦙\0 </s>"
    assert model.tokenize(text) == tiny.tokenizer().encode(text).ids
    assert 258 not in model.tokenize(text, parse_special=False)
    assert model.detokenize(model.tokenize(text, parse_special=False)) == text
    assert model.tokenize("") == [] and model.detokenize([]) == ""
    messages = [{"role": "system", "content": "é"}, {"role": "user", "content": "🦙"}]
    (tmp_path / "messages.json").write_text(json.dumps(messages))
    expected = lowbit.json("tokenize", folder, "--messages", tmp_path / "messages.json")["ids"]
    assert model.apply_template(messages) == expected
    assert (model.info.vocabulary, model.info.layers, model.info.has_chat_template) == (272, 2, True)


def test_logits_and_scores_are_those_of_eval(lowbit, folder):
    flags = ("--weights", "q4_0", "--activations", "f32", "--kv", "q8_0")
    expected = tiny.logits(lowbit, folder, flags)
    model = lb.Model(folder, weights="q4_0", activations="f32", kv="q8_0", batch=7, isa="portable")
    tokens = model.tokenize(tiny.TEXT)[: tiny.LENGTH]
    np.testing.assert_array_equal(model.logits(tokens[:-1]), expected)
    np.testing.assert_array_equal(model.logits(tokens[:-1], last=2), expected[-2:])

    scores = model.score(tokens)
    assert scores.perplexity == pytest.approx(tiny.evaluate(lowbit, folder, *flags)["perplexity"], rel=1e-9)
    by_numpy = expected - np.log(np.exp(expected.astype(float)).sum(1, keepdims=True))
    np.testing.assert_allclose(scores.log_probabilities, by_numpy[np.arange(len(expected)), tokens[1:]], atol=1e-5)
    np.testing.assert_array_equal(scores.likeliest, expected.argmax(1))
    assert model.score(tokens, last=3).total == pytest.approx(scores.log_probabilities[-3:].sum(), rel=1e-12)


def test_a_restored_session_goes_on_from_its_cache(model, tmp_path):
    model.logits(tiny.TEXT, last=0)
    model.save(tmp_path / "state")
    expected = model.generate(tiny.TEXT + "more", **SEEDED).result()
    other = model.session(threads=1)
    model.close()
    other.restore(tmp_path / "state")
    assert other.tokens() == other.tokenize(tiny.TEXT)
    reply = other.generate(tiny.TEXT + "more", **SEEDED).result()
    assert reply.tokens == expected.tokens and reply.reused_tokens == expected.reused_tokens > 0
    other.trim()
    assert other.generate(tiny.TEXT, max_tokens=1).result().reused_tokens == 0


def test_threads_and_interleaved_streams_get_their_own_replies(model):
    def reply(session, number):
        return "".join(session.chat(f"question {number}", **SEEDED))

    expected = [reply(model, number) for number in range(12)]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(reply, [model, model.session(threads=1)] * 6, range(12))) == expected
    first, second = (model.chat(f"question {number}", **SEEDED) for number in range(2))
    start = next(first)
    assert ["".join(second), start + "".join(first)] == [expected[1], expected[0]]


@pytest.mark.parametrize("how", ["close", "with", "drop"])
def test_an_abandoned_stream_is_cancelled(model, how):
    model.pace(tokens_per_second=20)
    stream = model.generate("a", seed=7, max_tokens=600, ignore_eos=True)
    piece = next(stream)
    if how == "drop":
        del stream
    else:
        if how == "close":
            stream.close()
        else:
            with stream:
                pass
        assert list(stream) == [] and stream.result().finish == "cancelled" and stream.result().text.startswith(piece)
    assert len(model.tokens()) < 300


def test_closing_a_model_ends_its_streams(model):
    model.pace(tokens_per_second=20)
    streams = [model.generate("a", ignore_eos=True) for _ in range(2)]
    next(streams[0])
    model.close()
    assert [stream.result().finish for stream in streams] == ["cancelled"] * 2
    with pytest.raises(lb.Error, match="the Model is closed"):
        model.generate("a")


@pytest.mark.parametrize(
    "call",
    [
        lambda model: next(model.generate(LONG_PROMPT)),
        lambda model: model.generate(LONG_PROMPT).result(),
        lambda model: model.score(LONG_PROMPT),
        lambda model: model.logits(LONG_PROMPT, last=1),
    ],
)
def test_ctrl_c_stops_a_long_prefill_and_leaves_the_model_usable(folder, model, call):
    session = model.session(context=2 * len(LONG_PROMPT), threads=1)
    interrupted(lambda: call(session))
    assert session.generate("a", **SEEDED).result().tokens == model.generate("a", **SEEDED).result().tokens


def test_ctrl_c_stops_a_download(folder, model, tmp_path, monkeypatch):
    hub, gate, progress = MockHub(), threading.Event(), []
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    hub.before_body = lambda _: gate.wait(30)
    for name in ("HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    try:
        interrupted(lambda: lb.Model(REPO))
        gate.set()
        assert lb.Model(REPO, on_progress=lambda *report: progress.append(report)).info == model.info
        assert progress and all(done <= total for _, done, total in progress)
    finally:
        gate.set()
        hub.close()


def test_ctrl_c_stops_a_wait_for_the_hub(tmp_path, monkeypatch):
    hub = MockHub()
    hub.scripts["revision/main"] = lambda handler: handler.answer(429, {"RateLimit": '"api";r=0;t=30'})
    variables = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "", "no_proxy": "127.0.0.1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    try:
        interrupted(lambda: lb.Model(REPO))
    finally:
        hub.close()


def test_a_progress_callback_may_raise(folder):
    with pytest.raises(ZeroDivisionError):
        lb.Model(folder, on_progress=lambda *report: 1 / 0)


def test_ctrl_c_at_any_moment_does_no_harm(folder):
    script = """if True:
        import random, signal, sys, lowbit
        model = lowbit.Model(sys.argv[1], threads=1)
        def reply():
            return "".join(model.generate("a", seed=1, max_tokens=8))
        expected = reply()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for _ in range(1000):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
                reply(), model.score("abc")
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                print("interrupted")
            assert reply() == expected"""
    done = python("-c", script, folder)
    assert done.returncode == 0 and "interrupted" in done.stdout, done.stderr


def test_python_exits_cleanly_during_a_reply(folder):
    script = """if True:
        import sys, lowbit
        model = lowbit.Model(sys.argv[1], context=10**6)
        stream = model.generate("a", ignore_eos=True)
        next(stream)"""
    done = python("-c", script, folder)
    assert (done.returncode, done.stdout) == (0, "") and "Traceback" not in done.stderr


def test_a_model_stays_in_its_process(folder, model):
    with pytest.raises(TypeError, match="one in each process"):
        pickle.dumps(model)
    script = """if True:
        import os, sys, lowbit
        model = lowbit.Model(sys.argv[1], threads=2)
        if os.fork() == 0:
            model.logits("a")
        os.wait()
        print(model.logits("a").shape)"""
    done = python("-c", script, folder)
    assert done.stdout == "(1, 272)\n" and "cannot be used after a fork" in done.stderr


def test_a_lossy_default_is_logged(folder, caplog):
    lb.Model(folder)
    assert "q8_0" in caplog.text and {record.name for record in caplog.records} == {"lowbit"}


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda _: lb.Model("/absent/model.gguf"), lb.InputError, "absent"),
        (lambda _: lb.Model("a\0b"), lb.InputError, "zero character"),
        (lambda _: lb.Model("/absent/model.gguf", kv="Q8_0,q9"), lb.InputError, "KV cache .* 'q9'"),
        (lambda model: model.session(kv="q9"), lb.InputError, "q9"),
        (lambda model: model.session(thread=1), TypeError, "unknown option 'thread'"),
        (lambda model: model.generate("a", temp=0), TypeError, "unknown option 'temp'"),
        (lambda model: model.generate("a", max_tokens=0), lb.InputError, "max_tokens must be at least 1"),
        (lambda model: model.generate("a", seed=-1), lb.InputError, "seed"),
        (lambda model: model.generate("a", top_k=1.5), TypeError, "top_k"),
        (lambda model: model.generate("a", top_p="1"), TypeError, "top_p"),
        (lambda model: list(model.generate("a", temperature=-1)), lb.InputError, "temp"),
        (lambda model: list(model.generate([272])), lb.InputError, "272"),
        (lambda model: model.generate([2**32 + 1]), lb.InputError, "4294967297"),
        (lambda model: model.generate([0.5]), TypeError, "integers"),
        (lambda model: model.generate("a" * 2000).result(), lb.InputError, "context"),
        (lambda model: model.chat([{"content": b"a"}]), TypeError, "bytes"),
        (lambda model: model.score("a"), lb.InputError, "2 tokens"),
        (lambda model: model.logits("ab", last=3), lb.InputError, "last must be at most 2"),
        (lambda model: model.restore(__file__), lb.InputError, "test_python.py"),
    ],
)
def test_bad_input_is_named_and_does_no_harm(model, call, error, words):
    with pytest.raises(error, match=words):
        call(model)
    assert len(model.generate("a", **SEEDED).result().tokens) == 40


def test_the_module_runs_the_program(lowbit):
    assert python("-m", "lowbit", "--version").stdout == lowbit("--version").stdout
    assert lb.__version__ in lowbit("--version").stdout
    assert python("-m", "lowbit", "no-such-command").returncode == 2


def test_a_missing_library_is_named(tmp_path):
    error = python("-c", "import lowbit", LOWBIT_LIBRARY=str(tmp_path / "absent.so")).stderr.splitlines()[-1]
    assert error.startswith("ImportError") and "absent.so" in error and "pip install" in error


def test_the_structs_are_laid_out_as_in_the_header(tmp_path):
    c, claims = lb._library, ["#include <lowbit.h>"]
    for struct in [*c.Sized.__subclasses__(), c.LogitBias, c.ToolCall]:
        name = "lowbit" + "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in struct.__name__)
        claims.append(f"static_assert(sizeof({name}) >= {ctypes.sizeof(struct)});")
        for member, kind in struct._fields_:
            claims.append(f"static_assert(offsetof({name}, {member}) == {getattr(struct, member).offset});")
            claims.append(f"static_assert(sizeof({name}::{member}) == {ctypes.sizeof(kind)});")
    (tmp_path / "claims.cpp").write_text("\n".join(claims))
    subprocess.run(["c++", "-fsyntax-only", "-I", python_package.ROOT / "include", tmp_path / "claims.cpp"], check=True)
