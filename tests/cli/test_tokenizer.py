"""`lowbit tokenize` against Hugging Face `tokenizers`, from folders and from GGUF."""

import json

import pytest
from huggingface_hub import hf_hub_download
from support import tiny_models as tiny
from support import tokenizer_cases as cases
from support.packed_files import pack
from support.tiny_cases import CASES
from support.tokenizer_pipelines import (
    ADDED,
    BYTE_LEVEL,
    BYTES,
    MARKERS,
    PRESETS,
    SENTENCEPIECE,
    SPECIAL,
    assemble,
    save_gguf,
)
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre


def train(trainer, pre_tokenizer):
    """The vocabulary and merges learned from the kind of text that the tests use."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator([cases.random_text(seed, 8, []) for seed in range(1500)], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], [tuple(merge) for merge in model["merges"]]


@pytest.fixture(scope="module")
def byte_model():
    """Trained without cutting words, so that a wrong cut changes the ids."""
    trainer = trainers.BpeTrainer(vocab_size=2500, special_tokens=SPECIAL, initial_alphabet=pre.ByteLevel.alphabet())
    return train(trainer, pre.ByteLevel(add_prefix_space=False, use_regex=False))


@pytest.fixture(scope="module")
def character_model():
    trainer = trainers.BpeTrainer(vocab_size=1500, special_tokens=SPECIAL + BYTES, limit_alphabet=200)
    return train(trainer, pre.Metaspace(split=False))


def byte_level_tokenizer(byte_model, name):
    normalizer, pre_tokenizer, ignore_merges = BYTE_LEVEL[name]
    vocabulary, merges = byte_model
    # Without the last merges, only ignore_merges reaches their tokens.
    return assemble(models.BPE(vocabulary, merges[:1000], ignore_merges=ignore_merges), normalizer, pre_tokenizer)


def every_merge(vocabulary):
    # Scores that fall with the id mean every way of making each token, in the order of the ids.
    splits = [(token[:at], token[at:]) for token in sorted(vocabulary, key=vocabulary.get) for at in range(len(token))]
    return [(left, right) for left, right in splits if left in vocabulary and right in vocabulary]


def save(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def ids(lowbit, model, text):
    return lowbit.json("tokenize", model, "-p", text)["ids"]


def assert_same_ids(lowbit, model, reference, markers=MARKERS):
    starts = [" a", "▁a", f"{markers[1]} a", f"{markers[1]}a", "  \n"]
    for text in [*starts, cases.random_text(-1, 8000, markers)]:
        assert ids(lowbit, model, text) == reference.encode(text).ids


def test_smollm2(lowbit, smol, tmp_path):
    reference = Tokenizer.from_file(hf_hub_download(smol, "tokenizer.json"))
    file = save_gguf(reference, tmp_path / "smol.gguf", pre="smollm", add_bos_token=None, add_eos_token=None)
    for model in [smol, file]:
        assert_same_ids(lowbit, model, reference, ["<|im_start|>", "<|im_end|>", "<|im_"])


@pytest.mark.parametrize("name", BYTE_LEVEL)
def test_byte_level_folder(lowbit, byte_model, tmp_path, name):
    reference = byte_level_tokenizer(byte_model, name)
    reference.add_tokens(ADDED)
    assert_same_ids(lowbit, save(reference, tmp_path), reference)


@pytest.mark.parametrize("name", PRESETS)
def test_byte_level_gguf(lowbit, byte_model, tmp_path, name):
    reference = byte_level_tokenizer(byte_model, name)
    reference.add_tokens([AddedToken("<left>", normalized=False)])
    assert_same_ids(lowbit, save_gguf(reference, tmp_path / "model.gguf", pre=name), reference)


@pytest.mark.parametrize("name", SENTENCEPIECE)
def test_sentencepiece_folder(lowbit, character_model, tmp_path, name):
    model = models.BPE(*character_model, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    reference = assemble(model, *SENTENCEPIECE[name])
    reference.add_tokens(ADDED)
    assert_same_ids(lowbit, save(reference, tmp_path), reference)


@pytest.mark.parametrize("fuse_unk", [False, True])
@pytest.mark.parametrize("byte_fallback", [False, True])
def test_unknown_characters(lowbit, character_model, tmp_path, fuse_unk, byte_fallback):
    vocabulary, merges = character_model
    vocabulary = {token.replace("<0xF0>", "<gone>"): number for token, number in vocabulary.items()}
    model = models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=fuse_unk, byte_fallback=byte_fallback)
    reference = assemble(model, *SENTENCEPIECE["llama2"])
    assert_same_ids(lowbit, save(reference, tmp_path), reference)


@pytest.mark.parametrize(("name", "add_space_prefix"), [("llama2", None), ("gemma", False)])
def test_sentencepiece_gguf(lowbit, character_model, tmp_path, name, add_space_prefix):
    vocabulary, _ = character_model
    reference = assemble(models.BPE(vocabulary, every_merge(vocabulary), byte_fallback=True), *SENTENCEPIECE[name])
    reference.add_tokens([AddedToken("<left>", normalized=False)])
    scores = [-float(token) for token in range(reference.get_vocab_size())]
    keys = {"model": "llama", "scores": scores, "merges": None, "add_space_prefix": add_space_prefix}
    assert_same_ids(lowbit, save_gguf(reference, tmp_path / "model.gguf", **keys), reference)


def packed_with(lowbit, reference, folder):
    tiny.write_folder(folder, CASES["llama"].changed(vocab_size=reference.get_vocab_size() + 3, num_hidden_layers=1))
    return pack(lowbit, save(reference, folder), folder / "model.lowbit")


@pytest.mark.parametrize("name", BYTE_LEVEL)
def test_byte_level_packed_and_unpacked(lowbit, byte_model, tmp_path, name):
    reference = byte_level_tokenizer(byte_model, name)
    reference.add_tokens([AddedToken("<left>", normalized=False)] if name in PRESETS else ADDED)
    packed = packed_with(lowbit, reference, tmp_path)
    assert_same_ids(lowbit, packed, reference)
    if name in PRESETS:
        lowbit("unpack", packed, "-o", tmp_path / "model.gguf")
        assert_same_ids(lowbit, tmp_path / "model.gguf", reference)
    else:
        assert "cannot express the pre-tokenizer" in lowbit.fails("unpack", packed, "-o", tmp_path / "model.gguf")


@pytest.mark.parametrize("name", ["llama2", "gemma"])
def test_sentencepiece_packed_and_unpacked(lowbit, character_model, tmp_path, name):
    vocabulary, _ = character_model
    model = models.BPE(vocabulary, every_merge(vocabulary), byte_fallback=True)
    reference = assemble(model, *SENTENCEPIECE[name])
    packed = packed_with(lowbit, reference, tmp_path)
    lowbit("unpack", packed, "-o", tmp_path / "model.gguf")
    for file in (packed, tmp_path / "model.gguf"):
        assert_same_ids(lowbit, file, reference)


def test_user_defined_spaces_in_gguf(lowbit, tmp_path):
    """Gemma 3's runs of spaces are user-defined tokens, which no merge leads to."""
    tokens = [*SPECIAL, "a", "▁", "▁a", "   "]
    keys = {"tokens": tokens, "token_type": [2, 3, 3, 1, 1, 1, 4], "scores": [0.0] * 7, "add_space_prefix": False}
    file = save_gguf(Tokenizer(models.BPE()), tmp_path / "model.gguf", model="llama", merges=None, **keys)
    assert ids(lowbit, file, "a    a▁▁▁axy") == [1, 3, 6, 5, 6, 3, 0, 2]


def test_old_spellings(lowbit, character_model, tmp_path):
    tokenizer = assemble(models.BPE(*character_model, byte_fallback=True), None, None)
    file = json.loads(tokenizer.to_str())
    file["pre_tokenizer"] = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    file["model"]["merges"] = [" ".join(merge) for merge in file["model"]["merges"]]
    del file["model"]["type"]
    (tmp_path / "tokenizer.json").write_text(json.dumps(file, sort_keys=True))
    assert_same_ids(lowbit, tmp_path, Tokenizer.from_str(json.dumps(file)))


def test_added_tokens_in_the_config(lowbit, byte_model, tmp_path):
    reference = byte_level_tokenizer(byte_model, "qwen2")
    save(reference, tmp_path)
    reference.add_tokens(ADDED)
    added = {token.pop("id"): token for token in json.loads(reference.to_str())["added_tokens"]}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"added_tokens_decoder": added}))
    assert_same_ids(lowbit, tmp_path, reference)


@pytest.mark.parametrize(
    ("architecture", "name", "prefix"),
    [("llama", "llama-bpe", [1]), ("qwen2", "qwen2", []), ("llama", "falcon3", []), ("bitnet-25", None, [1])],
)
def test_gguf_that_does_not_say_what_to_add(lowbit, byte_model, tmp_path, architecture, name, prefix):
    reference = byte_level_tokenizer(byte_model, name or "llama-bpe")
    file = save_gguf(reference, tmp_path / "m.gguf", architecture, pre=name, add_bos_token=None, add_eos_token=None)
    assert ids(lowbit, file, "the 1234567") == prefix + reference.encode("the 1234567", add_special_tokens=False).ids


@pytest.mark.parametrize(
    ("architecture", "name", "notice"), [("qwen2", "qwen2", "Qwen2's"), ("llama", "default", "default")]
)
def test_gguf_that_names_no_pre_tokenizer(lowbit, byte_model, tmp_path, architecture, name, notice):
    reference = byte_level_tokenizer(byte_model, name)
    file = save_gguf(reference, tmp_path / "model.gguf", architecture)
    assert_same_ids(lowbit, file, reference)
    assert notice in lowbit("tokenize", file, "-p", "a").stderr


@pytest.mark.parametrize("unit", ["abc", "a", "12", "你好", " ", " \n", "A", "\u0301\u0323"])
def test_a_megabyte_without_a_break(lowbit, byte_model, tmp_path, unit):
    """A quadratic step would take hours, and a pattern that recurses would overflow its stack."""
    reference = byte_level_tokenizer(byte_model, "gpt-4o" if unit.isupper() else "qwen2")
    text = unit * (2**20 // len(unit.encode()))
    (tmp_path / "text").write_bytes(text.encode())
    found = lowbit.json("tokenize", save(reference, tmp_path), "-f", tmp_path / "text")["ids"]
    assert found == reference.encode_batch_fast([text])[0].ids


@pytest.mark.parametrize(
    ("part", "component", "name"),
    [
        ("normalizer", normalizers.Lowercase(), "Lowercase"),
        ("normalizer", normalizers.Replace(Regex(" +"), " "), "Regex"),
        ("pre_tokenizer", pre.Whitespace(), "Whitespace"),
        ("pre_tokenizer", pre.Split(Regex(r"\w+"), "isolated"), r"\w"),
        ("model", models.Unigram([("a", 0.0)], 0, byte_fallback=True), "byte_fallback"),
        ("model", models.WordLevel({"a": 0}), "WordLevel"),
        ("model", models.BPE({"a": 0}, [], dropout=0.5), "dropout"),
    ],
)
def test_unknown_components_are_refused_by_name(lowbit, byte_model, tmp_path, part, component, name):
    tokenizer = byte_level_tokenizer(byte_model, "gpt-2")
    setattr(tokenizer, part, component)
    assert name in lowbit.fails("tokenize", save(tokenizer, tmp_path), "-p", "a")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"pre": "quipu"}, "quipu"),
        ({"model": "rwkv"}, "rwkv"),
        ({"model": "t5", "precompiled_charsmap": [9, 0, 0, 0]}, "character map"),
        ({"merges": ["nothing here"]}, "nothing"),
        ({"token_type": [1]}, "token_type"),
        ({"model": "llama", "scores": [0.0]}, "scores"),
    ],
)
def test_bad_gguf_vocabularies(lowbit, byte_model, tmp_path, keys, cause):
    file = save_gguf(byte_level_tokenizer(byte_model, "gpt-2"), tmp_path / "model.gguf", **{"pre": "gpt-2", **keys})
    assert cause in lowbit.fails("tokenize", file, "-p", "a")


def test_a_pattern_may_count_to_999(lowbit, tmp_path):
    """Jais 2 cuts runs of spaces by counts of up to 512."""
    reference = tiny.tokenizer()
    reference.pre_tokenizer = pre.Sequence(
        [pre.Split(Regex("t{999}"), "isolated"), pre.ByteLevel(False, use_regex=False)]
    )
    reference.save(str(tmp_path / "tokenizer.json"))
    for text in ("t" * 998 + "h", "t" * 999 + "h"):
        assert lowbit.json("tokenize", tmp_path, "-p", text)["ids"] == reference.encode(text).ids
