"""`eval --task` and `eval --retrieval`. tests/full compares the scores with lm-eval's."""

import statistics

import numpy as np
import pytest
from support.task_cases import CONTINUATIONS, EXACT, LETTERED, as_lines, evaluate_items, write_task
from support.tiny_cases import CASES
from support.tiny_models import TEXT, tokenizer, write_folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("tiny"), CASES["mistral-window"])


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path / "task.jsonl", CONTINUATIONS)


def test_likelihoods_follow_from_the_logits_of_the_whole_text(lowbit, tiny, task, tmp_path):
    _, saved = evaluate_items(lowbit, tiny, tmp_path, "--task", task, "--limit", 2)
    item, logits_file = CONTINUATIONS[1], tmp_path / "logits.npy"
    start = len(tokenizer().encode(item["context"].rstrip()))
    for choice, actual in zip(item["choices"], saved[1]["log_likelihoods"], strict=True):
        text = f"{item['context']} {choice}"
        ids = tokenizer().encode(text).ids
        lowbit("eval", tiny, "--text", "-", "-c", len(ids), "--save-logits", logits_file, input=text)
        logits = np.load(logits_file).astype(float)
        scores = logits[np.arange(len(logits)), ids[1:]] - np.logaddexp.reduce(logits, axis=1)
        assert actual == pytest.approx(scores[start - 1 :].sum(), abs=1e-4)


def test_accuracies_follow_from_the_likelihoods(lowbit, tiny, task, tmp_path):
    summary, saved = evaluate_items(lowbit, tiny, tmp_path, "--task", task)
    for suffix, length in (("", lambda choice: 1), ("_norm", len)):
        correct = [
            int(np.argmax(np.divide(result["log_likelihoods"], [*map(length, item["choices"])])) == item["label"])
            for item, result in zip(CONTINUATIONS, saved, strict=True)
        ]
        assert [result[f"correct{suffix}"] for result in saved] == correct
        assert summary[f"accuracy{suffix}"] == pytest.approx(statistics.mean(correct))
        assert summary[f"stderr{suffix}"] == pytest.approx(statistics.stdev(correct) / len(correct) ** 0.5)
    assert f"{summary['accuracy']:.2%} +/- " in lowbit("eval", tiny, "--task", task).stdout
    assert lowbit.json("eval", tiny, "--task", task, "--limit", 1)["stderr"] is None


@pytest.mark.parametrize("items", [CONTINUATIONS, LETTERED, EXACT], ids=["continuations", "lettered", "exact"])
def test_batch_and_threads_change_nothing(lowbit, tiny, tmp_path, items):
    options = ("--task", write_task(tmp_path / "task.jsonl", items), "-n", 20)
    wide = evaluate_items(lowbit, tiny, tmp_path, *options, "--shots", 2, "-t", 2)
    assert wide == evaluate_items(lowbit, tiny, tmp_path, *options, "--num_fewshot", 2, "-t", 1, "-b", 5)
    assert wide[1] != evaluate_items(lowbit, tiny, tmp_path, *options)[1]


def test_files_as_people_save_them(lowbit, tiny, task, tmp_path):
    expected = evaluate_items(lowbit, tiny, tmp_path, "--task", task)
    text = as_lines(CONTINUATIONS)
    for saved in (text.replace("\n", "\r\n").encode("utf-8-sig"), text.rstrip().encode("utf-16")):
        task.write_bytes(saved)
        assert evaluate_items(lowbit, tiny, tmp_path, "--task", task) == expected
    assert lowbit.json("eval", tiny, "--task", "-", input=text.replace("\n", "\n \n")) == expected[0]


def test_bad_files_are_refused_before_the_model_is_looked_for(lowbit, task, tmp_path):
    command = ("eval", tmp_path / "absent.gguf", "--task", task)
    assert "too few examples: 5" in lowbit.fails(*command, "--shots", 6)
    other = write_task(tmp_path / "other.jsonl", EXACT)
    assert "the task's form" in lowbit.fails(*command, "--shots", 1, "--shots-from", other)
    task.write_text(as_lines(CONTINUATIONS[:1]) + "\n{oops\n")
    assert f"{task}, line 3: this is not valid JSON" in lowbit.fails(*command, "--limit", 1)
    task.write_text("\n")
    assert f"{task} is empty" in lowbit.fails(*command)


def test_long_prompts_lose_their_start(lowbit, tiny, tmp_path):
    items = [{"context": start * 600 + TEXT[:40], "choices": ["yes", "no"], "label": 0} for start in "ab"]
    options = ("--task", write_task(tmp_path / "task.jsonl", items))
    assert lowbit.json("eval", tiny, *options)["truncated"] == 0
    summary, saved = evaluate_items(lowbit, tiny, tmp_path, *options, "-c", 32)
    assert summary["truncated"] == 2 and saved[0]["log_likelihoods"] == saved[1]["log_likelihoods"]
    assert "2 of 2 prompts are truncated" in lowbit("eval", tiny, *options, "-c", 32).stderr
    assert "line 1: a choice has 4 tokens" in lowbit.fails("eval", tiny, *options, "-c", 3)


@pytest.mark.parametrize(
    "arguments, named",
    [
        ("--task t --retrieval", "--retrieval"),
        ("--task t --against m", "--against"),
        ("--task t --limit 0", "--limit"),
        ("--task t --shots-from s", "--shots N"),
        ("--task t --save-items m.gguf", ".jsonl"),
        ("--text t --limit 3", "--chunks"),
        ("--retrieval --shots 1", "--task"),
    ],
)
def test_bad_usage(lowbit, arguments, named):
    done = lowbit.run("eval", "m", *arguments.split())
    assert done.returncode == 2 and named in done.stderr


def test_the_task_is_never_overwritten(lowbit, tiny, task):
    done = lowbit.run("eval", tiny, "--task", task, "--save-items", task)
    assert done.returncode == 2 and "overwrite" in done.stderr


def test_a_real_model_answers_and_stops(lowbit, smol, tmp_path):
    examples = write_task(tmp_path / "examples.jsonl", EXACT[:2])
    task = write_task(tmp_path / "task.jsonl", EXACT[2:])
    options = ("--task", task, "--shots", 2, "--shots-from", examples, "-n", 20, "-t", 1)
    summary, saved = evaluate_items(lowbit, smol, tmp_path, *options)
    assert saved[0]["reply"].strip() == EXACT[2]["answer"]
    assert summary["accuracy"] == summary["accuracy_strict"] == 0.5


def test_a_real_model_retrieves(lowbit, smol):
    result = lowbit.json("eval", smol, "--retrieval", "-c", 300, "--limit", 1, "-t", 1)
    assert result["accuracy"] >= 0.8 and result["log_probability"] > -1


def test_retrieval_repeats_with_its_seed(lowbit, tiny, tmp_path):
    def retrieve(*options):
        return evaluate_items(lowbit, tiny, tmp_path, "--retrieval", "-c", 400, "--limit", 2, *options)

    summary, saved = retrieve()
    assert (summary["accuracy"], summary["items"], summary["context"]) == (0, 10, 400)
    assert [row["depth"] for row in summary["by_depth"]] == [0.1, 0.3, 0.5, 0.7, 0.9]
    for row in summary["by_depth"]:
        scores = [item["log_probability"] for item in saved if item["depth"] == row["depth"]]
        assert row["log_probability"] == pytest.approx(statistics.mean(scores))
    assert retrieve("-b", 7, "--limit", 3)[1][:10] == saved
    assert retrieve("--seed", 1)[1] != saved
    (tmp_path / "text.txt").write_text(TEXT)
    assert retrieve("--text", tmp_path / "text.txt")[1] != saved


def test_retrieval_needs_room_and_filler(lowbit, tiny):
    assert "raise -c" in lowbit.fails("eval", tiny, "--retrieval", "-c", 50)
    assert "a trial needs 1024" in lowbit.fails("eval", tiny, "--retrieval", "--text", "-", input="Too short.")
