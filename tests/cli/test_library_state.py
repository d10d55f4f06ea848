"""Saved states. The file is taken apart here as docs/internals/saved-state.md specifies it."""

import struct
from pathlib import Path

import numpy as np
import pytest
import xxhash
from support import c_library as c
from support import tiny_gguf, tiny_models
from support.tiny_cases import CASES

DATA = Path(__file__).resolve().parent.parent / "data"
HEADER = struct.Struct("<8s6Q")
TOKENS = [int(byte) for byte in tiny_models.seeded_bytes("state", 300)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_models.write_folder(tmp_path_factory.mktemp("llama"), CASES["llama"])


def saved(model, path, length=100, **options):
    session = c.Session(model, **options)
    session.logits(TOKENS[:length], rows=0)
    session("save", str(path))
    return path


def restored(model, path, **options):
    session = c.Session(model, **options)
    session("restore", str(path))
    return session


def sealed(contents):
    return contents + xxhash.xxh3_64_intdigest(contents).to_bytes(8, "little")


@pytest.mark.parametrize(
    ("case", "kv", "length"),
    [
        ("llama", "f16", 128),
        ("gemma3", "q8_0", 200),
        ("mistral-window", "hif4,f32", 191),
        ("phi3-long", "q4_0", 1),
        ("qwen35", "f16", 99),
        ("lfm3", "f16", 150),
        ("gemma4-small", "q8_0", 150),
    ],
)
def test_going_on_gives_the_bits_of_never_having_stopped(library, tmp_path, case, kv, length):
    folder = tiny_models.write_folder(tmp_path / case, CASES[case])
    first = c.Session(c.Model(library, folder), kv=kv, context=300, batch=16)
    first.logits(TOKENS[:length], rows=0)
    first("save", str(tmp_path / "state"))
    second = c.Session(c.Model(library, folder), kv=kv, context=300, threads=2)
    second.logits(TOKENS[::-1])
    second("restore", str(tmp_path / "state"))
    assert second.tokens() == TOKENS[:length] and second.info().cached_tokens == length
    assert second.generate(TOKENS[: length + 1], 1)["reused"] == length
    assert np.array_equal(second.logits(TOKENS, 300 - length - 1), first.logits(TOKENS, 300 - length - 1))
    assert np.array_equal(second.logits(TOKENS[:20]), first.logits(TOKENS[:20]))


def test_a_reply_is_saved_with_its_prompt(library, folder, tmp_path):
    model = c.Model(library, folder)
    session = c.Session(model)
    tokens = TOKENS[:9] + session.generate(TOKENS[:9], 5, ignore_stop_tokens=1)["ids"]
    session("save", str(tmp_path / "warm"))
    session("trim")
    session("save", str(tmp_path / "trimmed"))
    c.Session(model)("save", str(tmp_path / "empty"))
    for name, expected, cached in ("warm", tokens, 13), ("trimmed", tokens, 0), ("empty", [], 0):
        session("restore", str(tmp_path / name))
        assert (session.tokens(), session.info().cached_tokens) == (expected, cached)


@pytest.mark.parametrize("isa", ["portable", "auto"])
def test_a_file_holds_nothing_of_earlier_text(library, folder, tmp_path, isa):
    model = c.Model(library, folder, isa=isa)
    tried = set()
    for kv in library.format_names():
        try:
            session = c.Session(model, kv=kv)
        except c.Refused:
            continue
        tried.add(kv)
        # Another conversation, and then an ending that is taken back.
        for tokens in TOKENS[::-1][:128], TOKENS[:90], TOKENS[:70]:
            session.logits(tokens, rows=0)
        session("save", str(tmp_path / "used"))
        assert (tmp_path / "used").read_bytes() == saved(model, tmp_path / "fresh", 70, kv=kv).read_bytes(), kv
    assert {"f32", "f16", "q8_0", "q4_0", "hif4", "nvfp4"} <= tried


def one_weight_changed(tmp_path):
    tensors = tiny_models.weights(CASES["llama"])
    # The embedding of a token that only the conversation has.
    tensors["model.embed_tokens.weight"][TOKENS[50], 0] += 1
    return tiny_models.write_folder(tmp_path / "tuned", CASES["llama"], tensors)


def as_gguf(tmp_path):
    return tiny_gguf.write_gguf(tmp_path / "model.gguf", CASES["llama"])


@pytest.mark.parametrize(
    ("write", "load", "options"),
    [
        (None, {"weights": "q4_0"}, {}),
        (None, {"activations": "f32"}, {}),
        (None, {}, {"kv": "q8_0"}),
        (None, {}, {"context": 99}),
        (one_weight_changed, {}, {}),
        (as_gguf, {}, {}),
    ],
)
def test_a_cache_that_does_not_fit_is_computed_again(library, folder, tmp_path, write, load, options):
    path = saved(c.Model(library, folder), tmp_path / "state")
    model = c.Model(library, write(tmp_path) if write else folder, **load)
    session = restored(model, path, **options)
    assert (session.tokens(), session.info().cached_tokens) == (TOKENS[:100], 0)
    assert "computed again" in session.notices[-1]
    assert np.array_equal(session.logits(TOKENS[:99]), c.Session(model, **options).logits(TOKENS[:99]))


def test_another_instruction_set_goes_on_with_the_same_bits(library, folder, tmp_path):
    path = saved(c.Model(library, folder, isa="portable"), tmp_path / "state", kv="hif4")
    model = c.Model(library, folder)
    assert np.array_equal(restored(model, path, kv="hif4").logits(TOKENS), c.Session(model, kv="hif4").logits(TOKENS))


def test_another_model_is_refused_by_name(library, folder, tmp_path):
    path = saved(c.Model(library, folder), tmp_path / "state")
    other = c.Model(library, tiny_models.write_folder(tmp_path / "other", CASES["qwen2"]))
    with pytest.raises(c.Refused, match=r"another model \(llama of 2 layers.*this one \(qwen2"):
        restored(other, path)


def test_the_file_is_as_specified(library, folder, tmp_path):
    data = saved(c.Model(library, folder), tmp_path / "state").read_bytes()
    magic, version, model, _, described, count, cached = HEADER.unpack_from(data)
    norm = tiny_models.weights(CASES["llama"])["model.norm.weight"].astype("<f4").tobytes()
    assert model == xxhash.xxh3_64_intdigest(struct.pack("<3Q", 272, 2, len(norm)) + norm)
    assert (magic, version, count, cached) == (b"LBSTATE\n", 1, 100, 100)
    assert list(struct.unpack_from("<100i", data, HEADER.size + described)) == TOKENS[:100]
    assert data == sealed(data[:-8])
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_damage_is_refused_and_leaves_the_session_alone(library, folder, tmp_path):
    model = c.Model(library, folder)
    data = saved(model, tmp_path / "state").read_bytes()
    tokens_at = HEADER.size + HEADER.unpack_from(data)[4]

    def with_number(offset, value):
        return sealed(data[:offset] + value.to_bytes(8, "little") + data[offset + 8 : -8])

    faults = [
        (b"", "not a conversation"),
        (data[:30], "inside its header"),
        (data[:-1], "checksum"),
        (data[:900] + bytes([data[900] ^ 1]) + data[901:], "checksum"),
        (with_number(8, 2), "version 2"),
        *((with_number(offset, value), "counts") for offset in (32, 40, 48) for value in (2**62, 2**64 - 1)),
        (with_number(48, 3), "not that of 3 tokens"),
        (with_number(tokens_at, 272), "outside the vocabulary"),
        (with_number(tokens_at + 400, 1), "not that of 100 tokens"),
        (sealed(data[:-9]), "not that of 100 tokens"),
    ]
    session = c.Session(model)
    session.logits([1, 2, 3])
    for contents, message in faults:
        (tmp_path / "damaged").write_bytes(contents)
        with pytest.raises(c.Refused, match=message) as refusal:
            session("restore", str(tmp_path / "damaged"))
        assert (refusal.value.status, session.tokens(), session.info().cached_tokens) == (c.BAD_INPUT, [1, 2, 3], 3)
    for verb in "save", "restore":
        with pytest.raises(c.Refused, match="absent"):
            session(verb, str(tmp_path / "absent/state"))


@pytest.mark.parametrize("isa", ["portable", "auto"])
def test_version_1_opens(library, isa):
    model = c.Model(library, DATA / "packed/v1-folder.lowbit", isa=isa)
    session = restored(model, DATA / "state/v1.state", kv="q4_0")
    assert session.tokens() == list(range(40, 80))
    assert np.array_equal(session.logits(range(40, 90)), c.Session(model, kv="q4_0").logits(range(40, 90)))
