"""`embed` and `rerank`, on tiny models of every family."""

import json
from functools import partial

import numpy as np
import pytest
from support import python_package
from support import tiny_embedders as embedders
from support import tiny_models as tiny
from support.tiny_cases import CASES
from support.tiny_embedders import EMBEDDERS, QUERY, TEXTS, results


@pytest.fixture
def bert(tmp_path):
    return embedders.write_folder(tmp_path / "bert", "bert")


@pytest.mark.parametrize("name", EMBEDDERS)
def test_matches_sentence_transformers_in_every_container(lowbit, tmp_path, name):
    folder = embedders.write_folder(tmp_path / "model", name)
    expected = results(lowbit, folder, name, *tiny.FULL_PRECISION)
    np.testing.assert_allclose(expected, embedders.recorded(name), rtol=0, atol=1e-4)
    lowbit("pack", folder, "-o", tmp_path / "m.lowbit", "--weights", "keep")
    lowbit("unpack", tmp_path / "m.lowbit", "-o", tmp_path / "m.gguf")
    for file in ("m.lowbit", "m.gguf"):
        np.testing.assert_array_equal(results(lowbit, tmp_path / file, name, *tiny.FULL_PRECISION), expected, file)


@pytest.mark.parametrize("name", ["bert", "bert-reranker", "qwen3", "qwen3-reranker", "embeddinggemma"])
@pytest.mark.parametrize("weights", ["keep", "q8_0"])
def test_same_bits_alone_in_any_batch_and_on_any_instruction_set(lowbit, tmp_path, name, weights):
    compute = partial(results, lowbit, embedders.write_folder(tmp_path, name), name, "--weights", weights)
    expected = compute("-t", 1)
    for way in [("-t", 3, "-b", 5), *(("--isa", isa) for isa in lowbit.json("inspect")["available_isas"])]:
        np.testing.assert_array_equal(compute(*way), expected)
    np.testing.assert_array_equal(compute(texts=TEXTS[2:3]), expected[2:3])
    np.testing.assert_array_equal(compute(texts=TEXTS[::-1] * 12)[:4], expected[::-1])


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_gives_a_row_for_each_line(lowbit, bert, tmp_path, encoding, end):
    # Longer than the pieces in which it is read.
    lines = ["Größe 😀", "", *(f"line {number} " + " " * 700 for number in range(200))]
    (tmp_path / "texts.txt").write_bytes((end.join(lines) + 2 * end).encode(encoding))
    lowbit("embed", bert, "-f", tmp_path / "texts.txt", "-o", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), results(lowbit, bert, "bert", texts=lines))


def test_prints_a_line_for_each_text(lowbit, bert):
    printed = lowbit("embed", bert, "-p", TEXTS[0], "-f", "-", input=TEXTS[1]).stdout
    np.testing.assert_array_equal(np.loadtxt(printed.splitlines(), np.float32), results(lowbit, bert, "bert")[:2])


def test_dimensions_keep_the_direction_and_a_length_of_one(lowbit, bert):
    whole = results(lowbit, bert, "bert")[:, :10]
    expected = whole / np.linalg.norm(whole, axis=1, keepdims=True)
    np.testing.assert_allclose(results(lowbit, bert, "bert", "--dimensions", 10), expected, atol=1e-6)
    assert "have 64" in lowbit.fails("embed", bert, "-p", "a", "--dimensions", 65)


def test_a_named_prompt_goes_in_front(lowbit, tmp_path):
    folder = embedders.write_folder(tmp_path, "qwen3")
    expected = results(lowbit, folder, "qwen3", texts=["Instruct: find\nQuery:cats"])
    np.testing.assert_array_equal(results(lowbit, folder, "qwen3", "--prompt-name", "query", texts=["cats"]), expected)
    assert "it has query" in lowbit.fails("embed", folder, "-p", "a", "--prompt-name", "question")


def test_a_typed_special_token_stays_text(lowbit, bert):
    typed, spaced = results(lowbit, bert, "bert", texts=["a [SEP] b", "a [ sep ] b"])
    np.testing.assert_array_equal(typed, spaced)


def test_too_long_a_line_is_refused_by_number_and_leaves_no_file(lowbit, bert, tmp_path):
    refusal = lowbit.fails("embed", bert, "-f", "-", "-o", tmp_path / "out.npy", input="\n".join(TEXTS))
    assert "line 4 of standard input has" in refusal and "takes 130" in refusal and "--truncate" in refusal
    assert not list(tmp_path.glob("out*"))


def test_rerank_lists_the_best_first(lowbit, tmp_path):
    folder = embedders.write_folder(tmp_path, "bert-reranker")
    printed = lowbit("rerank", folder, "-q", QUERY, "-f", "-", "--top", 2, input="\n".join(TEXTS[:3])).stdout
    best = np.argsort(-results(lowbit, folder, "bert-reranker")[:3])[:2]
    assert [line.split("\t")[1:] for line in printed.splitlines()] == [[str(index), TEXTS[index]] for index in best]


@pytest.mark.parametrize("name", ["bert-reranker", "qwen3-reranker"])
def test_a_long_query_leaves_room_for_each_document_and_blank_lines_are_not_ranked(lowbit, tmp_path, name):
    arguments = (embedders.write_folder(tmp_path, name), "-c", 128, "-q", "why so " * 200, "-f", "-")
    ranked = lowbit.json("rerank", *arguments, "--truncate", input="cats\n \ndogs\n\t\n")["results"]
    assert sorted(result["index"] for result in ranked) == [0, 2]
    assert ranked[0]["score"] != ranked[1]["score"]
    assert "the query with line 1" in lowbit.fails("rerank", *arguments, input="cats")


def test_a_prompt_that_the_model_lacks_is_refused(lowbit, bert):
    assert "no prompts" in lowbit.fails("embed", bert, "-p", "a", "--prompt-name", "query")


def test_a_model_of_the_wrong_kind_is_named(lowbit, bert, tmp_path):
    assert "is an embedder" in lowbit.fails("run", bert, "--raw", "-p", "a")
    assert "is an embedder" in lowbit.fails("eval", bert, "--text", "-", "-c", 8, input=tiny.TEXT)
    assert "not a reranker" in lowbit.fails("rerank", bert, "-q", "a", "-p", "b")
    assert "generates text" in lowbit.fails("embed", tiny.write_folder(tmp_path / "llama", CASES["llama"]), "-p", "a")
    assert "160 positions" in lowbit.fails("embed", bert, "-p", "a", "-c", 161)
    assert lowbit.json("inspect", bert)["kernels"]


@pytest.mark.parametrize(
    ("file", "change", "words"),
    [
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, "just one of"),
        ("1_Pooling/config.json", {"pooling_mode": "weightedmean"}, "weightedmean"),
        ("config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("sentence_bert_config.json", {"max_seq_length": "long"}, "max_seq_length"),
        ("modules.json", [{"type": "sentence_transformers.models.LSTM", "path": "1_LSTM"}], "LSTM"),
    ],
)
def test_a_setting_that_we_lack_is_refused(lowbit, bert, file, change, words):
    old = json.loads((bert / file).read_text())
    (bert / file).write_text(json.dumps(old | change if isinstance(old, dict) else old + change))
    assert words in lowbit.fails("embed", bert, "-p", "a")


def test_python_gives_the_same_bits(lowbit, bert, tmp_path):
    lb = python_package.load()
    reranker = embedders.write_folder(tmp_path / "reranker", "bert-reranker")
    with lb.Model(bert) as model, lb.Model(reranker) as other:
        expected = results(lowbit, bert, "bert")
        np.testing.assert_array_equal(model.embed(TEXTS, truncate=True), expected)
        np.testing.assert_array_equal(model.embed(TEXTS[1]), expected[1])
        np.testing.assert_array_equal(
            other.rerank(QUERY, TEXTS, truncate=True), results(lowbit, reranker, "bert-reranker")
        )
        assert (model.info.embedding_size, other.info.is_reranker, model.embed([]).shape) == (64, True, (0, 64))
        with pytest.raises(lb.InputError, match=r"texts\[3\] has"):
            model.embed(TEXTS)
        for misuse in (lambda: model.logits("a"), lambda: model.generate("a").result(), lambda: other.embed("a")):
            with pytest.raises(lb.InputError, match="this model is a"):
                misuse()
