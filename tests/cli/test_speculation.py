"""Speculation in every front end. How much is guessed follows the clock, so only the first guesses are certain."""

import json

import pytest
from support import python_package, tiny_models
from support.servers import Server
from support.tiny_cases import CASES

PLAIN = ("--speculation", "none")
SENTENCE = "The gutters on the north side are rusted through and must be replaced before the winter."
QUOTE = f"{SENTENCE} {SENTENCE} The gutters"
SAMPLED = (
    "--raw",
    "-p",
    "abcabc",
    "-n",
    200,
    "--temp",
    1,
    "--seed",
    3,
    "--repeat-penalty",
    1.2,
    "--ignore-eos",
    "-t",
    1,
)


@pytest.fixture
def tiny(tmp_path):
    def write(name, **changes):
        return tiny_models.write_folder(tmp_path / f"{name}-{len(changes)}", CASES[name].changed(**changes))

    return write


def test_quoting_is_guessed_by_default_and_unchanged(lowbit, smol):
    quote = ("run", smol, "--raw", "-p", QUOTE, "-n", 14, "--temp", 0)
    plain, guessed = lowbit.json(*quote, *PLAIN), lowbit.json(*quote)
    assert guessed["ids"] == plain["ids"] and "rusted through and must be replaced" in plain["text"]
    assert 0 < guessed["accepted"] <= guessed["drafted"] and plain["drafted"] == 0
    assert "draft tokens accepted]" in lowbit(*quote).stderr
    assert lowbit.json(*quote, "--draft-max", 0)["drafted"] == 0


@pytest.mark.parametrize(("rows", "draft_rows"), [(272, 272), (400, 260), (260, 400)])
def test_a_draft_with_any_padding_leaves_a_sampled_reply_unchanged(lowbit, tiny, rows, draft_rows):
    model, draft = tiny("mistral-window", vocab_size=rows), tiny("qwen2-window", vocab_size=draft_rows)
    plain = lowbit.json("run", model, *SAMPLED, *PLAIN)
    assert max(plain["ids"]) >= draft_rows or rows <= draft_rows
    for kind in ("auto", "draft-simple"):
        guessed = lowbit.json("run", model, *SAMPLED, "-md", draft, "--spec-type", kind)
        assert guessed["ids"] == plain["ids"] and guessed["drafted"] > 0


def test_a_chat_that_overflows_is_unchanged(lowbit, tiny):
    model = tiny("llama")
    chat = ("chat", model, "-c", 150, "-n", 40, "--temp", 0, "--ignore-eos", "-t", 1)
    plain = lowbit(*chat, *PLAIN, input="one\ntwo\nthree\nfour\n")
    guessed = lowbit(*chat, "--draft-model", model, input="one\ntwo\nthree\nfour\n")
    assert guessed.stdout == plain.stdout and "dropped the oldest" in guessed.stderr
    assert "draft tokens accepted" in guessed.stderr and "draft" not in plain.stderr


def test_the_server_speculates_by_default_and_with_a_draft_model(lowbit, smol):
    replies = []
    for options in (PLAIN, (), ("--speculation", "draft", "-md", smol)):
        with Server(lowbit, smol, *options) as server:
            replies.append(server.complete(QUOTE, max_tokens=14, temperature=0, logprobs=2).choices[0])
            server.wait_for_metrics(generated=14)
            drafted, accepted = (server.metric(f"{kind}draft_tokens_total") for kind in ("", "accepted_"))
        assert drafted == 0 if options == PLAIN else 0 < accepted <= drafted
    assert replies[0] == replies[1] == replies[2]


def test_the_library_speculates_by_default_and_with_a_draft_model(smol):
    lb = python_package.load()
    with lb.Model(smol, speculation="none") as model:
        with lb.Model(smol) as draft:
            drafting = model.session(speculation="draft", draft_model=draft, draft_max=3)
        sessions = (model, model.session(), drafting)
        plain, *others = (session.generate(QUOTE, max_tokens=14, temperature=0).result() for session in sessions)
        assert plain.drafted_tokens == 0
        for reply in others:
            assert reply.tokens == plain.tokens and 0 < reply.accepted_tokens <= reply.drafted_tokens
        with pytest.raises(lb.Error, match="needs a draft_model"):
            model.session(speculation="draft")


def test_a_draft_with_another_vocabulary_is_refused(lowbit, tiny):
    draft = tiny("qwen3")
    tokenizer = json.loads((draft / "tokenizer.json").read_text())
    ids = tokenizer["model"]["vocab"]
    ids["a"], ids["b"] = ids["b"], ids["a"]
    (draft / "tokenizer.json").write_text(json.dumps(tokenizer))
    error = lowbit.fails("run", tiny("llama"), "-p", "Hi", "-md", draft)
    assert f"the draft model {draft} has another vocabulary, from token {ids['b']} on" in error


@pytest.mark.parametrize(
    "options", [("--speculation", "eagle"), ("--speculation", "draft"), (*PLAIN, "-md", "other"), ("-md", "")]
)
def test_flags_that_make_no_sense_are_bad_usage(lowbit, options):
    done = lowbit.run("run", "model", "-p", "Hi", *options)
    assert done.returncode == 2 and ("--speculation" in done.stderr or "--draft-model" in done.stderr)
