"""Published vocabularies, from llama.cpp's source: its recorded cases, and `tokenizers` on random Unicode."""

import functools
import unicodedata

import gguf
import pytest
from support import tokenizer_cases as cases
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers
from tokenizers import pre_tokenizers as pre

# Normalizer, pre-tokenizer, the model's options, and the ids that go before a text.
FAMILIES = {
    "llama-bpe": (None, cases.byte_level(cases.LLAMA3), {"ignore_merges": True}, [128000]),
    "qwen2": (normalizers.NFC(), cases.byte_level(cases.QWEN2), {}, []),
    "qwen35": (normalizers.NFC(), cases.byte_level(cases.QWEN35), {}, []),
    "gpt-2": (None, pre.ByteLevel(add_prefix_space=False), {}, []),
    "llama-spm": (cases.LLAMA2_NORMALIZER, None, {"byte_fallback": True}, [1]),
    "phi-3": (cases.LLAMA2_NORMALIZER, None, {"byte_fallback": True}, [1]),
    "gemma-4": (cases.MARK_SPACES, None, {"byte_fallback": True}, [2]),
}
# These have only their recorded cases.
OTHERS = {name: [] for name in ("falcon", "mpt", "refact", "starcoder")}
OTHERS |= {"command-r": [5], "deepseek-coder": [32013], "deepseek-llm": [100000]}
PREFIXES = {family: settings[3] for family, settings in FAMILIES.items()} | OTHERS
SEPARATOR = "\n__ggml_vocab_test__\n"
PHI3_KEEPS_SPACE = ["<unk>", "<s>", "<|endoftext|>"]


def vocabulary_file(source, family):
    return source / "models" / f"ggml-vocab-{family}.gguf"


def merges_from_scores(vocabulary, scores):
    """Every way of making each token, the highest score first, as transformers converts SentencePiece."""
    splits = [(token[:at], token[at:]) for token in vocabulary for at in range(1, len(token))]
    merges = [(left, right) for left, right in splits if left in vocabulary and right in vocabulary]
    return sorted(merges, key=lambda pair: (-scores[vocabulary["".join(pair)]], -len(pair[0]), -len(pair[1])))


@functools.lru_cache(maxsize=1)
def build_reference(path, family):
    fields = gguf.GGUFReader(path).fields
    read = functools.cache(lambda key: fields[f"tokenizer.ggml.{key}"].contents())
    vocabulary = {token: number for number, token in enumerate(read("tokens"))}
    if "tokenizer.ggml.merges" in fields:
        merges = [tuple(merge.split(" ")) for merge in read("merges")]
    else:
        merges = merges_from_scores(vocabulary, read("scores"))
    normalizer, pre_tokenizer, options, _ = FAMILIES[family]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, **options))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    added = []
    for token, kind in zip(read("tokens"), read("token_type"), strict=True):
        if kind in (gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED) or (
            kind == gguf.TokenType.UNKNOWN and token == "<unk>"
        ):
            rstrip = family == "phi-3" and token not in PHI3_KEEPS_SPACE
            added.append(
                AddedToken(token, special=kind != gguf.TokenType.USER_DEFINED, normalized=False, rstrip=rstrip)
            )
    tokenizer.add_tokens(added)
    return tokenizer


@pytest.mark.parametrize("family", PREFIXES)
def test_recorded_cases(lowbit, llama_cpp_source, family):
    path = vocabulary_file(llama_cpp_source, family)
    texts = path.with_suffix(".gguf.inp").read_bytes().decode().removesuffix(SEPARATOR).split(SEPARATOR)
    answers = path.with_suffix(".gguf.out").read_text().splitlines()
    assert len(texts) > 40
    for text, answer in zip(texts, answers, strict=True):
        expected = PREFIXES[family] + [int(token) for token in answer.split()]
        if family == "qwen35" and not unicodedata.is_normalized("NFC", text):
            # llama.cpp recorded these ids without the NFC normalization that the model's own tokenizer applies.
            expected = build_reference(path, family).encode(text).ids
        if text:
            assert lowbit.json("tokenize", path, "-p", text)["ids"] == expected, repr(text)


@pytest.mark.parametrize("family", FAMILIES)
def test_random_unicode(lowbit, llama_cpp_source, tmp_path, family):
    path = vocabulary_file(llama_cpp_source, family)
    reference = build_reference(path, family)
    reference.save(str(tmp_path / "tokenizer.json"))
    markers = [token.content for _, token in sorted(reference.get_added_tokens_decoder().items())][:24]
    for seed in range(5):
        text = cases.random_text(seed, 12000, markers)
        expected = reference.encode(text).ids
        assert lowbit.json("tokenize", path, "-p", text)["ids"] == FAMILIES[family][3] + expected
        assert lowbit.json("tokenize", tmp_path, "-p", text)["ids"] == expected


def keep(pattern):
    return pre.Split(Regex(pattern), "removed", invert=True)


# Each shows in the ids what it takes a character for: by dropping it, by parting it from "a", or by rewriting it.
PROBES = {
    **{name: (None, keep(rf"\p{{{name}}}"), "{}") for name in "L Lu Ll Lt Lm Lo M N P S".split()},
    "space": (None, keep(r"\s"), "{}"),
    "case": (None, keep(cases.CONTRACTIONS), "'{0}'r{0}'{0}e'l{0}"),
    "digits": (None, pre.Digits(individual_digits=True), "{}aa"),
    "punctuation": (None, pre.Punctuation("removed"), "{}"),
    "nfc": (normalizers.NFC(), None, " {0} a\u0345{0}\u0334 \uac00{0}"),
    "words": (None, None, " {0}solo <right>{0}"),
}


@pytest.mark.parametrize("probe", PROBES)
def test_every_character(lowbit, tmp_path, probe):
    normalizer, pre_tokenizer, template = PROBES[probe]
    alphabet = sorted(pre.ByteLevel.alphabet())
    merges = [(byte, "a") for byte in alphabet]
    vocabulary = {token: number for number, token in enumerate(alphabet + ["".join(merge) for merge in merges])}
    reference = Tokenizer(models.BPE(vocabulary, merges))
    reference.normalizer = normalizer
    spell = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    reference.pre_tokenizer = pre.Sequence([pre_tokenizer, spell] if pre_tokenizer else [spell])
    reference.add_tokens([AddedToken("solo", single_word=True), AddedToken("<right>", rstrip=True)])
    reference.save(str(tmp_path / "tokenizer.json"))
    # In a file, a CR is the end of a line, and becomes LF.
    codes = [*range(1, 13), *range(14, 0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    text = "".join(template.format(chr(code)) for code in codes)
    (tmp_path / "text").write_bytes(text.encode())
    found = lowbit.json("tokenize", tmp_path, "-f", tmp_path / "text")["ids"]
    assert found == reference.encode_batch_fast([text])[0].ids
