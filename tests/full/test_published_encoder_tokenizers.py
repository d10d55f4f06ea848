"""Published WordPiece and Unigram tokenizers against `tokenizers`, transformers and llama.cpp."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from support import encoder_tokenizers as encoders
from support import tiny_models as tiny
from support import tokenizer_cases as cases
from support.packed_files import pack
from support.tiny_cases import CASES
from tokenizers import Tokenizer, models, normalizers
from transformers import AutoTokenizer

UNCASED = "sentence-transformers/all-MiniLM-L6-v2"
CASED = "google-bert/bert-base-multilingual-cased"
UNIGRAM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
FILES = ["config.json", "tokenizer*.json", "special_tokens_map.json", "vocab.txt", "sentencepiece.bpe.model"]
PROSE = (
    "L'été à São Paulo — İstanbul'da ΟΔΥΣΣΕΎΣ Straße, «привет»!\tनमस्ते दुनिया। สวัสดีครับ 東京タワー、ﾊﾝｶｸ 한국어 "
    "مرحباً بالعالم؟ Tiếng Việt ﬁne ①２³ don't 3.14% 👩‍👩‍👧  unaffable\u00a0electroencephalographically "
)


def copy_of(name, folder):
    source = Path(snapshot_download(name, allow_patterns=FILES))
    for file in (file for pattern in FILES for file in source.glob(pattern)):
        shutil.copyfile(file, folder / file.name)
    return folder


def reference_of(folder):
    reference = Tokenizer.from_file(str(folder / "tokenizer.json"))
    reference.no_truncation()
    reference.no_padding()
    return reference


def assert_same_ids(lowbit, model, encode, markers):
    for text in [PROSE, *(cases.random_text(seed, 12000, markers) for seed in range(3))]:
        assert lowbit.json("tokenize", model, "-p", text)["ids"] == encode(text)


def markers_of(name):
    return encoders.BERT_SPECIAL if name in (UNCASED, CASED) else encoders.ROBERTA_SPECIAL


@pytest.mark.parametrize("name", [UNCASED, CASED, UNIGRAM, XLM_ROBERTA])
def test_folder(lowbit, tmp_path, name):
    reference = reference_of(copy_of(name, tmp_path))
    assert_same_ids(lowbit, tmp_path, lambda text: reference.encode(text).ids, [*markers_of(name), "<mask>"])
    assert_same_ids(lowbit, tmp_path, AutoTokenizer.from_pretrained(tmp_path).encode, markers_of(name))


@pytest.mark.parametrize("name", [UNCASED, CASED])
def test_vocab_txt(lowbit, tmp_path, name):
    tiny.write_folder(tmp_path, CASES["llama"].changed(num_hidden_layers=1))
    for file in tmp_path.glob("*token*"):
        file.unlink()
    (copy_of(name, tmp_path) / "tokenizer.json").unlink()
    assert_same_ids(lowbit, tmp_path, AutoTokenizer.from_pretrained(tmp_path).encode, markers_of(name))


@pytest.mark.parametrize("name", [UNCASED, CASED, UNIGRAM])
def test_gguf_from_llama_cpp(lowbit, llama_cpp_source, tmp_path, name):
    reference = reference_of(copy_of(name, tmp_path))
    if name == UNIGRAM:
        # The converter goes by the architecture, and takes any BertModel for WordPiece.
        config = json.loads((tmp_path / "config.json").read_text())
        (tmp_path / "config.json").write_text(json.dumps(config | {"architectures": ["XLMRobertaModel"]}))
    # It also refuses a tokenizer whose hash it does not know, to find a name that WordPiece has no use for.
    script = (
        "import runpy, sys; source = sys.argv.pop(1); sys.path[:0] = [source, source + '/gguf-py'];"
        "from conversion.base import TextModel; TextModel.get_vocab_base_pre = lambda *_: 'default';"
        "runpy.run_path(source + '/convert_hf_to_gguf.py', run_name='__main__')"
    )
    file = tmp_path / "vocabulary.gguf"
    arguments = [llama_cpp_source, tmp_path, "--vocab-only", "--outfile", file]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    assert_same_ids(lowbit, file, lambda text: reference.encode(text).ids, markers_of(name))


@pytest.mark.parametrize("name", [UNCASED, CASED, UNIGRAM])
def test_llama_cpp_reads_our_gguf(lowbit, llama_cpp_bin, tmp_path, name):
    reference = reference_of(copy_of(name, tmp_path))
    folder = tmp_path / "model"
    tiny.write_folder(folder, CASES["llama"].changed(vocab_size=reference.get_vocab_size(), num_hidden_layers=1))
    for file in tmp_path.glob("*token*.json"):
        shutil.copy(file, folder)
    written = tmp_path / "model.gguf"
    lowbit("unpack", pack(lowbit, folder, tmp_path / "model.lowbit"), "-o", written)
    assert_same_ids(lowbit, written, lambda text: reference.encode(text).ids, markers_of(name))
    # As it strips accents, llama.cpp also drops spacing marks, and all but the first part of a Hangul syllable.
    text = PROSE.replace("한국어", "").replace("दुनिया", "") if name == UNCASED else PROSE
    arguments = ["-m", written, "-p", text, "--ids", "--no-escape", "--log-disable"]
    theirs = json.loads(subprocess.check_output([llama_cpp_bin / "llama-tokenize", *arguments]))
    assert theirs == reference.encode(text).ids


@pytest.mark.parametrize("probe", ["uncased", "cased", "map"])
def test_every_character(lowbit, tmp_path, probe):
    """Each character is a token of its own, so the ids show all that the steps do to it."""
    # In a file, a CR is the end of a line, and becomes LF.
    codes = [*range(1, 13), *range(14, 0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    characters = [chr(code) for code in codes]
    if probe == "map":
        reference = Tokenizer(models.Unigram([(piece, -1.0) for piece in ["<unk>", *characters]], unk_id=0))
        reference.normalizer = normalizers.Precompiled(encoders.character_map(normalization_rule_name="nmt_nfkc"))
        template = "ª{0}\n{0}\u0301\ne\u0301{0}\n{0}ª\n"
    else:
        pieces = [*encoders.BERT_SPECIAL, *characters, *(f"##{character}" for character in characters)]
        model = models.WordPiece({piece: number for number, piece in enumerate(pieces)}, unk_token="[UNK]")
        reference = encoders.bert_steps(Tokenizer(model), lowercase=probe == "uncased")
        template = "\U0001d16d{0}\U0001d165 "
    reference.save(str(tmp_path / "tokenizer.json"))
    text = "".join(template.format(character) for character in characters)
    (tmp_path / "text").write_bytes(text.encode())
    found = lowbit.json("tokenize", tmp_path, "-f", tmp_path / "text")["ids"]
    assert found == reference.encode_batch_fast([text])[0].ids
