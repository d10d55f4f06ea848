"""Every value of tokenizer.ggml.pre in llama.cpp's source, against llama-tokenize."""

import json
import random
import re
import subprocess

import pytest
from support import tiny_gguf
from support.tiny_cases import CASES
from tokenizers import Regex, Tokenizer, models, trainers
from tokenizers import pre_tokenizers as pre

REFUSED = {"afmoe", "kimi-k2", "mmbert", "nemotron-3.5-embed", "soprano", "whitespace"}
# Falcon3 is cut as in bitnet.cpp. The others are not byte-level: test_vocabularies.py has Gemma 4's.
NOT_COMPARED = {"falcon3", "gemma4", "granite-embed-multi-311m", "sarvam-moe", "domyn-small"}
# llama.cpp's matcher takes any letter for \p{Lu}, and its code for tiny_aya's digits is not the pattern.
# So `tokenizers` runs the patterns that its source gives for these.
BY_PATTERN = {"cohere2moe": "TINY_AYA", "tiny_aya": "TINY_AYA", "flint": "FLINT", "youtu": "YOUTU"}
# In NFC, and with no capitals but ASCII's and no accents on small letters: llama.cpp knows the case of no others.
WORDS = [
    *"the quick Fox jumpsOver HTTPServer 你好世界 こんにちは 한국어 नमस्ते שלום 🙂".split(),
    *"。 ， … IMGIMGABZ <sentinel:1>".split(),
    *"'s 'S 't 'RE 'll 0 42 1234 1234567 3.14 ... ?! -- // </ x[i]+=f(a,b); #include<a> `a` $5 ~^| _".split(),
    *[" "] * 12,
    *["  ", "     ", " " * 21, "\n", "\n\n", "\r\n", "\t", " \n "],
]


def random_words(seed, count):
    return "".join(random.Random(seed).choices(WORDS, k=count))


@pytest.fixture(scope="module")
def vocabulary():
    """Trained without cutting words, so that a wrong cut changes the ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(vocab_size=3000, special_tokens=["<s>"], initial_alphabet=pre.ByteLevel.alphabet())
    tokenizer.train_from_iterator([random_words(seed, 8) for seed in range(4000)], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [" ".join(merge) for merge in model["merges"]]


def write_model(path, vocabulary, name):
    tokens, merges = vocabulary

    def edit(out):
        for key in [key for key in out.kv_data[0] if key.startswith("tokenizer.")]:
            del out.kv_data[0][key]
        out.add_tokenizer_model("gpt2")
        out.add_tokenizer_pre(name)
        out.add_token_list(tokens)
        out.add_token_types([3] + [1] * (len(tokens) - 1))
        out.add_token_merges(merges)
        out.add_bos_token_id(0)

    return tiny_gguf.write_gguf(path, CASES["llama"].changed(vocab_size=len(tokens), num_hidden_layers=1), edit=edit)


def ids_by_pattern(source, kind, vocabulary, text):
    patterns = re.search(rf"case LLAMA_VOCAB_PRE_TYPE_{kind}:(.*?)break;", source, re.DOTALL)[1]
    cuts = [pre.Split(Regex(json.loads(each)), "isolated") for each in re.findall(r'^ *(".*"),$', patterns, re.M)]
    tokens, merges = vocabulary
    ids, pairs = {token: id for id, token in enumerate(tokens)}, [tuple(merge.split(" ")) for merge in merges]
    tokenizer = Tokenizer(models.BPE(ids, pairs, ignore_merges=kind == "YOUTU"))
    tokenizer.pre_tokenizer = pre.Sequence([*cuts, pre.ByteLevel(add_prefix_space=False, use_regex=False)])
    return tokenizer.encode(text).ids


def test_every_name(lowbit, llama_cpp_source, llama_cpp_bin, vocabulary, tmp_path):
    source = (llama_cpp_source / "src/llama-vocab.cpp").read_text()
    names = set(re.findall(r'tokenizer_pre == "([^"]+)"', source))
    assert len(names) > 90
    text = "a" + random_words(-1, 3000)
    different = []
    for name in sorted(names - NOT_COMPARED):
        model = write_model(tmp_path / "model.gguf", vocabulary, name)
        if name in REFUSED:
            assert name in lowbit.fails("tokenize", model, "-p", text)
            continue
        arguments = ["-m", model, "-p", text, "--ids", "--no-escape", "--log-disable"]
        theirs = json.loads(subprocess.check_output([llama_cpp_bin / "llama-tokenize", *arguments]))
        if name in BY_PATTERN:
            theirs = ids_by_pattern(source, BY_PATTERN[name], vocabulary, text)
        if lowbit.json("tokenize", model, "-p", text)["ids"] != theirs:
            different.append(name)
    assert not different
