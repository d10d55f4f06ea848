"""`eval --task` against lm-eval, with the prompts and filters of lm-eval's own task definitions.

lm-eval runs the model in transformers, or through `lowbit serve`.
"""

from pathlib import Path

import datasets
import lm_eval.tasks
import pytest
import yaml
from huggingface_hub import snapshot_download
from lm_eval.api.task import ConfigurableTask
from lm_eval.evaluator import evaluate
from lm_eval.models.huggingface import HFLM
from lm_eval.models.openai_completions import LocalCompletionsAPI
from support.servers import Server
from support.task_cases import CONTINUATIONS, EXACT, LETTERED, evaluate_items, write_task
from support.tiny_models import FULL_PRECISION

# On sums of log-probabilities. Rounding in f32 stays below it, and one wrong token far above.
TOLERANCE = 1e-3
REPLY_TOKENS = 24


def definition(path):
    return yaml.safe_load((Path(lm_eval.tasks.__file__).parent / path).read_text())


def as_written():
    """The bare context, as in HellaSwag."""
    return definition("piqa/piqa.yaml") | {"doc_to_text": "context", "doc_to_choice": "choices"}


def as_question():
    """PIQA's prompt, which is also ARC's."""
    return as_written() | {"doc_to_text": definition("piqa/piqa.yaml")["doc_to_text"].replace("goal", "context")}


def mmlu():
    heading = definition("mmlu/default/mmlu_anatomy.yaml")["description"].replace("anatomy", "farm life")
    return definition("mmlu/default/_default_template_yaml") | {"description": heading}


@pytest.fixture(scope="module")
def folder(smol):
    return snapshot_download(smol, allow_patterns=["*.json", "model.safetensors"])


@pytest.fixture(scope="module")
def reference(folder):
    return HFLM(folder, dtype="float32", device="cpu")


def run_lm_eval(reference, settings, items, shots):
    """The metrics and the samples. Examples are the first of the other items."""
    data = datasets.DatasetDict(test=datasets.Dataset.from_list(items))
    ours = {"task": "ours", "custom_dataset": lambda **_: data, "test_split": "test", "fewshot_split": "test"}
    unused = dict.fromkeys(["training_split", "validation_split", "tag"])
    examples = {"num_fewshot": shots, "fewshot_config": {"sampler": "first_n"}}
    task = ConfigurableTask(config=settings | ours | unused | examples)
    result = evaluate(reference, {"ours": task}, log_samples=True)
    return result["results"]["ours"], result["samples"]["ours"]


def run_lowbit(lowbit, folder, scratch, items, *options):
    task = write_task(scratch / "task.jsonl", items)
    return evaluate_items(lowbit, folder, scratch, "--task", task, *FULL_PRECISION, *options)


def assert_same_choices(ours, theirs):
    (summary, saved), (metrics, samples) = ours, theirs
    for item, sample in zip(saved, samples, strict=True):
        expected = [score for score, _ in sample["filtered_resps"]]
        assert item["log_likelihoods"] == pytest.approx(expected, abs=TOLERANCE)
        assert (item["correct"], item["correct_norm"]) == (sample["acc"], sample.get("acc_norm", sample["acc"]))
    for suffix in ("", "_norm") if "acc_norm,none" in metrics else ("",):
        assert summary[f"accuracy{suffix}"] == pytest.approx(metrics[f"acc{suffix},none"])
        assert summary[f"stderr{suffix}"] == pytest.approx(metrics[f"acc{suffix}_stderr,none"])


def assert_same_replies(ours, theirs):
    (summary, saved), (metrics, samples) = ours, theirs
    for suffix, name in (("", "flexible-extract"), ("_strict", "strict-match")):
        expected = [(sample["resps"][0][0], sample["exact_match"]) for sample in samples if sample["filter"] == name]
        assert [(item["reply"], item[f"correct{suffix}"]) for item in saved] == expected
        assert summary[f"accuracy{suffix}"] == pytest.approx(metrics[f"exact_match,{name}"])
        assert summary[f"stderr{suffix}"] == pytest.approx(metrics[f"exact_match_stderr,{name}"])


@pytest.mark.parametrize("shots", [0, 2])
@pytest.mark.parametrize(
    "settings, items, options",
    [(as_written, CONTINUATIONS, ()), (as_question, CONTINUATIONS, ("--as-question",)), (mmlu, LETTERED, ())],
    ids=["as-written", "as-question", "mmlu"],
)
def test_multiple_choice(lowbit, folder, reference, tmp_path, settings, items, options, shots):
    ours = run_lowbit(lowbit, folder, tmp_path, items, "--shots", shots, *options)
    assert_same_choices(ours, run_lm_eval(reference, settings(), items, shots))


def test_truncation(lowbit, folder, reference, tmp_path):
    ours = run_lowbit(lowbit, folder, tmp_path, CONTINUATIONS, "--shots", 2, "-c", 20)
    assert ours[0]["truncated"] > 0
    short = HFLM(reference.model, tokenizer=reference.tokenizer, max_length=20)
    assert_same_choices(ours, run_lm_eval(short, as_written(), CONTINUATIONS, 2))


@pytest.mark.parametrize("shots", [0, 2])
def test_exact_answers(lowbit, folder, reference, tmp_path, shots):
    settings = definition("gsm8k/gsm8k.yaml")
    settings["generation_kwargs"]["max_gen_toks"] = REPLY_TOKENS
    ours = run_lowbit(lowbit, folder, tmp_path, EXACT, "--shots", shots, "-n", REPLY_TOKENS)
    assert_same_replies(ours, run_lm_eval(reference, settings, EXACT, shots))


def test_through_the_server(lowbit, folder, tmp_path):
    with Server(lowbit, folder, *FULL_PRECISION) as server:
        client = LocalCompletionsAPI(base_url=f"{server.url}/v1/completions", model=folder, batch_size=8)
        ours = run_lowbit(lowbit, folder, tmp_path, CONTINUATIONS, "--shots", 2)
        assert_same_choices(ours, run_lm_eval(client, as_written(), CONTINUATIONS, 2))

        settings = definition("gsm8k/gsm8k.yaml")
        settings["generation_kwargs"]["max_gen_toks"] = REPLY_TOKENS
        ours = run_lowbit(lowbit, folder, tmp_path, EXACT, "--shots", 2, "-n", REPLY_TOKENS)
        assert_same_replies(ours, run_lm_eval(client, settings, EXACT, 2))
