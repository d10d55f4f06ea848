"""Thousands of mixed requests, good and bad, from several clients at once."""

import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import anthropic
import jsonschema
import ollama
from support.scripted_model import CITY, TOOLS
from support.servers import Server, user, wait_until

CHAT = "/v1/chat/completions"
WORDS = "the a ship harbour light keeper counts night storm book writes sea 😀 naïve".split()
REQUESTS = 2000
# Of growth, from the end of the first quarter. A leak of one page of the KV cache in a hundred requests is more.
FLAT_MEGABYTES = 20


def words(rng, most=12):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))


def chat(server, rng):
    assert server.chat(words(rng), max_tokens=3, n=rng.choice([1, 1, 2])).choices


def streamed(server, rng):
    assert list(server.complete(words(rng), max_tokens=4, stream=True, stop=" the"))[-1].choices[0].finish_reason


def scored(server, rng):
    assert server.complete(words(rng), max_tokens=1, echo=True, logprobs=5).choices[0].logprobs.tokens


def constrained(server, rng):
    schema = {"enum": [rng.randrange(100) for _ in range(3)]}
    wanted = {"type": "json_schema", "json_schema": {"name": "number", "schema": schema}}
    jsonschema.validate(json.loads(server.chat(words(rng), response_format=wanted).choices[0].message.content), schema)


def hangs_up(server, rng):
    body = {"messages": user(words(rng, 40)), "ignore_eos": True, "stream": rng.random() < 0.7}
    with server.begin(CHAT, body) as connection:
        for _ in range(rng.randrange(3) * body["stream"]):
            connection.recv(4096)


def stops_sending(server, rng):
    with socket.create_connection(server.address) as connection:
        connection.sendall(f"POST {CHAT} HTTP/1.1\r\nContent-Length: 9999\r\n\r\n{{".encode()[: rng.randrange(1, 70)])


def malformed(server, rng):
    whole = json.dumps({"messages": user(words(rng))}).encode()
    body = rng.choice([whole[: rng.randrange(len(whole))], rng.randbytes(300), b"[" * 5000])
    assert server.request("POST", CHAT, body).status == 400


def mistyped(server, rng):
    field = rng.choice("messages stop n seed tools tool_choice response_format logit_bias stream_options think".split())
    value = rng.choice([-7, 1e30, "x", True, [[]], [{}], {"type": {}}, {"type": "function"}, [None]])
    assert server.request("POST", CHAT, {"messages": user("Hi"), "max_tokens": 1, field: value}).status in (200, 400)


KINDS = [chat, streamed, scored, constrained, hangs_up, stops_sending, malformed, mistyped]


def test_memory_stays_flat_and_the_server_up(lowbit, smol):
    with Server(lowbit, smol) as server, ThreadPoolExecutor(8) as clients:
        expected = server.chat("Hi", seed=1, max_tokens=8).choices
        sizes = []
        for first in range(0, REQUESTS, REQUESTS // 4):
            numbers = range(first, first + REQUESTS // 4)
            list(clients.map(lambda number: KINDS[number % len(KINDS)](server, random.Random(number)), numbers))
            wait_until(lambda: server.metric("running_choices") + server.metric("waiting_choices") == 0)
            sizes.append(server.resident_megabytes())
        print("resident MB after each quarter:", sizes)
        assert sizes[-1] - sizes[0] < FLAT_MEGABYTES
        assert server.metric("disconnects_total") > REQUESTS / len(KINDS) / 2
        assert server.chat("Hi", seed=1, max_tokens=8).choices == expected


def ask_in_some_protocol(server, clients, model, rng):
    """Returns the name of the model that answered."""
    messages, kind = user(words(rng)), rng.randrange(6)
    if kind == 0:
        return server.client.chat.completions.create(model=model, messages=messages, max_tokens=3).model
    if kind == 1:
        return list(server.client.completions.create(model=model, prompt=words(rng), max_tokens=3, stream=True))[
            -1
        ].model
    if kind == 2:
        return server.client.responses.create(model=model, input=words(rng), max_output_tokens=3).model
    if kind == 3:
        return clients["anthropic"].messages.create(model=model, messages=messages, max_tokens=3).model
    if kind == 4:
        return clients["ollama"].chat(model, messages, format=CITY, options={"num_predict": 3}).model
    options = {"tools": TOOLS, "tool_choice": "required", "max_tokens": 3}
    return server.client.chat.completions.create(model=model, messages=messages, **options).model


def test_two_models_share_memory_that_fits_one(lowbit, smol, tmp_path):
    names = ["q8_0.lowbit", "q6_k.lowbit"]
    for name in names:
        lowbit("pack", smol, "--weights", name.split(".")[0], "-o", tmp_path / name)
    paths = [tmp_path / name for name in names]
    assert max(path.stat().st_size for path in paths) < 260e6 < sum(path.stat().st_size for path in paths)
    with Server(lowbit, *paths, env={"LOWBIT_MEMORY_MB": "260"}) as server, ThreadPoolExecutor(16) as pool:
        clients = {"anthropic": anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0)}
        clients["ollama"] = ollama.Client(server.url)

        def ask(number):
            rng = random.Random(number)
            model = rng.choice(names)
            assert ask_in_some_protocol(server, clients, model, rng) == model
            assert len(clients["ollama"].ps().models) <= 1

        sizes = []
        for first in range(0, REQUESTS, REQUESTS // 4):
            list(pool.map(ask, range(first, first + REQUESTS // 4)))
            # Each size is taken with the same model freshly loaded.
            for name in names:
                clients["ollama"].generate(name)
            sizes.append(server.resident_megabytes())
        print("resident MB after each quarter:", sizes)
        assert sizes[-1] - sizes[0] < FLAT_MEGABYTES
