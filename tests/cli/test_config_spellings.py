"""Settings as each release of transformers writes them, and as nobody should.

test_families.py holds the cases that these start from to the logits of transformers.
"""

import json

import numpy as np
import pytest
from support import tiny_gguf
from support.tiny_cases import CASES, GLOBAL, LLAMA3, LOCAL, YARN
from support.tiny_models import TEMPLATE, evaluate, write_folder

ABSENT = object()
OLD_YARN = {"type" if key == "rope_type" else key: value for key, value in YARN.items()}
LONG_ROPE = CASES["phi3-long"].config["rope_scaling"]
ORIGINAL = "original_max_position_embeddings"


def change(file, **changes):
    settings = (json.loads(file.read_text()) if file.exists() else {}) | changes
    file.write_text(json.dumps({key: value for key, value in settings.items() if value is not ABSENT}))


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path, CASES["llama"])


@pytest.mark.parametrize(
    ("case", "changes"),
    [
        ("llama", {"rope_theta": ABSENT, "rope_parameters": {"rope_type": "default", "rope_theta": 5e4}}),
        ("llama", {"rope_scaling": None, "rope_parameters": {"rope_type": "default", "rope_theta": None}}),
        ("llama", {"rope_scaling": {}, "head_dim": None, "hidden_act": None, "quantization_config": None}),
        ("llama", {"torch_dtype": "float16", "architectures": ABSENT, "hidden_size": 64.0}),
        ("llama", {"dtype": "bfloat16", "model_type": ABSENT, "text_config": None}),
        ("llama3", {"rope_scaling": ABSENT, "rope_theta": ABSENT, "rope_parameters": LLAMA3 | {"rope_theta": 5e5}}),
        ("llama-yarn", {"rope_scaling": OLD_YARN}),
        ("llama-yarn", {"rope_scaling": ABSENT, "rope_parameters": OLD_YARN}),
        # A model card's old advice for long contexts, followed in a file that was saved in the new way.
        ("llama-yarn", {"rope_scaling": OLD_YARN, "rope_parameters": {"rope_type": "default", "rope_theta": 1e4}}),
        ("phi3-long", {"rope_scaling": LONG_ROPE | {"type": "su"}}),
        ("phi3-long", {"rope_scaling": LONG_ROPE | {ORIGINAL: None}}),
        ("phi3-long", {"rope_scaling": LONG_ROPE | {ORIGINAL: 512}}),
        ("gemma3", {"sliding_window_pattern": ABSENT, "layer_types": [LOCAL] * 5 + [GLOBAL, LOCAL]}),
        ("gemma3", {"sliding_window_pattern": None, "_sliding_window_pattern": 6, "layer_types": None}),
        ("gemma3", {"hidden_activation": None, "rope_theta": None, "tie_word_embeddings": None}),
        ("gemma3", {"text_config": CASES["gemma3"].config, "model_type": "gemma3", "num_hidden_layers": ABSENT}),
    ],
)
def test_another_spelling_gives_the_same_logits(lowbit, tmp_path, case, changes):
    def logits_hash():
        return evaluate(lowbit, tmp_path, "-t", 1, length=100)["logits_hash"]

    write_folder(tmp_path, CASES[case])
    expected = logits_hash()
    change(tmp_path / "config.json", **changes)
    assert logits_hash() == expected


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_spellings_of_the_stop_token(lowbit, folder, file):
    def run():
        return lowbit.json("run", folder, "-p", "Hi", "-n", 6, "--temp", 0, "-t", 1)["ids"]

    ids = run()
    stop = next(id for id in ids if id != ids[0])
    change(folder / file, eos_token_id=stop)
    expected = run()
    assert len(expected) < len(ids)
    for spelling in ([258, stop], float(stop), [-1, 2**64 - 1, stop]):
        change(folder / file, eos_token_id=spelling)
        assert run() == expected


@pytest.mark.parametrize(
    ("file", "template"),
    [
        ("tokenizer_config.json", [{"name": "rag", "template": "x"}, {"name": "default", "template": TEMPLATE}]),
        ("tokenizer_config.json", {"rag": "x", "default": TEMPLATE}),
        ("chat_template.json", TEMPLATE),
        ("chat_template.jinja", TEMPLATE),
    ],
)
def test_places_of_the_chat_template(lowbit, folder, file, template):
    change(folder / "tokenizer_config.json", chat_template=None)
    if file.endswith(".json"):
        change(folder / file, chat_template=template)
    else:
        (folder / file).write_text(template)
    assert lowbit.json("run", folder, "-p", "Hi", "--show-prompt")["prompt"] == "<s>user: Hi</s><s>assistant:"


SIZES = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads head_dim".split()
SIZES += ["max_position_embeddings", "sliding_window_pattern"]


@pytest.mark.parametrize("key", [*SIZES, "rms_norm_eps", "rope_theta", "query_pre_attn_scalar"])
def test_absurd_values_are_refused_by_name(lowbit, tmp_path, key):
    write_folder(tmp_path, CASES["gemma3"])
    for value in (-1, 0, 1e300, "7", [7], *((2**63, 2**64, 2**30 + 1, 0.5) if key in SIZES else ())):
        change(tmp_path / "config.json", **{key: value})
        assert f"'{key}'" in lowbit.fails("inspect", tmp_path), value


@pytest.mark.parametrize("key", ["factor", ORIGINAL, "beta_fast", "beta_slow", "attention_factor"])
def test_absurd_rope_scaling_is_refused_by_name(lowbit, folder, key):
    for value in (-1, 0, 1e300):
        change(folder / "config.json", rope_scaling=YARN | {key: value})
        assert f"'{key}'" in lowbit.fails("inspect", folder), value


def test_a_window_larger_than_the_context_takes_no_more_room(lowbit, tmp_path):
    sizes = set()
    for window in (2**20, 2**30):
        write_folder(tmp_path, CASES["mistral"].changed(sliding_window=window))
        sizes.add(lowbit.json("bench", tmp_path, "-p", 2, "-n", 2, "-r", 1, "-t", 1)["kv_mb"])
    assert len(sizes) == 1


def test_limits_on_the_size_of_a_config(lowbit, folder):
    change(folder / "config.json", text_config={f"key{number}": 0 for number in range(3000)})
    assert "3000 settings, and the limit is 2048" in lowbit.fails("inspect", folder)
    change(folder / "config.json", text_config=None, notes=[[0] * 200] * 200)
    assert "values, and the limit is 32768" in lowbit.fails("inspect", folder)
    change(folder / "config.json", notes=[0] * 2**18)
    assert "the limit is 524288" in lowbit.fails("inspect", folder)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda out: out.add_array("llama.attention.sliding_window_pattern", [True] * 5000), "the limit is 4096"),
        (lambda out: out.add_tensor("rope_freqs.weight", np.ones(8, np.int32)), "rope_freqs"),
        (lambda out: out.add_float32("llama.attention.scale", np.nan), "a finite number"),
        (lambda out: out.add_float32("llama.expert_count", np.nan), "a whole number"),
    ],
)
def test_absurd_gguf_settings(lowbit, tmp_path, edit, words):
    assert words in lowbit.fails("inspect", tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["llama"], edit=edit))
