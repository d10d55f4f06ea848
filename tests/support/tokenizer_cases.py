"""Texts, and the pipelines of published tokenizers, for comparing lowbit with Hugging Face `tokenizers`."""

import random

from tokenizers import Regex, normalizers
from tokenizers import pre_tokenizers as pre

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = rf"{CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"
QWEN2 = LLAMA3.replace("{1,3}", "")
QWEN35 = rf"{CONTRACTIONS}|{LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|{SPACES}"
TEKKEN = rf"{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"
GPT4O = (
    rf"{LEAD}{UPPER}*{LOWER}+{CONTRACTIONS}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTIONS}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"
)

MARK_SPACES = normalizers.Replace(" ", "▁")
LLAMA2_NORMALIZER = normalizers.Sequence([normalizers.Prepend("▁"), MARK_SPACES])

FRAGMENTS = [
    *"the quick brown Fox jumpsOver HTTPServer naïve Straße İstanbul ǅungla привет Ελλάδα שלום مرحبا".split(),
    *"नमस्ते สวัสดี 你好世界 こんにちは カタカナ 한국어 Tiếng 🙂 👩‍👩‍👧 🇫🇷 ❤️ 👍🏽 ▁ ▁▁ Ġ <0x41> <s <unk".split(),
    *"'s 'S 'ſ 't 'RE 've 'm 'LL 'd 'ﬆ ’s 0 42 1234567 3.14 ٣٤٥ ²½ Ⅷ ... ?! -- // </ x[i]+=f(a,b); #include<a>".split(),
    *[" "] * 12,
    *["  ", "     ", "\n", "\n\n", "\r\n", "\r", "\t", " \n ", "\v", "\f", "\x1c", "\x85", "\xa0", "\u1680", "\u180e"],
    *["\u2003", "\u200b", "\u2028", "\u2029", "\u3000", "\ufeff", "\ufffd", "!\x04!", "\x7f", "\U0010ffff"],
    *["e\u0301", "\u0301", "a\u0323\u0302", "\u0302\u0323", "\u0338", "\u212b", "\u0958", "\u0344", "\u0f73"],
    *["\u1112\u1161\u11ab", "\uac00\u11a7", "\u1161", "\u0b47\u0b3e", "\U00011935\U00011930", "\u1df6\u0323"],
]
BLOCKS = [(1, 0x80), (0x80, 0x800), (0x300, 0x370), (0x800, 0x3400), (0xA000, 0xD800), (0xF900, 0x20000)]


def byte_level(pattern: str, behavior: str = "isolated") -> pre.PreTokenizer:
    split = pre.Split(Regex(pattern), behavior, invert=behavior == "removed")
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def random_text(seed: int, parts: int, markers: list[str]) -> str:
    """Fit for a command line: it holds no NUL, and does not start like an option."""
    rng = random.Random(seed)

    def part() -> str:
        kind = rng.random()
        if kind < 0.05 and markers:
            return rng.choice(markers)
        return chr(rng.randrange(*rng.choice(BLOCKS))) if kind < 0.3 else rng.choice(FRAGMENTS)

    return "".join(part() for _ in range(parts)).lstrip("-")
