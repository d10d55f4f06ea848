"""The official client against a real model."""

import json
import math
from contextlib import ExitStack
from typing import Annotated, Literal

import jsonschema
import openai
import pydantic
import pytest
from support import tiny_models as tiny
from support.servers import Server, user, wait_until
from support.tiny_cases import CASES

QUESTION = "Name three colours."
GREEDY = {"temperature": 0, "max_tokens": 12}
COUNTING = "one, two, three, four,"


@pytest.fixture(scope="module")
def server(lowbit, smol):
    with Server(lowbit, smol, "-t", 1, "-c", 1024) as running:
        yield running


def content(response):
    return response.choices[0].message.content


def test_chat_is_what_run_gives(server, lowbit, smol):
    expected = lowbit.json("run", smol, "-p", QUESTION, "-n", 12, "--temp", 1.1, "--seed", 5, "-t", 1)
    response = server.chat(QUESTION, max_completion_tokens=12, temperature=1.1, seed=5)
    assert content(response) == expected["text"]
    assert (response.object, response.model, response.choices[0].message.role) == ("chat.completion", smol, "assistant")
    usage = response.usage
    assert (usage.prompt_tokens, usage.completion_tokens) == (len(expected["prompt_ids"]), len(expected["ids"]))
    assert usage.total_tokens == usage.prompt_tokens + usage.completion_tokens


def test_models(server, smol):
    assert [model.id for model in server.client.models.list()] == [smol]
    assert server.client.models.retrieve(smol).id == smol
    with pytest.raises(openai.NotFoundError):
        server.client.models.retrieve("another")


def test_a_stream_adds_up_to_the_whole(server):
    options = {"max_tokens": 10, "n": 2, "seed": 3, "temperature": 1, "logprobs": True, "top_logprobs": 2}
    whole = server.chat(QUESTION, **options)
    with server.client.chat.completions.stream(
        model="any", messages=user(QUESTION), stream_options={"include_usage": True}, **options
    ) as stream:
        assert sum(event.type == "content.delta" for event in stream) > 10
        streamed = stream.current_completion_snapshot
    for ours, theirs in zip(streamed.choices, whole.choices, strict=True):
        assert (ours.message.content, ours.finish_reason) == (theirs.message.content, theirs.finish_reason)
        assert ours.logprobs.content == theirs.logprobs.content
    assert streamed.usage.total_tokens == whole.usage.total_tokens


def test_choices_take_consecutive_seeds(server):
    options = {"max_tokens": 8, "temperature": 1.5}
    texts = [choice.text for choice in server.complete("Once", n=3, seed=8, **options).choices]
    assert len(set(texts)) == 3
    assert server.complete("Once", seed=10, **options).choices[0].text == texts[2]


def test_finish_reasons(server):
    assert server.chat("Say yes, and nothing else.", temperature=0, max_tokens=99).choices[0].finish_reason == "stop"
    cut = server.complete(COUNTING, temperature=0)
    assert (cut.choices[0].finish_reason, cut.usage.completion_tokens) == ("length", 16)


def test_stop_strings_leak_neither_as_text_nor_as_logprobs(server):
    plain = server.complete(COUNTING, **GREEDY).choices[0].text
    assert plain.startswith(" five, six, seven")
    chunks = list(server.complete(COUNTING, stop=["ix, sev", "never"], logprobs=0, stream=True, **GREEDY))
    choices = [chunk.choices[0] for chunk in chunks]
    assert "".join(choice.text for choice in choices) == " five, s"
    assert [token for choice in choices for token in choice.logprobs.tokens] == [" five", ","]
    assert choices[-1].finish_reason == "stop"
    # What was held back for a stop string that never came is not lost.
    assert server.complete(COUNTING, stop=plain[-4:] + "!", **GREEDY).choices[0].text == plain


def test_what_real_clients_send(server):
    expected = content(server.chat([{"role": "system", "content": "Be brief."}, *user("Name\na colour.")], **GREEDY))
    parts = [{"type": "text", "text": "Name"}, {"type": "text", "text": "a colour."}]
    messages = [{"role": "developer", "content": [{"type": "text", "text": "Be brief."}]}, *user(parts)]
    harmless = {"user": "u", "store": False, "metadata": {"a": "b"}, "modalities": ["text"], "stop": None, "tools": []}
    unknown = {"keep_alive": "5m", "typical_p": 1.0, "grammar": "", "chat_template_kwargs": {"enable_thinking": False}}
    assert content(server.chat(messages, **GREEDY, **harmless, extra_body=unknown)) == expected


def test_echoed_logprobs_are_those_of_eval(server, lowbit, smol):
    text = "The quick brown fox — 狐 — jumps over the lazy dog. " * 5
    choice = server.complete(text, echo=True, logprobs=3, max_tokens=0).choices[0]
    scores = choice.logprobs
    assert choice.text == text and scores.token_logprobs[0] is None and scores.top_logprobs[0] is None
    for token, offset in zip(scores.tokens, scores.text_offset, strict=True):
        assert token.startswith("bytes:") or text.startswith(token, offset)
    for token, score, top in list(zip(scores.tokens, scores.token_logprobs, scores.top_logprobs, strict=True))[1:]:
        assert top[token] == score and len(top) in (3, 4) and sum(map(math.exp, top.values())) <= 1
    evaluated = lowbit.json("eval", smol, "--text", "-", "-c", len(scores.tokens), "-t", 1, input=text)
    losses = scores.token_logprobs[1:]
    assert math.exp(-sum(losses) / len(losses)) == pytest.approx(evaluated["perplexity"], rel=1e-6)


def test_generated_logprobs_equal_echoed_ones(server):
    generated = server.complete(COUNTING, logprobs=1, **GREEDY).choices[0]
    ids = server.post("/tokenize", {"prompt": COUNTING + generated.text})["tokens"]
    both = server.complete([ids, ids[:3]], echo=True, logprobs=1, max_tokens=1, temperature=0).choices
    assert both[0].logprobs.token_logprobs[-13:-1] == generated.logprobs.token_logprobs
    assert (both[1].index, len(both[1].logprobs.tokens)) == (1, 4)


def test_an_echo_ends_with_the_stop_token(server):
    end = server.post("/tokenize", {"content": "<|im_end|>"})["tokens"][0]
    choice = server.complete("Hello", echo=True, logprobs=1, max_tokens=1, logit_bias={end: 100}).choices[0]
    assert (choice.text, choice.logprobs.tokens) == ("Hello", ["Hello", "<|im_end|>"])


def test_biases_and_penalties(server):
    five = server.post("/tokenize", {"content": " five"})["tokens"][0]
    assert "five" not in server.complete(COUNTING, logit_bias={five: -100}, **GREEDY).choices[0].text
    plain, penalized = (
        server.complete(COUNTING, frequency_penalty=penalty, temperature=0, max_tokens=24).choices[0].text
        for penalty in (0, 2)
    )
    # The prompt's own commas do not count.
    assert penalized.startswith(" five,") and penalized.count(",") < plain.count(",")


def test_tokenize_and_detokenize(server, lowbit, smol):
    text = "Grüße 👋<|im_end|>"
    ids = server.post("/tokenize", {"content": text})["tokens"]
    assert ids == lowbit.json("tokenize", smol, "-p", text)["ids"]
    assert server.post("/detokenize", {"tokens": ids})["content"] == text
    # In a message, a special token is only text.
    templated = server.post("/tokenize", {"messages": user(text)})["tokens"]
    assert templated.count(ids[-1]) == server.post("/tokenize", {"messages": user("Hi")})["tokens"].count(ids[-1])


class Pet(pydantic.BaseModel):
    name: Annotated[str, pydantic.Field(max_length=12)]
    kind: Literal["cat", "dog"]
    age: Annotated[int, pydantic.Field(ge=1, le=20)]
    toys: Annotated[list[Literal["ball", "rope"]], pydantic.Field(max_length=2)] | None


def test_a_pydantic_model_is_enforced(server):
    response = server.client.chat.completions.parse(
        model="any", messages=user("Write a poem."), response_format=Pet, n=3, temperature=1.5, seed=1
    )
    assert all(isinstance(choice.message.parsed, Pet) for choice in response.choices)


def test_a_json_object(server):
    response = server.chat(
        'Repeat this: {"a": 1}', response_format={"type": "json_object"}, temperature=0, max_tokens=80
    )
    assert isinstance(json.loads(content(response)), dict)


def test_a_keyword_that_cannot_be_enforced(server):
    known = {"type": "array", "items": {"type": "boolean"}, "maxItems": 2}
    wanted = {"name": "flags", "schema": known | {"uniqueItems": True}}
    response = server.chat("Hi", response_format={"type": "json_schema", "json_schema": wanted}, seed=1)
    jsonschema.validate(json.loads(content(response)), known)
    assert "uniqueItems" in response.warnings[0]
    with pytest.raises(openai.BadRequestError, match="uniqueItems"):
        server.chat(
            "Hi", response_format={"type": "json_schema", "json_schema": wanted | {"strict": True}}, stream=True
        )


def test_a_seed_gives_the_same_bytes_alone_in_a_crowd_and_from_a_warm_prefix(server, lowbit, smol):
    story = "A lighthouse keeper counts the ships that pass, and writes each in a book. " * 5

    def seeded(server):
        response = server.chat(story, seed=42, temperature=1, max_tokens=12, logprobs=True, top_logprobs=2)
        return response.choices[0].model_dump_json(), response.usage.prompt_tokens_details.cached_tokens

    alone, cached = seeded(server)
    assert cached < 40
    with Server(lowbit, smol, "-t", 2, "--grace", 0) as busy, ExitStack() as others:
        for number in range(15):
            others.enter_context(
                busy.begin("/v1/completions", {"prompt": "Go " * number + "!", "max_tokens": 4000, "ignore_eos": True})
            )
        wait_until(lambda: busy.metric("running_choices") == 15)
        crowded, cached = seeded(busy)
        assert cached < 40 and busy.metric("running_choices") == 15
    warm, cached = seeded(server)
    assert cached > 90
    assert alone == crowded == warm


@pytest.mark.parametrize(
    "options, param",
    [
        ({"temperature": 3}, "temperature"),
        ({"max_tokens": -5}, "max_tokens"),
        ({"n": "two"}, "n"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"logit_bias": {"99999999": 1}}, "logit_bias"),
        ({"modalities": ["audio"]}, "modalities"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "xml"}}, "response_format.type"),
        ({"extra_body": {"mirostat": 2}}, "mirostat"),
        ({"extra_body": {"best_of": 2}}, "best_of"),
        (
            {"messages": user([{"type": "image_url", "image_url": {"url": "data:,"}}])},
            "messages[0].content[0].image_url.url",
        ),
        ({"messages": [{"role": "wizard", "content": "Hi"}]}, "messages[0].role"),
        ({"messages": []}, "messages"),
        ({"messages": user("word " * 2000)}, "messages"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_event(server, options, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        server.chat(**{"messages": "Hi"} | options, stream=True)
    assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")


@pytest.mark.parametrize("prompt, options", [("def f(", {"suffix": "):"}), ("", {}), ([10**6], {}), ([["a"]], {})])
def test_completions_that_are_refused(server, prompt, options):
    with pytest.raises(openai.BadRequestError):
        server.complete(prompt, **options)


def test_a_prefix_that_has_left_gemmas_window_is_reused_whole(lowbit, tmp_path):
    model = tiny.write_folder(tmp_path, CASES["gemma3"].changed(max_position_embeddings=2048))
    shared, first, second = (
        tiny.seeded_bytes(seed, size).tolist() for seed, size in (("a", 1000), ("b", 700), ("c", 9))
    )
    with Server(lowbit, model, "-t", 1, "--ignore-eos") as server:
        server.complete(shared + first, max_tokens=100)
        options = {"max_tokens": 20, "temperature": 0, "logprobs": 1}
        warm = server.complete(shared + second, **options)
        cold = server.complete(shared + second, **options, extra_body={"cache_prompt": False})
    assert [reply.usage.prompt_tokens_details.cached_tokens for reply in (warm, cold)] == [1000, 0]
    assert warm.choices == cold.choices
