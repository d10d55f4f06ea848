"""Drafting with Qwen3.5's prediction layer: its logits in every kind of file, and its drafts in every front end."""

import json

import numpy as np
import pytest
from support import python_package
from support import tiny_models as tiny
from support import tiny_prediction as prediction
from support.gguf_layouts import rewritten
from support.packed_files import logits_hash, pack
from support.recorded_logits import sample
from support.servers import Server, user
from support.tiny_cases import CASES
from support.tiny_prediction import PREDICTING

PLAIN = ("--speculation", "none")
GREEDY = ("--raw", "-p", "Hello", "-n", 120, "--temp", 0, "--ignore-eos", "-t", 1)
each_model = pytest.mark.parametrize("name", PREDICTING)


def assert_as_recorded(lowbit, model, name):
    tiny.assert_close(sample(prediction.logits(lowbit, model)), prediction.recorded(name))


def quantized(lowbit, model, output, *options):
    lowbit("quantize", model, "-o", output, "-t", 1, *(options or ("--weights", "f32")))
    return output


def counting_model(folder, name="qwen35"):
    return prediction.write_folder(folder, name, prediction.counting_weights(PREDICTING[name]))


def assert_mostly_accepted(drafted, accepted):
    assert 0 < 0.8 * drafted <= accepted


def as_ollama_wrote_it(keys, tensors):
    """The layer is outside `block_count`, its experts lie apart, and only the blocks' norms have had their 1 added."""
    del keys["nextn_predict_layers"], keys["attention.recurrent_layers"]
    keys |= {"block_count": 3, "attention.head_count_kv": [0, 2, 0]}
    tensors["mtp.fc.weight"] = tensors.pop("blk.3.nextn.eh_proj.weight")
    outer_norms = {"enorm": "pre_fc_norm_embedding", "hnorm": "pre_fc_norm_hidden", "shared_head_norm": "norm"}
    for theirs, ours in outer_norms.items():
        tensors[f"mtp.{ours}.weight"] = tensors.pop(f"blk.3.nextn.{theirs}.weight") - 1
    for kind in ("gate", "up", "down"):
        for index, matrix in enumerate(tensors.pop(f"blk.3.ffn_{kind}_exps.weight", ())):
            tensors[f"mtp.layers.0.mlp.experts.{index}.{kind}_proj.weight"] = matrix
    for name in [name for name in tensors if name.startswith("blk.3.")]:
        tensors[name.replace("blk.3.", "mtp.layers.0.")] = tensors.pop(name)


@each_model
def test_a_folders_layer_gives_llama_cpps_logits_and_survives_every_conversion(lowbit, tmp_path, name):
    folder = prediction.write_folder(tmp_path / "folder", name)
    stacked = prediction.write_folder(tmp_path / "stacked", name, prediction.weights(PREDICTING[name]))
    packed = pack(lowbit, folder, tmp_path / "a.lowbit", "--weights", "f32")
    lowbit("unpack", packed, "-o", tmp_path / "a.gguf")
    for model in (folder, stacked, packed, tmp_path / "a.gguf", quantized(lowbit, folder, tmp_path / "decoded")):
        assert_as_recorded(lowbit, model, name)


@each_model
@pytest.mark.parametrize("layout", [lambda *_: None, as_ollama_wrote_it], ids=["llama.cpp", "ollama"])
def test_a_gguf_files_layer_gives_llama_cpps_logits_and_survives_every_conversion(lowbit, tmp_path, name, layout):
    folder = prediction.write_folder(tmp_path / "folder", name)
    file = rewritten(quantized(lowbit, folder, tmp_path / "ours.gguf"), layout)
    packed = pack(lowbit, file, tmp_path / "a.lowbit")
    # This one holds the layer's tensors as they are in the file, as every packed file of an earlier release does.
    unplanned = pack(lowbit, file, tmp_path / "b.lowbit", "--no-mtp")
    for model in (file, packed, unplanned, quantized(lowbit, file, tmp_path / "again.gguf")):
        assert_as_recorded(lowbit, model, name)
    for model in (packed, unplanned):
        lowbit("unpack", model, "-o", tmp_path / "back.gguf")
        assert (tmp_path / "back.gguf").read_bytes() == file.read_bytes()
    assert "leave out --no-mtp" in lowbit.fails("pack", packed, "-o", tmp_path / "c.lowbit", "--no-mtp")


def test_a_multimodal_folder_keeps_its_layer_and_the_models_logits(lowbit, tmp_path):
    case = CASES["qwen35-multimodal"]
    folder = tiny.write_folder(tmp_path / "folder", case, prediction.weights(case))
    packed, bare = pack(lowbit, folder, tmp_path / "a.lowbit"), pack(lowbit, folder, tmp_path / "b.lowbit", "--no-mtp")
    assert lowbit.json("inspect", packed)["prediction_layers"] == 1
    assert "prediction_layers" not in lowbit.json("inspect", bare)
    assert logits_hash(lowbit, packed) == logits_hash(lowbit, bare)


def test_the_head_is_trimmed_unless_the_text_needs_its_later_rows(lowbit, tmp_path):
    case, tensors = PREDICTING["qwen35"], prediction.weights(PREDICTING["qwen35"])
    for table in ("model.embed_tokens.weight", "lm_head.weight"):
        tensors[table] = np.tile(tensors[table], (150, 1))
    folder = tiny.write_folder(tmp_path, case.changed(vocab_size=150 * 272), tensors)
    for offset, scored in ((0, 32768), (125 * 272, 36864), (149 * 272, 150 * 272)):
        tokens = [offset + token for token in prediction.TOKENS[: prediction.PROMPT_LENGTH + 3]]
        logits = prediction.logits(lowbit, folder, tokens)
        tiny.assert_close(sample(logits[:, :272]), prediction.recorded("qwen35")[: len(logits)])
        np.testing.assert_array_equal(logits[:, :scored], np.tile(logits[:, :272], 150)[:, :scored])
        assert np.isneginf(logits[:, scored:]).all()


@each_model
@pytest.mark.parametrize(
    "options", [(), ("--spec-type", "draft-mtp", "--screen-head", "q4_0"), ("--kv", "q8_0", "-b", 3)]
)
def test_good_drafts_are_accepted_and_the_reply_is_unchanged(lowbit, tmp_path, name, options):
    model = counting_model(tmp_path, name)
    plain, drafted = lowbit.json("run", model, *GREEDY, *PLAIN), lowbit.json("run", model, *GREEDY, *options)
    assert drafted["ids"] == plain["ids"] == list(range(plain["ids"][0], plain["ids"][0] + 120))
    assert drafted["accepted"] == drafted["drafted"] > 0


def test_without_the_layer_nothing_drafts_a_text_that_never_repeats(lowbit, tmp_path):
    model = counting_model(tmp_path)
    for options in (("--no-mtp",), ("--speculation", "ngram")):
        assert lowbit.json("run", model, *GREEDY, *options)["drafted"] == 0


@each_model
def test_bad_drafts_leave_a_sampled_reply_unchanged(lowbit, tmp_path, name):
    run = ("run", prediction.write_folder(tmp_path, name), "--raw", "-p", "Hello", "-n", 100, "--ignore-eos", "-t", 1)
    run += ("--temp", 0.3, "--seed", 3, "--repeat-penalty", 1.2)
    drafted = lowbit.json(*run, "--speculation", "mtp")
    assert drafted["ids"] == lowbit.json(*run, *PLAIN)["ids"]
    assert drafted["accepted"] < drafted["drafted"]


def test_a_good_layer_goes_on_drafting_and_a_bad_one_stops(lowbit, tmp_path):
    """In a model this deep, a draft token costs a small part of a step, as in a published one."""
    layers = PREDICTING["qwen35"].config["layer_types"] * 8
    case = PREDICTING["qwen35"].changed(num_hidden_layers=len(layers), layer_types=layers, intermediate_size=1024)
    good = prediction.counting_weights(case)
    bad = good | {"mtp.fc.weight": -good["mtp.fc.weight"]}
    run = ("--raw", "-p", "Hello", "-n", 250, "--temp", 0, "--ignore-eos", "-t", 1, "--speculation", "mtp")
    right = lowbit.json("run", tiny.write_folder(tmp_path / "good", case, good), *run)
    wrong = lowbit.json("run", tiny.write_folder(tmp_path / "bad", case, bad), *run)
    assert right["ids"] == wrong["ids"]
    assert right["accepted"] == right["drafted"] > 30
    assert wrong["accepted"] == 0 < wrong["drafted"] < 125


@pytest.mark.parametrize(
    ("output", "recipe", "running"),
    [
        ("a.gguf", ("--weights", "q4_0", "--method", "awq+gptq"), ()),
        ("a.lowbit", ("--weights", "nvfp4", "--method", "svdquant"), ("--activations", "nvfp4-calibrated")),
    ],
)
def test_the_layer_drafts_after_calibrated_quantizing(lowbit, tmp_path, output, recipe, running):
    (tmp_path / "text").write_text(tiny.TEXT)
    options = (*recipe, *running, "--calibration", tmp_path / "text", "-c", 64)
    model = quantized(lowbit, counting_model(tmp_path / "folder"), tmp_path / output, *options)
    reply = lowbit.json("run", model, *GREEDY, *running)
    assert reply["ids"] == lowbit.json("run", model, *GREEDY, *running, *PLAIN)["ids"]
    assert_mostly_accepted(reply["drafted"], reply["accepted"])


def test_a_prompt_longer_than_the_kept_hidden_states_is_drafted_from(lowbit, tmp_path):
    run = ("run", counting_model(tmp_path), "--raw", "-p", "ab" * 700, "-c", 1600, "-n", 20, "--temp", 0, "-t", 1)
    reply = lowbit.json(*run, "--speculation", "mtp")
    assert reply["accepted"] == reply["drafted"] > 0


def test_a_chat_that_overflows_is_drafted_and_unchanged(lowbit, tmp_path):
    chat = ("chat", counting_model(tmp_path), "-c", 150, "-n", 40, "--temp", 0, "--ignore-eos", "-t", 1)
    plain, drafted = (lowbit(*chat, "--speculation", kind, input="one\ntwo\nthree\nfour\n") for kind in ("none", "mtp"))
    assert drafted.stdout == plain.stdout and "dropped the oldest" in drafted.stderr
    assert "draft tokens accepted" in drafted.stderr


def test_the_server_drafts_by_default_after_a_reused_prefix(lowbit, tmp_path):
    model, texts = counting_model(tmp_path), []
    for options in (PLAIN, ()):
        with Server(lowbit, model, "-t", 1, "--temp", 0, "-n", 12, *options) as server:
            # Only the first drafts are certain, so the cache is filled by replies too short for any.
            for ending in "ab":
                server.chat(user("x" * 60 + ending), max_tokens=1)
            replies = [server.chat(user("x" * 60 + ending)) for ending in "ccd"]
            drafted, accepted = (server.metric(f"{kind}draft_tokens_total") for kind in ("", "accepted_"))
        texts.append([reply.choices[0].message.content for reply in replies])
        assert replies[0].usage.prompt_tokens_details.cached_tokens > 0
    assert texts[0] == texts[1]
    assert_mostly_accepted(drafted, accepted)


def test_the_library_drafts_by_default_and_from_a_state_saved_without_the_layer(tmp_path):
    lb, folder = python_package.load(), counting_model(tmp_path / "folder")
    options = {"max_tokens": 40, "temperature": 0}
    with lb.Model(folder, no_mtp=True, threads=1) as bare, lb.Model(folder, threads=1) as model:
        first = bare.generate("Hello", **options).result()
        assert first.drafted_tokens == 0
        bare.save(tmp_path / "state")
        model.restore(tmp_path / "state")
        prompt = [*bare.tokenize("Hello"), *first.tokens]
        plain, drafted = (each.generate(prompt, **options).result() for each in (bare, model))
        assert drafted.tokens == plain.tokens and drafted.reused_tokens == len(prompt) - 1
        assert drafted.accepted_tokens == drafted.drafted_tokens > 0
        with pytest.raises(lb.Error, match="speculation=mtp needs a prediction layer"):
            bare.session(speculation="mtp")


@pytest.mark.parametrize(
    ("tensor", "values", "words"),
    [
        ("mtp.fc.weight", None, "mtp.fc.weight' is missing"),
        ("mtp.layers.0.mlp.up_proj.weight", None, "up_proj.weight' is missing"),
        ("mtp.fc.weight", np.ones((64, 64)), "has the shape [64, 64]"),
        ("mtp.layers.0.self_attn.sinks", np.ones(4), "unknown tensor 'mtp.layers.0.self_attn.sinks'"),
    ],
)
def test_a_damaged_layer_is_named_and_can_be_left_out(lowbit, tmp_path, tensor, values, words):
    tensors = prediction.weights(PREDICTING["qwen35"]) | {tensor: values}
    model = prediction.write_folder(tmp_path, "qwen35", {name: v for name, v in tensors.items() if v is not None})
    error = lowbit.fails("run", model, *GREEDY, "--json")
    assert "the prediction layer is unusable (--no-mtp leaves it out)" in error and words in error
    assert lowbit.json("run", model, *GREEDY, "--no-mtp")["ids"] == lowbit.json("run", model, *GREEDY, *PLAIN)["ids"]


def test_settings_without_tensors_mean_no_layer(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, PREDICTING["qwen35"])
    assert json.loads((model / "config.json").read_text())["mtp_num_hidden_layers"] == 1
    assert len(lowbit.json("run", model, *GREEDY)["ids"]) == 120
    assert "--speculation mtp needs a prediction layer" in lowbit.fails("run", model, *GREEDY, "--speculation", "mtp")


@pytest.mark.parametrize(("tensor", "value"), [("mtp.pre_fc_norm_hidden.weight", np.nan), ("mtp.norm.weight", np.inf)])
def test_a_layer_that_computes_no_number_drafts_nothing(lowbit, tmp_path, tensor, value):
    tensors = prediction.weights(PREDICTING["qwen35"]) | {tensor: np.full(64, value)}
    model = prediction.write_folder(tmp_path, "qwen35", tensors)
    drafted = lowbit.json("run", model, *GREEDY, "--speculation", "mtp")
    assert drafted["ids"] == lowbit.json("run", model, *GREEDY, *PLAIN)["ids"]
