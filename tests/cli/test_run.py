"""`lowbit run` on a real model."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

QUESTION = "What is the capital of France?"
COUNT = ("--raw", "-p", "1, 2, 3, 4,", "-n", 12)
STORY = ("--raw", "-p", "Once upon a time", "-n", 12)
GREEDY = ("--temp", 0)


@pytest.fixture
def variant(lowbit, smol, tmp_path):
    """Makes a folder of the model with some keys of its JSON files replaced, or removed by None."""
    lowbit("inspect", smol)

    def make(**changes):
        for source in Path(try_to_load_from_cache(smol, "config.json")).parent.iterdir():
            target = tmp_path / source.name
            target.unlink(missing_ok=True)
            if source.stem in changes:
                merged = json.loads(source.read_text()) | changes[source.stem]
                target.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))
            else:
                target.symlink_to(source)
        return tmp_path

    return make


def test_answers_and_stops_by_itself(lowbit, smol):
    done = lowbit("run", smol, "-p", QUESTION, *GREEDY, "-n", 100)
    result = lowbit.json("run", smol, "-p", QUESTION, *GREEDY, "-n", 100)
    assert "Paris" in result["text"] and done.stdout == result["text"] + "\n"
    assert result["finish"] == "stop_token" and 2 not in result["ids"]
    assert "tok/s" in done.stderr


def test_defaults_that_round_are_announced(lowbit, smol, tmp_path, monkeypatch):
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path))

    def notices(*options):
        return lowbit("run", smol, "--raw", "-p", "Hi", "-n", 1, *options).stderr

    assert "weights to q8_0, activations to int8 and the KV cache to f16" in notices()
    assert "rounding the KV cache to f16" in notices("--weights", "keep")
    chosen = notices("--activations", "f32", "-ctk", "F16", "-ctv", "f16")
    assert "activations" not in chosen and "KV" not in chosen and "trained for" not in chosen
    assert "the 8192 that the model was trained for" in notices("-c", 8193)


def test_a_seed_repeats_whatever_the_threads(lowbit, smol):
    first = lowbit.json("run", smol, *STORY, "--temp", 2)
    assert lowbit.json("run", smol, *STORY, "--temp", 2, "-s", first["seed"], "-t", 1, "-b", 1)["ids"] == first["ids"]
    assert lowbit.json("run", smol, *STORY, "--temp", 2, "-s", first["seed"] + 1)["ids"] != first["ids"]


@pytest.mark.parametrize("narrowest", [("--top-k", 1), ("--top-p", 0), ("--min-p", 1)])
def test_the_narrowest_filter_is_greedy(lowbit, smol, narrowest):
    assert lowbit("run", smol, *COUNT, "--temp", 5, *narrowest).stdout.startswith(" 5, 6, 7, 8,")


@pytest.mark.parametrize("penalty", ["--repeat-penalty", "--presence-penalty", "--frequency-penalty"])
def test_a_heavy_penalty_forbids_repeats(lowbit, smol, penalty):
    result = lowbit.json("run", smol, *COUNT, *GREEDY, penalty, 100, "--ignore-eos")
    assert len(set(result["ids"]) - set(result["prompt_ids"])) == 12


def test_stop_strings_never_leak(lowbit, smol):
    assert lowbit("run", smol, *COUNT, *GREEDY, "--stop", "never", "-r", ", 7").stdout == " 5, 6\n"
    assert lowbit("run", smol, *COUNT, *GREEDY, "--stop", "8, x").stdout == " 5, 6, 7, 8,\n"


def test_ignore_eos_goes_on(lowbit, smol):
    result = lowbit.json("run", smol, "-p", "Hi", *GREEDY, "-n", 20, "--ignore-eos")
    assert len(result["ids"]) == 20 and 2 in result["ids"] and result["finish"] == "max_tokens"


def test_a_character_cut_by_the_limit_is_still_utf8(lowbit, smol):
    texts = [lowbit("run", smol, "--raw", "-p", "🦊" * 12, *GREEDY, "-n", n).stdout for n in (1, 9)]
    assert texts[0] == "\ufffd\n" and texts[1].startswith("🦊🦊")


def test_show_prompt_is_what_is_fed(lowbit, smol):
    arguments = ("run", smol, "-sys", "Be brief.", "-p", "Hi")
    shown = lowbit(*arguments, "--show-prompt").stdout
    assert shown == "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert lowbit.json("tokenize", smol, "-p", shown)["ids"] == lowbit.json(*arguments, "-n", 0)["prompt_ids"]


def test_special_tokens_are_parsed_only_when_raw(lowbit, smol):
    def prompt_ids(*arguments):
        return lowbit.json("run", smol, "--show-prompt", *arguments)["prompt_ids"]

    assert prompt_ids("--raw", "-p", "<|im_end|>") == [2]
    assert prompt_ids("-p", "<|im_end|>").count(2) == prompt_ids("-p", "plain").count(2)


def test_the_prompt_from_a_file_or_a_pipe(lowbit, smol, tmp_path):
    show = ("run", smol, "--raw", "--show-prompt")
    (tmp_path / "prompt.txt").write_bytes("é\r\nb".encode("utf-16"))
    assert lowbit(*show, "-f", tmp_path / "prompt.txt").stdout == "é\nb"
    assert lowbit(*show, input="piped\n").stdout == "piped\n"
    assert lowbit(*show, "-p", "Sum up:", "-f", "-", input="piped").stdout == "Sum up:\n\npiped"


def test_a_prompt_flag_leaves_standard_input_to_the_caller(lowbit, smol):
    command = lowbit.command("run", smol, "--raw", "--show-prompt", "-p")
    loop = ["sh", "-c", 'while read line; do "$@" "$line"; echo; done', "sh", *command]
    assert subprocess.run(loop, input=b"one\ntwo\n", capture_output=True, timeout=60).stdout == b"one\ntwo\n"


def test_an_idle_pipe_does_not_block(lowbit, smol):
    reader, writer = os.pipe()
    command = lowbit.command("run", smol, "--raw", "--show-prompt", "-p", "Hi")
    done = subprocess.run(command, stdin=reader, capture_output=True, timeout=60)
    os.close(reader)
    os.close(writer)
    assert done.stdout == b"Hi" and b"-f -" in done.stderr


def test_a_closed_pipe_ends_quietly(lowbit, smol):
    reader, writer = os.pipe()
    os.close(reader)
    command = lowbit.command("run", smol, "-p", "Hi", "--ignore-eos", "--weights", "q8_0")
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert done.returncode == 0 and b"error" not in done.stderr


def test_a_prompt_longer_than_the_context_is_one_line(lowbit, smol):
    done = lowbit.run("run", smol, "--raw", "-p", "1" * 40, "-c", 32)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and done.stdout == ""
    assert line.startswith("lowbit: error: ") and "40 tokens" in line and "32" in line and "-c" in line


def test_a_reply_stops_at_the_end_of_the_context(lowbit, smol):
    done = lowbit("run", smol, "--raw", "-p", "1" * 12, "-c", 16, "--ignore-eos", "--json")
    result = json.loads(done.stdout)
    # The last token is drawn from a full context, and never fed.
    assert len(result["ids"]) == 5 and result["finish"] == "context_full" and "end of the context" in done.stderr


def test_defaults_come_from_the_models_files(lowbit, smol, variant):
    greedy = lowbit.json("run", smol, *STORY, *GREEDY)["ids"]
    assert lowbit.json("run", variant(generation_config={"do_sample": False}), *STORY)["ids"] == greedy

    hot = variant(generation_config={"do_sample": True, "temperature": 3, "top_k": 7})
    by_flags = lowbit.json("run", smol, *STORY, "--temp", 3, "--top-k", 7, "--top-p", 1, "-s", 1)["ids"]
    assert lowbit.json("run", hot, *STORY, "-s", 1)["ids"] == by_flags != greedy

    stops_early = variant(generation_config={"eos_token_id": [2, greedy[3]]})
    assert lowbit.json("run", stops_early, *STORY, *GREEDY)["ids"] == greedy[: greedy.index(greedy[3])]


def test_a_model_without_a_template_runs_raw(lowbit, variant):
    base = variant(tokenizer_config={"chat_template": None})
    done = lowbit("run", base, "-p", "Hi", "--show-prompt")
    assert done.stdout == "Hi" and "no chat template" in done.stderr
    assert "no chat template" in lowbit.fails("run", base, "-p", "Hi", "--system", "Be brief.")
    assert "no chat template" in lowbit.fails("chat", base)


def test_think_and_tools_reach_the_template(lowbit, smol, variant, tmp_path):
    model = variant(tokenizer_config={"chat_template": "{{ enable_thinking }} {{ tools[0].function.name }}"})
    tools = tmp_path / "tools.json"
    tools.write_text('[{"type": "function", "function": {"name": "add"}}]')
    show = ("-p", "Hi", "--show-prompt")
    assert lowbit("run", model, *show, "--think", "off", "--tools", tools).stdout == "False add"
    assert "no effect" in lowbit("run", smol, *show, "--think", "on").stderr
    assert tools.read_text() in lowbit("run", smol, *show, "--tools", tools).stdout
