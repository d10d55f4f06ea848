"""WordPiece and Unigram against Hugging Face `tokenizers`, from folders, packed files and GGUF."""

import json
import struct

import pytest
from support import encoder_tokenizers as encoders
from support import tiny_models as tiny
from support import tokenizer_cases as cases
from support.packed_files import pack
from support.tiny_cases import CASES
from tokenizers import AddedToken

EDGES = [
    " ",
    " a  b ",
    "a" * 100,
    "é" * 100 + " " + "é" * 101,
    "ª\u0301 ª\u0301\u0301 \r\n",
    "\U0001d16d\x01\U0001d165",
]


@pytest.fixture(scope="module")
def nfkc():
    return encoders.character_map(normalization_rule_name="nmt_nfkc")


def save(tokenizer, folder, **config):
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def assert_same_ids(lowbit, model, reference):
    markers = [token.content for _, token in sorted(reference.get_added_tokens_decoder().items())]
    for text in [*EDGES, cases.random_text(-1, 4000, markers)]:
        assert lowbit.json("tokenize", model, "-p", text)["ids"] == reference.encode(text).ids


def packed_and_unpacked(lowbit, reference, folder):
    tiny.write_folder(folder, CASES["llama"].changed(vocab_size=reference.get_vocab_size() + 3, num_hidden_layers=1))
    packed = pack(lowbit, save(reference, folder), folder / "model.lowbit")
    lowbit("unpack", packed, "-o", folder / "model.gguf")
    return packed, folder / "model.gguf"


@pytest.mark.parametrize(
    "options",
    [{}, {"lowercase": False}, {"strip_accents": False}, {"clean_text": False, "handle_chinese_chars": False}],
    ids=str,
)
def test_word_piece_folder(lowbit, tmp_path, options):
    reference = encoders.word_piece(**options)
    reference.add_tokens([AddedToken("Café Noir"), AddedToken("<left>", lstrip=True, normalized=False)])
    assert_same_ids(lowbit, save(reference, tmp_path), reference)


@pytest.mark.parametrize("lowercase", [True, False])
def test_word_piece_packed_and_unpacked(lowbit, tmp_path, lowercase):
    reference = encoders.word_piece(lowercase=lowercase)
    for file in packed_and_unpacked(lowbit, reference, tmp_path):
        assert_same_ids(lowbit, file, reference)


def test_bert_settings_override_tokenizer_json(lowbit, tmp_path):
    save(encoders.word_piece(), tmp_path, tokenizer_class="BertTokenizerFast", do_lower_case=False, strip_accents=True)
    assert_same_ids(lowbit, tmp_path, encoders.word_piece(lowercase=False, strip_accents=True))


def test_vocab_txt(lowbit, tmp_path):
    reference = encoders.word_piece()
    tiny.write_folder(tmp_path, CASES["llama"].changed(num_hidden_layers=1))
    for file in tmp_path.glob("*token*"):
        file.unlink()
    (tmp_path / "vocab.txt").write_bytes(encoders.vocab_txt(reference).encode())
    (tmp_path / "added_tokens.json").write_text(json.dumps({"jumpsover fox": reference.get_vocab_size()}))
    reference.add_tokens(["jumpsover fox"])
    assert_same_ids(lowbit, tmp_path, reference)
    (tmp_path / "vocab.txt").write_text("[UNK]\n[SEP]\n")
    assert "cls_token" in lowbit.fails("tokenize", tmp_path, "-p", "a")


@pytest.mark.parametrize("name", encoders.UNIGRAM_STEPS)
def test_unigram_folder(lowbit, nfkc, tmp_path, name):
    reference = encoders.unigram(name, nfkc)
    reference.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    assert_same_ids(lowbit, save(reference, tmp_path), reference)


def test_unigram_packed_and_unpacked(lowbit, nfkc, tmp_path):
    reference = encoders.unigram("split", nfkc)
    for file in packed_and_unpacked(lowbit, reference, tmp_path):
        assert_same_ids(lowbit, file, reference)


def test_xlm_roberta_class_drops_white_space(lowbit, nfkc, tmp_path):
    save(encoders.unigram("collapse", nfkc), tmp_path, tokenizer_class="XLMRobertaTokenizer")
    assert_same_ids(lowbit, tmp_path, encoders.unigram("split", nfkc))


@pytest.mark.parametrize("unit", ["the", "\U0001d16d\U0001d165"])
@pytest.mark.parametrize("kind", ["word-piece", "unigram"])
def test_half_a_megabyte_without_a_break(lowbit, nfkc, tmp_path, kind, unit):
    reference = encoders.word_piece() if kind == "word-piece" else encoders.unigram("split", nfkc)
    text = unit * (2**19 // len(unit.encode()))
    (tmp_path / "text").write_bytes(text.encode())
    found = lowbit.json("tokenize", save(reference, tmp_path), "-f", tmp_path / "text")["ids"]
    assert found == reference.encode_batch_fast([text])[0].ids


def trie(leaf_offset, value):
    """Of three units: the root, a node with a leaf, and that leaf if the offset is 3."""
    return struct.pack("<4I", 12, 0, leaf_offset << 10 | 1 << 8 | 1, 1 << 31 | value)


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("a*==", "base64"),
        (b"\1", "truncated"),
        (trie(3, 0)[:-1], "truncated"),
        (bytes(8), "impossible size"),
        (trie(4, 0) + b"a\0", "outside"),
        (trie(3, 2) + b"a\0", "no replacement"),
        (trie(3, 1) + "é\0".encode(), "no replacement"),
        (trie(3, 0) + b"\xff\0", "UTF-8"),
        (trie(3, 0) + b"a", "does not end"),
        (trie(3, 0) + b"a" * 65 + b"\0", "does not end"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_character_maps(lowbit, nfkc, tmp_path, rules, cause):
    (tmp_path / "tokenizer.json").write_text(encoders.with_character_map(encoders.unigram("split", nfkc), rules))
    error = lowbit.fails("tokenize", tmp_path, "-p", "a")
    assert "character map" in error and cause in error
