"""Small WordPiece and Unigram tokenizers, with the steps of the published embedders."""

import base64
import functools
import io
import json

from sentencepiece import SentencePieceTrainer
from support import tokenizer_cases as cases
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

BERT_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
# The normalizers after the character map, and whether WhitespaceSplit comes before Metaspace.
UNIGRAM_STEPS = {
    "split": ([], True),
    "collapse": ([normalizers.Replace(Regex(" {2,}"), " ")], False),
    "strip-right": ([normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), "▁")], False),
    "strip": ([normalizers.Strip()], False),
}


def texts(count):
    return [cases.random_text(seed, 8, []) for seed in range(count)]


def bert_steps(tokenizer, **options):
    tokenizer.normalizer = normalizers.BertNormalizer(**options)
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


@functools.cache
def word_pieces(size):
    tokenizer = bert_steps(Tokenizer(models.WordPiece()), lowercase=False)
    trainer = trainers.WordPieceTrainer(vocab_size=size, special_tokens=BERT_SPECIAL, limit_alphabet=size // 4)
    tokenizer.train_from_iterator(texts(400), trainer)
    # GGUF cannot tell "##▁a" from "a".
    kept = [piece for piece in map(tokenizer.id_to_token, range(tokenizer.get_vocab_size())) if piece[:3] != "##▁"]
    return {piece: number for number, piece in enumerate([*kept, "##▁"])}


def word_piece(size=2000, **options):
    """`options` are BertNormalizer's."""
    tokenizer = bert_steps(Tokenizer(models.WordPiece(word_pieces(size), unk_token="[UNK]")), **options)
    tokenizer.add_special_tokens(BERT_SPECIAL)
    return tokenizer


def character_map(**rule):
    """As SentencePiece compiles it, from a `normalization_rule_name` or a `normalization_rule_tsv`."""
    file = io.BytesIO()
    options = {"model_type": "char", "vocab_size": 5, "hard_vocab_limit": False, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=iter(["a"]), model_writer=file, **options, **rule)
    spec = file.getvalue()
    # In this protobuf message the rule's name is followed by field 2, the map: a varint for its size, then its bytes.
    name = rule.get("normalization_rule_name", "user_defined").encode()
    at = spec.index(name + b"\x12") + len(name)
    end = next(index for index in range(at + 1, len(spec)) if spec[index] < 0x80) + 1
    size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(spec[at + 1 : end]))
    return spec[end : end + size]


@functools.cache
def scored_pieces(size):
    """Whole numbers as scores make ties common, and lose nothing as GGUF's floats."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre.Metaspace()
    corpus = [" ".join(cases.FRAGMENTS[start::7]) for start in range(7)] + texts(size // 10)
    tokenizer.train_from_iterator(corpus, trainers.UnigramTrainer(vocab_size=size, special_tokens=ROBERTA_SPECIAL))
    return [(piece, float(round(score))) for piece, score in json.loads(tokenizer.to_str())["model"]["vocab"]]


def unigram(name, rules, size=2000):
    """`name` is one of UNIGRAM_STEPS, and `rules` a character map."""
    more, splits = UNIGRAM_STEPS[name]
    tokenizer = Tokenizer(models.Unigram(scored_pieces(size), unk_id=3))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Precompiled(rules), *more])
    tokenizer.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]) if splits else pre.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.add_special_tokens(ROBERTA_SPECIAL)
    return tokenizer


def with_character_map(tokenizer, rules):
    """The text of tokenizer.json, with a map that `tokenizers` need not accept."""
    file = json.loads(tokenizer.to_str())
    encoded = rules if isinstance(rules, str) else base64.b64encode(rules).decode()
    file["normalizer"] = {"type": "Precompiled", "precompiled_charsmap": encoded}
    return json.dumps(file)


def vocab_txt(tokenizer):
    return "".join(f"{tokenizer.id_to_token(token)}\n" for token in range(tokenizer.get_vocab_size()))
