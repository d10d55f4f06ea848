"""--screen-head against its definition, which two unscreened runs give."""

import numpy as np
import pytest
from support import tiny_models as tiny
from support.tiny_cases import WIDE

RESCORED = 256
# Several stretches for threads to share, and a short last strip on every CPU.
CASE = WIDE.changed(vocab_size=9001, hidden_size=128, intermediate_size=128)
LENGTH = 24


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its head has each row three times, so the last place is always tied."""
    tensors = tiny.weights(CASE)
    head = tensors["lm_head.weight"]
    tensors["lm_head.weight"] = np.resize(head[:3001], head.shape)
    return tiny.write_folder(tmp_path_factory.mktemp("screen"), CASE, tensors)


@pytest.mark.parametrize("coarse_format", ["q4_0", "int4", "mxfp4"])
def test_the_best_rows_are_exact_and_the_rest_lie_below(lowbit, model, coarse_format):
    exact = tiny.logits(lowbit, model, ("--head", "keep"), LENGTH)
    coarse = tiny.logits(lowbit, model, ("--head", "keep", "--tensor", f"output={coarse_format}"), LENGTH)
    best = np.argsort(-coarse, axis=1, kind="stable")[:, :RESCORED]
    rescored = np.take_along_axis(exact, best, axis=1)
    expected = np.minimum(coarse, np.nextafter(rescored.min(axis=1, keepdims=True), np.float32(-np.inf)))
    np.put_along_axis(expected, best, rescored, axis=1)

    screened = tiny.logits(lowbit, model, ("--head", "keep", "--screen-head", coarse_format), LENGTH)
    np.testing.assert_array_equal(screened, expected)
    np.testing.assert_array_equal(screened.argmax(axis=1), exact.argmax(axis=1))


def test_a_short_last_block_is_padded(lowbit, model):
    exact = tiny.logits(lowbit, model, (), LENGTH)
    screened = tiny.logits(lowbit, model, ("--screen-head", "q3_k"), LENGTH)
    np.testing.assert_array_equal(np.sort(screened)[:, -10:], np.sort(exact)[:, -10:])


def test_the_bits_are_the_same_however_it_runs(lowbit, model, tmp_path):
    def logits_hash(source, *options):
        return tiny.evaluate(lowbit, source, "--screen-head", "q4_0", *options, length=LENGTH)["logits_hash"]

    packed = tmp_path / "model.lowbit"
    lowbit("pack", model, "-o", packed)
    hashes = {logits_hash(model, "--isa", isa, "-t", 1) for isa in lowbit.json("inspect")["available_isas"]}
    hashes |= {logits_hash(model, "-t", 3, "-b", 1), logits_hash(model, "-t", 2, "-b", 5), logits_hash(packed)}
    assert len(hashes) == 1
    assert tiny.evaluate(lowbit, model, length=LENGTH)["logits_hash"] not in hashes


def test_it_is_announced_and_shown(lowbit, model):
    notices = lowbit("eval", model, "--text", "-", "-c", 8, "--chunks", 1, "--screen-head", "Q4_0", input=tiny.TEXT)
    assert all(words in notices.stderr for words in ("screening the head in q4_0", str(RESCORED), "perplexities"))
    facts = lowbit.json("inspect", model, "--screen-head", "q4_0")
    assert (facts["screen_head"], facts["rescored_rows"]) == ("q4_0", RESCORED)
    [copy] = [tensor for tensor in facts["kernels"] if tensor["name"] == "head_screen"]
    assert (copy["source_format"], copy["format"], copy["shape"]) == ("q8_0", "q4_0", [9001, 128])
    assert "screen_head" not in lowbit.json("inspect", model)


@pytest.mark.parametrize(
    ("name", "words"), [("q8_0", "saves nothing"), ("q4_k", "saves nothing"), ("q2_0", "noise"), ("q9", "q9")]
)
def test_a_useless_copy_is_refused(lowbit, model, name, words):
    assert words in lowbit.fails("inspect", model, "--screen-head", name)


@pytest.mark.parametrize(("tensor", "words"), [("lm_head.weight", "row 7"), ("model.norm.weight", "NaN")])
def test_screening_hides_no_damage(lowbit, tmp_path, tensor, words):
    tensors = tiny.weights(WIDE)
    tensors[tensor][7] = np.nan
    damaged = tiny.write_folder(tmp_path, WIDE, tensors)
    assert words in lowbit.fails("run", damaged, "-p", "a", "-n", 1, "--head", "keep", "--screen-head", "q4_0")
