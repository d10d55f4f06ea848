"""Prints unicode_tables.h: what Hugging Face `tokenizers` believes of each code point, found by asking it.

Its parts follow different versions of Unicode. Run with Python 3.11, whose Unicode 14 is that of the oldest PCRE2 that
lowbit supports, and pass the output through clang-format.
"""

import struct
import unicodedata
from collections.abc import Iterable

import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

CHARACTERS = [chr(c) for c in range(1, 0x110000) if not 0xD800 <= c < 0xE000]
# Private - use and unassigned planes are the same in every version.
CHARACTERS = [c for c in CHARACTERS if c < "\U00040000" or "\U000e0000" <= c < "\U000e1000"]
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Cf".split()


def runs(characters: Iterable[str]) -> list[tuple[int, int]]:
    result: list[tuple[int, int]] = []
    for code in sorted(map(ord, characters)):
        if result and result[-1][1] == code - 1:
            result[-1] = (result[-1][0], code)
        else:
            result.append((code, code))
    return result


def normalize_each(normalizer: normalizers.Normalizer, texts: Iterable[str]) -> list[str]:
    return list(normalizer.normalize_str("\0".join(texts)).split("\0"))


def isolated_by(splitter: pre_tokenizers.PreTokenizer) -> set[str]:
    return {word for word, _ in splitter.pre_tokenize_str("\0\0".join(CHARACTERS)) if len(word) == 1}


def changed_by_nfc() -> set[str]:
    composed = normalize_each(normalizers.NFC(), CHARACTERS)
    decomposed = normalize_each(normalizers.NFD(), CHARACTERS)
    # Between marks of the highest and the lowest combining class, only a starter keeps them from changing places.
    framed = normalize_each(normalizers.NFD(), (f"\u0345{c}\u0334" for c in CHARACTERS))
    result = set()
    for character, nfc, nfd, frame in zip(CHARACTERS, composed, decomposed, framed, strict=True):
        if nfc != character or not frame.startswith("\u0345"):
            result.add(character)
        else:
            result.update(nfd[1:])
    return result


def stand_ins() -> list[tuple[int, int, int]]:
    text = "".join(CHARACTERS)
    result = []
    for category in CATEGORIES:
        keep = pre_tokenizers.Split(Regex(rf"\p{{{category}}}+"), "removed", invert=True)
        members = "".join(word for word, _ in keep.pre_tokenize_str(text))
        known = [c for c in members if unicodedata.category(c) == category]
        for first, last in runs(set(members) - set(known)):
            stand_in = next(c for c in known if len(c.encode()) == len(chr(first).encode()))
            result.append((first, last, ord(stand_in)))
    return sorted(result)


def bert_normalizer(option: str) -> normalizers.Normalizer:
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalizers.BertNormalizer(**off | {option: True})


def changed_by(normalizer: normalizers.Normalizer, characters: Iterable[str] = CHARACTERS) -> dict[str, str]:
    return {c: result for c in characters if (result := normalizer.normalize_str(c)) != c}


def case_ranges() -> list[tuple[int, int, int, int]]:
    rows: list[tuple[int, int, int, int]] = []
    for upper, lower in changed_by(bert_normalizer("lowercase")).items():
        code, target = ord(upper), ord(lower[0])
        if rows:
            first, last, stride, first_target = rows[-1]
            if target - code == first_target - first and code - last in ((1, 2) if first == last else (stride,)):
                rows[-1] = (first, code, code - last, first_target)
                continue
        rows.append((code, code, 1, target))
    return rows


def new_extenders() -> list[str]:
    """A character map replaces a short grapheme cluster whole, so what joins an "a" vanishes with it."""
    units = [0] * 512
    units[0] = 256 << 10
    units[256 ^ ord("a")] = 1 << 10 | 1 << 8 | ord("a")
    units[256 ^ ord("a") ^ 1] = 1 << 31
    a_to_b = normalizers.Precompiled(struct.pack("<513I", 4 * 512, *units) + b"b\0")
    return [c for c in CHARACTERS if unicodedata.category(c) == "Cn" and a_to_b.normalize_str("a" + c) == "b"]


def print_bert_tables() -> None:
    everything = map(chr, [*range(0xD800), *range(0xE000, 0x110000)])
    dropped = [c for c, result in changed_by(bert_normalizer("clean_text"), everything).items() if not result]
    print_table("What BertNormalizer drops as it cleans a text.", "CodeRange kControls", runs(dropped))
    ideographs = changed_by(bert_normalizer("handle_chinese_chars"))
    print_table("What BertNormalizer puts spaces around.", "CodeRange kIdeographs", runs(ideographs))
    composed = changed_by(normalizers.NFD())
    print_table("What NFD takes apart.", "CodeRange kComposed", runs(composed))
    accents = changed_by(bert_normalizer("strip_accents")).keys() - composed.keys()
    print_table("What BertNormalizer strips as accents, after NFD.", "CodeRange kAccents", runs(accents))
    print_table("What has a lower case.", "CaseRange kUpperCase", case_ranges())


def print_table(comment: str, declaration: str, rows: Iterable[tuple[int, ...]]) -> None:
    cells = ", ".join("{" + ", ".join(f"0x{value:05X}" for value in row) + "}" for row in rows)
    print(f"\n/// {comment}\ninline constexpr {declaration}[] = {{{cells}}};")


def main() -> None:
    if unicodedata.unidata_version != "14.0.0":
        raise SystemExit("run this with Python 3.11")
    print(f"// Written by generate_unicode_tables.py from tokenizers {tokenizers.__version__}.\n#pragma once\n")
    print('#include "text/tokenizer/unicode.h"\n\nnamespace lowbit {')
    digits = isolated_by(pre_tokenizers.Digits(individual_digits=True))
    print_table("What the Digits pre-tokenizer splits at.", "CodeRange kDigits", runs(digits))
    punctuation = isolated_by(pre_tokenizers.Punctuation())
    print_table("What the Punctuation pre-tokenizer splits at.", "CodeRange kPunctuation", runs(punctuation))
    print_table(
        "What NFC may replace, move, or join to what precedes it.", "CodeRange kNfcActive", runs(changed_by_nfc())
    )
    print_table("Characters that are new, or in another category, since Unicode 14.", "StandIn kStandIns", stand_ins())
    print_table("What extends a grapheme cluster since Unicode 15.", "CodeRange kNewExtenders", runs(new_extenders()))
    print_bert_tables()
    print("\n}  // namespace lowbit")


if __name__ == "__main__":
    main()
