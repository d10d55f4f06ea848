"""The command line itself, and `tokenize`, `inspect`, `bench` and `eval`."""

import json
import os
import statistics

import numpy as np
import pytest

TEXT = "The harbour town grew around a ferry crossing, and its market still opens on every second morning. " * 4
WINDOWS = ("-c", 24, "--chunks", 2)


@pytest.fixture
def text_file(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text(TEXT)
    return path


def test_version_and_help(lowbit):
    assert lowbit("--version").stdout.startswith("lowbit 0.")
    for command in ("run", "chat", "tokenize", "inspect", "pull", "bench", "eval"):
        assert command in lowbit("--help").stdout
        assert "MODEL" in lowbit(command, "--help").stdout


@pytest.mark.parametrize(
    "arguments, named",
    [
        ("", "command"),
        ("walk", "walk"),
        ("run -p Hi", "MODEL"),
        ("run m", "prompt"),
        ("run m -p", "--prompt"),
        ("run m extra -p Hi", "extra"),
        (f"run m -f a.txt {__file__}", "is a file"),
        ("run m --lora-scaled a.gguf 0.5 Hi", "PATH:0.5"),
        ("run m -p Hi --colour", "--colour"),
        ("run m -p Hi -ngl 0", "no option -ngl"),
        ("run m -p Hi -ps", "no option -ps"),
        ("run m -p Hi -n many", "many"),
        ("run m -p Hi -n 1.5", "1.5"),
        ("run m -p Hi -n 99999999999999999999", "-n"),
        ("run m -p Hi -t -2", "--threads"),
        ("run m -p Hi --temp -1", "--temp"),
        ("run m -p Hi --temp nan", "--temp"),
        ("run m -p Hi --top-p 1.5", "--top-p"),
        ("run m -p Hi --think maybe", "maybe"),
        ("run m -p Hi --raw --system Hello", "--raw"),
        ("run m -p Hi --tensor q8_0", "PATTERN=FORMAT"),
        ("tokenize m", "--messages"),
        ("bench m -r 0", "-r"),
        ("eval m", "--text"),
        ("eval m.gguf --text t --save-logits m.gguf", ".npy"),
        ("pull", "MODEL"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(lowbit, arguments, named):
    done = lowbit.run(*arguments.split())
    [line] = done.stderr.splitlines()
    assert done.returncode == 2 and done.stdout == ""
    assert line.startswith("lowbit: error: ") and named in line


def test_bad_input_is_named(lowbit, smol, tmp_path):
    assert "portable" in lowbit.fails("inspect", "--isa", "z80")
    assert "q9_9" in lowbit.fails("inspect", smol, "--weights", "q9_9")
    assert "q9_9" in lowbit.fails("inspect", smol, "--kv", "q9_9")
    assert "absent.txt" in lowbit.fails("run", smol, "-f", tmp_path / "absent.txt")
    assert "empty" in lowbit.fails("run", smol, "--raw", "-p", "")
    assert "(line 1, column 3)" in lowbit.fails("run", smol, "-p", os.fsdecode(b"ab\xffcdef"))
    assert "standard input" in lowbit.fails("tokenize", smol, "--messages", "-", input="[")


def test_an_error_line_cannot_drive_a_terminal(lowbit):
    assert lowbit.run("a\x1b[2J\n\u009bb").stderr.count("a\\u001b[2J\\n\\u009bb") == 1


@pytest.mark.parametrize("text", ["", " a\r\n", "-sys", "--json", "[a,b]", "{}", "-5"])
def test_tokenize_takes_its_text_as_it_is(lowbit, smol, text):
    assert lowbit.json("tokenize", smol, "-p", text)["text"] == text


def test_tokenize_prints_ids(lowbit, smol):
    assert lowbit("tokenize", "-hf", smol, "-p", "a  1<|im_end|>").stdout == "81 256 33 2\n"


def test_tokenize_messages_gives_what_run_feeds(lowbit, smol, tmp_path):
    fed = lowbit.json("run", "-m", smol, "-p", "Hi", "--show-prompt")
    messages = [{"role": "user", "content": "Hi"}]
    path = tmp_path / "messages.json"
    for request in (messages, {"messages": messages}):
        path.write_text(json.dumps(request))
        assert lowbit.json("tokenize", smol, "--messages", path) == {"ids": fed["prompt_ids"], "text": fed["prompt"]}
    path.write_text("{}")
    assert "array of messages" in lowbit.fails("tokenize", smol, "--messages", path)


def test_tokenize_names_what_it_leaves_out(lowbit, smol):
    request = {"messages": [{"role": "user", "content": "Hi"}], "documents": []}
    notices = lowbit("tokenize", smol, "--messages", "-", input=json.dumps(request)).stderr
    assert "documents" in notices


def test_inspect_describes_the_cpu(lowbit):
    result = lowbit.json("inspect")
    assert result["available_isas"][0] == "portable" and result["isa"] == result["available_isas"][-1]
    assert result["kernels"] == [] and result["threads"] >= 1
    assert lowbit.json("inspect", "--isa", "portable")["isa"] == "portable"


def test_inspect_shows_every_lossy_choice(lowbit, smol):
    options = ("--weights", "Q4_0", "-ctk", "q8_0", "-ctv", "q8_0")
    result = lowbit.json("inspect", smol, *options)
    assert (result["layers"], result["width"], result["kv"]) == (30, 576, "q8_0")
    assert "bf16 -> q4_0" in result["weights"] and "int8/group" in result["activations"]
    quantized = [tensor for tensor in result["kernels"] if tensor["format"] == "q4_0"]
    assert len(quantized) == 30 * 7 and all("none" not in (t["layout"], t["kernel"]) for t in quantized)

    grouped = [line.split() for line in lowbit("inspect", smol, *options).stdout.splitlines() if ".*." in line]
    assert [row[1] for row in grouped] == ["30"] * 9


def test_bench_reports_medians_and_memory(lowbit, smol):
    result = lowbit.json("bench", smol, "-p", 8, "-n", 2, "-t", 1)
    for phase in ("prefill", "decode"):
        samples = result[f"{phase}_samples"]
        assert len(samples) == 3 and result[f"{phase}_tps"] == statistics.median(samples) > 0
    assert result["ttft_ms"] == pytest.approx(8000 / result["prefill_tps"])
    assert result["peak_rss_mb"] >= result["anon_mb"] > result["kv_mb"] > 0
    assert result["load_ms"] > 0 and result["threads"] == 1


def test_bench_fills_every_sequence_to_the_depth(lowbit, smol):
    result = lowbit.json("bench", smol, "-p", 0, "-n", 2, "-d", 16, "-npl", 3, "-r", 1)
    assert result["prefill_tps"] is None and result["decode_tps"] > 0
    bytes_per_token = 30 * 2 * 3 * 64 * 2
    assert result["kv_mb"] * 1e6 >= 3 * 18 * bytes_per_token
    assert "needs 40 tokens" in lowbit.fails("bench", smol, "-p", 30, "-n", 2, "-d", 10, "-c", 32)


def log_softmax(logits):
    logits = logits.astype(np.float64)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def test_eval_follows_from_the_saved_logits(lowbit, smol, text_file, tmp_path):
    def evaluate(*options):
        path = tmp_path / "logits.npy"
        result = lowbit.json("eval", smol, "--text", text_file, *WINDOWS, "--save-logits", path, *options)
        return result, log_softmax(np.load(path))

    exact, p = evaluate("--weights", "keep", "--activations", "f32", "--kv", "f32")
    rounded, q = evaluate("--weights", "q4_0", "--against", smol, "-b", 10)
    targets = np.reshape(lowbit.json("tokenize", smol, "-f", text_file)["ids"][:48], (2, 24))[:, 1:].ravel()

    assert q.shape == (46, 49152) and rounded["tokens"] == 46 and exact["kl"] is None
    assert rounded["perplexity"] == pytest.approx(np.exp(-q[np.arange(46), targets].mean()), rel=1e-6)
    assert rounded["kl"] == pytest.approx((np.exp(p) * (p - q)).sum(axis=1).mean(), rel=1e-5)
    assert rounded["top1_agreement"] == (p.argmax(axis=1) == q.argmax(axis=1)).mean()
    assert rounded["reference_perplexity"] == exact["perplexity"]
    assert rounded["logits_hash"] != exact["logits_hash"]


def test_eval_scores_every_whole_window(lowbit, smol, text_file):
    result = lowbit.json("eval", smol, "--text", text_file, "-c", 30)
    assert result["tokens"] == result["text_tokens"] // 30 * 29 > 29
    assert "too short" in lowbit.fails("eval", smol, "--text", text_file)
