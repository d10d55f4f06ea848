"""The C library against the program, and against NumPy. tests/unit/capi has its arguments and threads."""

import json
import os
import re
import subprocess
import threading
import time
from ctypes import byref, c_size_t
from pathlib import Path

import gguf
import numpy as np
import pytest
from support import c_library as c
from support import number_formats, tiny_gguf, tiny_models
from support.tiny_cases import CASES

ROOT = Path(__file__).resolve().parent.parent.parent
QUESTION = 'Name a "fruit" 🍎'
COMPARED = ("text", "ids", "finish", "seed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_models.write_folder(tmp_path_factory.mktemp("llama"), CASES["llama"])


@pytest.fixture
def model(library, folder):
    return c.Model(library, folder)


def assert_same_reply(ours, theirs):
    assert {key: ours[key] for key in COMPARED} == {key: theirs[key] for key in COMPARED}
    assert "".join(ours["pieces"]) == ours["text"]


def test_exports_the_header_and_nothing_else(lowbit):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", lowbit.path.with_name("liblowbit.so")], text=True)
    declared = re.findall(r"^LOWBIT_API .*?(lowbit_\w+)\(", (ROOT / "include/lowbit.h").read_text(), re.MULTILINE)
    assert sorted(line.split()[-1] for line in listing.splitlines()) == sorted(declared)


def test_the_example_is_c99_and_answers_as_the_program_does(lowbit, folder, tmp_path):
    build, program = lowbit.path.parent, tmp_path / "reply"
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{build}"]
    subprocess.run(["cc", *flags, ROOT / "examples/c/reply.c", f"-L{build}", "-llowbit", "-o", program], check=True)
    done = subprocess.run([program, folder, QUESTION], capture_output=True, check=True)
    assert done.stdout.decode() == lowbit.json("run", folder, "-p", QUESTION, "--temp", 0, "-n", 64)["text"] + "\n"
    assert done.stderr == b""


def test_a_hub_model_has_the_defaults_and_the_cache_of_run(lowbit, library, smol):
    expected = lowbit.json("run", smol, "-p", QUESTION, "--seed", 5, "-n", 12, "-t", 1)
    entries = sorted(Path(os.environ["LOWBIT_CACHE"]).iterdir())
    tasks = []
    model = c.Model(library, smol, on_progress=c.OnProgress(lambda _, task, done, total: tasks.append(task)))
    assert sorted(Path(os.environ["LOWBIT_CACHE"]).iterdir()) == entries and b"packing weights" not in tasks
    assert any("weights to q8_0" in notice for notice in model.notices)
    assert model.chat_prompt(QUESTION) == expected["prompt_ids"]
    session = c.Session(model)
    del model
    session.sampling.seed = 5
    assert_same_reply(session.generate(expected["prompt_ids"], 12), expected)


def test_messages_name_options_and_not_flags(library, folder, model, tmp_path):
    assert [notice.split("; ")[1] for notice in model.notices] == [
        "weights=keep avoids that",
        "activations=f32 avoids that",
    ]
    with pytest.raises(c.Refused, match="use weights=q4_0"):
        c.Model(library, folder, weights="i2_s")
    with pytest.raises(c.Refused, match="a--weights b"):
        c.Model(library, tmp_path / "a--weights b")


@pytest.mark.parametrize(
    ("kv", "rounded"), [(None, ["the KV cache"]), ("q8_0", ["queries"]), ("f16,q8_0", []), ("f32", [])]
)
def test_a_session_announces_what_it_rounds_unasked(model, kv, rounded):
    notices = c.Session(model, **({"kv": kv} if kv else {})).notices
    assert [re.match("rounding (.*?) to", notice)[1] for notice in notices] == rounded


def test_every_option_reaches_the_engine(lowbit, library, folder):
    flags = "--weights q4_0 --head f16 --activations hif8 --kv q8_0 --temp 1.3 --top-k 90 --top-p 0.9 --min-p 0.05"
    flags += " --repeat-penalty 1.2 --presence-penalty 0.3 --frequency-penalty -0.2 --repeat-last-n 20 --seed 7"
    expected = lowbit.json("run", folder, "--raw", "-p", QUESTION, "-c", 150, "--ignore-eos", *flags.split())
    model = c.Model(library, folder, weights="q4_0", head="f16", activations="hif8", isa="portable")
    session = c.Session(model, context=150, batch=5, threads=2, kv="q8_0")
    session.sampling = c.Sampling(temperature=1.3, top_k=90, top_p=0.9, min_p=0.05, penalty_window=20, seed=7)
    session.sampling.repeat_penalty, session.sampling.presence_penalty = 1.2, 0.3
    session.sampling.frequency_penalty = -0.2
    reply = session.generate(model.tokenize(QUESTION), 0, ignore_stop_tokens=1, continues_text=1)
    assert_same_reply(reply, expected)
    assert reply["finish"] == "context_full" and session.tokens() == expected["prompt_ids"] + expected["ids"]


@pytest.mark.parametrize("kind", ["gguf", "lowbit"])
def test_loads_from_the_middle_of_a_file(lowbit, library, tmp_path, kind):
    path = tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["llama"])
    if kind == "lowbit":
        lowbit("pack", path, "-o", path := tmp_path / "model.lowbit")
    (tmp_path / "app.apk").write_bytes(b"before." + path.read_bytes() + b"after")
    with open(tmp_path / "app.apk", "rb") as file:
        model = c.Model(library, (file.fileno(), 7, path.stat().st_size))
        with pytest.raises(c.Refused, match="descriptor"):
            c.Model(library, (file.fileno(), 8, path.stat().st_size))
    assert np.array_equal(c.Session(model).logits([5, 6, 7]), c.Session(c.Model(library, path)).logits([5, 6, 7]))


def test_a_load_is_cancelled_from_its_progress(library, folder):
    cancel = library.create("cancel_create")
    with pytest.raises(c.Refused) as refusal:
        on_progress = c.OnProgress(lambda *_: library.c.lowbit_cancel_request(cancel) and None)
        c.Model(library, folder, cancel=cancel, on_progress=on_progress)
    assert refusal.value.status == c.CANCELLED
    library.c.lowbit_cancel_free(cancel)


def test_a_long_prompt_is_cancelled_from_another_thread(library, model):
    session, cancel = c.Session(model, context=500_000), library.create("cancel_create")
    tokens = [token % 250 for token in range(500_000)]
    timer = threading.Timer(0.2, library.c.lowbit_cancel_request, [cancel])
    timer.start()
    reply = session.generate(tokens, 1, cancel=cancel)
    timer.join()
    library.c.lowbit_cancel_free(cancel)
    assert (reply["finish"], reply["ids"]) == ("cancelled", []) and session.info().cached_tokens < len(tokens)
    assert np.array_equal(session.logits(tokens[:300]), c.Session(model).logits(tokens[:300]))


def test_special_tokens_are_parsed_only_on_request(model):
    text = "the </s>\0🍎"
    assert model.tokenize(text, flags=2) == tiny_models.tokenizer().encode(text).ids
    assert 258 not in model.tokenize(text, flags=0)
    assert model.detokenize(model.tokenize(text, flags=0)) == text
    assert model.chat_prompt(text).count(258) == model.chat_prompt("").count(258) == 1
    assert model.tokenize("") == []
    with pytest.raises(c.Refused, match="UTF-8"):
        model.tokenize(b"a\xff")


def test_the_template_takes_thinking_and_tools(library, model, tmp_path):
    tools = json.dumps([{"type": "function", "function": {"name": "add"}}])
    # This template has no place for tools, so the prompt describes them.
    assert '"name": "add"' in model.detokenize(model.chat_prompt("hi", tools_json=tools))
    folder = tiny_models.write_folder(tmp_path, CASES["llama"])
    template = "{% for t in tools or [] %}{{ t.function.name }},{% endfor %}{{ messages[0].content }}"
    template += "{% if add_generation_prompt %}>{% endif %}{% if enable_thinking is false %}!{% endif %}"
    (folder / "chat_template.jinja").write_text(template)
    model = c.Model(library, folder)
    assert model.detokenize(model.chat_prompt("hi", tools_json=tools, think=2)) == "add,hi>!"
    assert model.detokenize(model.chat_prompt("hi", think=1, omit_generation_prompt=1)) == "hi"


def test_a_stop_string_never_reaches_the_callback(model):
    session = c.Session(model)
    session.sampling.seed = 1
    text = session.generate([5, 6], 200, ignore_stop_tokens=1)["text"]
    stop = re.search("[!-~]{2}", text[5:])[0]
    reply = session.generate([5, 6], 200, stops=[stop], ignore_stop_tokens=1)
    assert ("".join(reply["pieces"]), reply["finish"], reply["reused"]) == (text.split(stop)[0], "stop_string", 1)


def test_logits_and_scores_are_those_of_eval(lowbit, library, folder, model):
    expected = tiny_models.logits(lowbit, folder, options=())
    tokens = model.tokenize(tiny_models.TEXT)[: tiny_models.LENGTH]
    session = c.Session(model)
    assert np.array_equal(session.logits(tokens[: len(expected)], len(expected)), expected)
    assert np.array_equal(session.logits(tokens[:100], 3), expected[97:100])

    scores, likeliest = np.empty(120), np.empty(120, np.int32)
    library("score", session.handle, *c.token_array(tokens[:150]), 120, None, scores, likeliest)
    rows = expected[29:149].astype(np.float64)
    np.testing.assert_allclose(scores, rows[range(120), tokens[30:150]] - np.log(np.exp(rows).sum(1)), atol=1e-6)
    assert np.array_equal(likeliest, rows.argmax(1))


def test_trimming_gives_the_memory_back_and_changes_nothing(library, tmp_path):
    def anonymous_bytes():
        return 1024 * int(re.search(r"Anonymous:\s+(\d+)", Path("/proc/self/smaps_rollup").read_text())[1])

    case = CASES["llama"].changed(head_dim=128, num_key_value_heads=4, num_hidden_layers=4)
    session = c.Session(c.Model(library, tiny_models.write_folder(tmp_path, case)), kv="f32")
    tokens = [token % 250 for token in range(1000)]
    expected = session.logits(tokens)
    held, before = session.info().kv_bytes, anonymous_bytes()
    session("trim")
    assert before - anonymous_bytes() >= held > 16_000_000
    assert (session.info().kv_bytes, session.info().cached_tokens, session.tokens()) == (0, 0, tokens)
    assert np.array_equal(
        session.logits(tokens[:70]), c.Session(c.Model(library, tmp_path), kv="f32").logits(tokens[:70])
    )
    assert np.array_equal(session.logits(tokens), expected)


def test_pacing_slows_a_reply_and_keeps_its_tokens(model):
    session = c.Session(model)
    session.sampling.seed = 3
    expected = session.generate([5], 11, ignore_stop_tokens=1)["ids"]
    with pytest.raises(c.Refused, match="no reading"):
        session("pace", c.Pacing(celsius=60))
    session("report", 0, 40.0)
    session("pace", c.Pacing(tokens_per_second=50, celsius=60))
    session("trim")
    start = time.monotonic()
    assert session.generate([5], 11, ignore_stop_tokens=1)["ids"] == expected
    assert time.monotonic() - start >= 0.2


@pytest.mark.parametrize(("reading", "value", "slows"), [(3, 0.0, False), (3, 3.0, True), (2, 1.1, True)])
def test_a_hot_device_gets_pauses(model, reading, value, slows):
    """A callback that sleeps stands for work. A pause is a further sleep, which the kernel counts."""

    def sleeps():
        return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", Path("/proc/thread-self/status").read_text())[1])

    session = c.Session(model)
    session.sampling.seed = 3
    session.generate([5], 2)
    session("report", reading, value)
    before = sleeps()
    reply = session.generate([5], 60, on_text=lambda _: time.sleep(0.04), ignore_stop_tokens=1)
    assert (sleeps() - before - len(reply["pieces"]) >= 8) == slows


def gaussian(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def cast(library, name, values):
    rounded = np.empty_like(values)
    library("cast", name, values, *values.shape, rounded)
    return rounded


def encode(library, name, values):
    size = c_size_t()
    library("row_bytes", name, values.shape[1], byref(size))
    encoded = np.empty((len(values), size.value), np.uint8)
    library("encode", name, values, *values.shape, encoded)
    return encoded


def test_casts_are_those_of_numpy_and_gguf(library):
    values = gaussian(5, 256)
    for name, definition in number_formats.FORMATS.items():
        assert np.array_equal(cast(library, name, values), definition(values)), name
    assert np.array_equal(encode(library, "q8_0", values), gguf.quantize(values, gguf.GGMLQuantizationType.Q8_0))


@pytest.mark.parametrize("columns", [256, 75])
def test_every_format_decodes_to_its_cast(library, columns):
    values = gaussian(3, columns)
    assert {"f16", "q4_k", "hif4"} < set(library.format_names())
    for name in library.format_names():
        decoded = np.empty_like(values)
        library("decode", name, encode(library, name, values), *values.shape, decoded)
        assert np.array_equal(decoded, cast(library, name, values)), name


def multiplied(library, name, weights, x, **options):
    """The product, and the unpacked weights."""
    matrix = library.create("matrix_pack", name, weights, *weights.shape, c.MatrixOptions(**{"threads": 1} | options))
    y, unpacked = np.empty((len(x), len(weights)), np.float32), np.empty_like(weights)
    library("matmul", matrix, x, len(x), y)
    library("matrix_unpack", matrix, unpacked)
    library.c.lowbit_matrix_free(matrix)
    return y, unpacked


def test_every_format_multiplies_as_numpy_does(library):
    weights, x = gaussian(37, 256), gaussian(5, 256)[::-1].copy()
    for name in set(library.format_names()) - {"i2_s"}:
        y, unpacked = multiplied(library, name, weights, x, activations="f32")
        assert np.array_equal(unpacked, cast(library, name, weights)), name
        np.testing.assert_allclose(y, x.astype(np.float64) @ unpacked.T, rtol=1e-5, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("name", "inputs"), [("q4_0", 96), ("hif4", 101), ("int8", 33), ("i2_s", 70), ("bf16", 7)])
def test_a_product_has_the_same_bits_on_any_kernel(library, name, inputs):
    weights, x = gaussian(37, inputs), gaussian(270, inputs)
    y, unpacked = multiplied(library, name, weights, x, threads=2)
    assert np.array_equal(y[-1:], multiplied(library, name, weights, x[-1:], isa="portable")[0])
    exact = x @ unpacked.T
    assert np.linalg.norm(y - exact) < 0.01 * np.linalg.norm(exact)
