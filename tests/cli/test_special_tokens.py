"""A chat's BOS, the end of a turn, and markers, in files that declare them badly or not at all."""

import json

import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.packed_files import pack, rewrite
from support.scripted_model import write_scripted
from support.tiny_cases import CASES
from support.tokenizer_cases import QWEN35, byte_level
from support.tokenizer_pipelines import BYTES, SPECIAL, save_gguf
from tokenizers import Tokenizer, models, normalizers, processors

BOS, EOS = 257, 258
TURNS = "{% for m in messages %}{{ m.content }}</s>{% endfor %}"


def ids(lowbit, model, text):
    return lowbit.json("tokenize", model, "-p", text)["ids"]


def chat(lowbit, model, folder, content="a"):
    (folder / "messages.json").write_text(json.dumps([{"role": "user", "content": content}]))
    return lowbit.json("tokenize", model, "--messages", folder / "messages.json")


def llama_gguf(folder, template=TURNS, add_bos=True):
    def edit(out):
        del out.kv_data[0]["tokenizer.chat_template"]
        out.add_chat_template(template)
        out.add_add_bos_token(add_bos)

    return tiny_gguf.write_gguf(folder / "model.gguf", CASES["llama"], edit=edit)


def sentencepiece_gguf(folder, extra, types, **keys):
    """Ids: the SPECIAL tokens, the `extra` ones, and the bytes."""
    usual = {"model": "llama", "merges": None, "add_space_prefix": False, "add_eos_token": None}
    usual |= {"tokens": [*SPECIAL, *extra, *BYTES], "token_type": [2, 3, 3, *types, *[6] * 256]}
    return save_gguf(Tokenizer(models.BPE()), folder / "model.gguf", **usual | keys)


@pytest.mark.parametrize("start", ["", "{{ bos_token }}", "<s>"])
def test_a_gguf_chat_has_one_bos(lowbit, tmp_path, start):
    expected = {"ids": [BOS, tiny.tokenizer().token_to_id("a"), EOS], "text": "<s>a</s>"}
    assert chat(lowbit, llama_gguf(tmp_path, start + TURNS), tmp_path) == expected


def test_a_bos_in_a_message_does_not_stand_for_the_real_one(lowbit, tmp_path):
    prompt = chat(lowbit, llama_gguf(tmp_path), tmp_path, "<s>")
    assert prompt["text"] == "<s><s></s>" and prompt["ids"][0] == BOS and prompt["ids"].count(BOS) == 1


def test_no_bos_where_the_model_takes_none(lowbit, tmp_path):
    assert BOS not in chat(lowbit, llama_gguf(tmp_path, add_bos=False), tmp_path)["ids"]


def test_a_folder_chat_is_what_its_template_writes(lowbit, tmp_path):
    """As in apply_chat_template, whatever a raw text gets."""
    tokenizer = tiny.tokenizer()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", BOS)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "chat_template.jinja").write_text(TURNS)
    assert chat(lowbit, tmp_path, tmp_path)["text"] == "a</s>"


@pytest.mark.parametrize(
    ("marker", "template"),
    [("<end_of_turn>", "<go>"), ("<over>", "{% for m in messages %}{{ m.content }}\n<over>{% endfor %}<go>")],
    ids=["by its spelling", "by the template"],
)
def test_a_reply_ends_at_an_undeclared_end_of_turn(lowbit, tmp_path, marker, template):
    folder = write_scripted(tmp_path / "model", ["Yes.", marker, "More."], template, special=[marker])
    lowbit("unpack", pack(lowbit, folder, tmp_path / "model.lowbit"), "-o", tmp_path / "model.gguf")
    for model in (folder, tmp_path / "model.lowbit", tmp_path / "model.gguf"):
        assert lowbit.json("run", model, "-p", "a", "--temp", 0)["text"] == "Yes."


def test_a_reply_ends_at_the_eos_of_special_tokens_map(lowbit, tmp_path):
    folder = write_scripted(tmp_path, ["Yes.", "<over>", "More."], special=["<over>"])
    (folder / "special_tokens_map.json").write_text('{"eos_token": "<over>"}')
    assert lowbit.json("run", folder, "-p", "a", "--temp", 0)["text"] == "Yes."


def test_a_broken_template_leaves_raw_prompts_alone(lowbit, tmp_path):
    folder = write_scripted(tmp_path, ["Yes."], "{% broken %}")
    assert lowbit.json("run", folder, "--raw", "-p", "<go>", "--temp", 0)["text"] == "Yes."


@pytest.mark.parametrize("marker", ["<end_of_turn>", "<start_of_turn>", "<|im_end|>", "<|fim_prefix|>", "[declared]"])
def test_a_marker_typed_as_text_is_one_token(lowbit, tmp_path, marker):
    declared = {"eot_token_id": 3} if marker == "[declared]" else {}
    assert ids(lowbit, sentencepiece_gguf(tmp_path, [marker], [1], **declared), marker) == [1, 3]


def test_text_that_is_declared_a_bos_still_merges(lowbit, tmp_path):
    file = sentencepiece_gguf(tmp_path, [",", "a", ",a"], [1, 1, 1], bos_token_id=3, add_bos_token=False)
    assert ids(lowbit, file, ",a") == [5]


def test_a_named_marker_that_tokenizer_json_has_as_text(lowbit, tmp_path):
    Tokenizer(models.BPE({"!": 0, "!!": 1, "<end>": 2}, [("!", "!")])).save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<end>", "pad_token": "!"}')
    assert ids(lowbit, tmp_path, "!!<end>") == [1, 2]


@pytest.mark.parametrize(
    "keys",
    [
        {"bos_token_id": None, "eos_token_id": None},
        {"bos_token_id": -1},
        {"bos_token_id": 99999},
        {"token_type": None},
        {"token_type": [2, 3, 3, 0, *[6] * 300]},
        {"scores": [0] * 300},
        {"remove_extra_whitespaces": True},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_what_llama_cpp_overlooks(lowbit, tmp_path, keys):
    file = sentencepiece_gguf(tmp_path, ["▁"], [1], **keys)
    assert ids(lowbit, file, "  !</s>") == [1, 3, 3, 4 + ord("!"), 2]


@pytest.mark.parametrize("add_bos", [None, True])
@pytest.mark.parametrize("name", ["falcon3", "llama-bpe"])
def test_a_model_without_a_bos_gets_none(lowbit, tmp_path, name, add_bos):
    keys = {"bos_token_id": None, "add_bos_token": add_bos, "add_eos_token": None}
    keys |= {"tokens": ["a", "aa"], "token_type": [1, 1], "merges": ["a a"]}
    assert ids(lowbit, save_gguf(Tokenizer(models.BPE()), tmp_path / "model.gguf", pre=name, **keys), "aa") == [1]


def test_tables_that_an_older_release_packed_are_built_again(lowbit, tmp_path):
    def make_stale(manifest, blobs):
        manifest["optional"]["tokenizer"]["version"] = 1
        blobs["tokenizer"][:] = 255

    packed = pack(lowbit, llama_gguf(tmp_path), tmp_path / "new.lowbit")
    assert chat(lowbit, rewrite(packed, tmp_path / "old.lowbit", make_stale), tmp_path)["text"] == "<s>a</s>"


def test_suppressed_tokens_are_never_written(lowbit, tmp_path):
    folder = tiny.write_folder(tmp_path / "model", CASES["llama"])
    options = ("-p", "Hello", "-n", 20, "--temp", 0, "--ignore-eos", "-t", 1)
    favourites = sorted({token for token in lowbit.json("run", folder, *options)["ids"] if token <= EOS})
    (folder / "generation_config.json").write_text(json.dumps({"suppress_tokens": favourites}))
    lowbit("unpack", pack(lowbit, folder, tmp_path / "model.lowbit"), "-o", tmp_path / "model.gguf")
    for model in (folder, tmp_path / "model.gguf"):
        assert not set(lowbit.json("run", model, *options)["ids"]) & set(favourites)


def test_ollamas_gemma_4_takes_its_merges_and_a_bos(lowbit, tmp_path):
    tokens = ["<unk>", "<s>", "</s>", "a", "b", "c", "ab", "bc"]
    tokenizer = Tokenizer(models.BPE({token: id for id, token in enumerate(tokens)}, [("a", "b"), ("b", "c")]))
    keys = {"model": "llama", "pre": "gemma4", "scores": [float(id) for id in range(8)]}
    keys |= {"add_bos_token": False, "add_eos_token": False}
    assert ids(lowbit, save_gguf(tokenizer, tmp_path / "model.gguf", **keys), "abc") == [1, 6, 5]


def test_qwen35s_tokenizer_fits_gguf(lowbit, tmp_path):
    tokenizer = tiny.tokenizer()
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = byte_level(QWEN35)
    folder = tiny.write_folder(tmp_path / "model", CASES["qwen35"])
    tokenizer.save(str(folder / "tokenizer.json"))
    lowbit("unpack", pack(lowbit, folder, tmp_path / "model.lowbit"), "-o", tmp_path / "model.gguf")
    assert ids(lowbit, tmp_path / "model.gguf", "the cafe\u0301") == tokenizer.encode("the caf\u00e9").ids
