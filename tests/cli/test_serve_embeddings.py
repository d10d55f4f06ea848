"""Embeddings and reranking in the server, through the clients of OpenAI and Ollama."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ollama
import pytest
from support import tiny_embedders as embedders
from support.servers import Server
from support.tiny_embedders import QUERY, TEXTS, results

SHORT = TEXTS[:3]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return {name: embedders.write_folder(root / name, name) for name in ("bert", "nomic", "bert-reranker")}


@pytest.fixture(scope="module")
def server(lowbit, folders):
    with Server(lowbit, *folders.values()) as started:
        yield started


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}])
def test_openai_gets_the_bits_of_the_command(lowbit, folders, server, options):
    """Its client asks for base64 by default."""
    response = server.client.embeddings.create(model="bert", input=SHORT, dimensions=32, **options)
    expected = results(lowbit, folders["bert"], "bert", "--dimensions", 32, texts=SHORT)
    np.testing.assert_array_equal(np.float32([item.embedding for item in response.data]), expected)
    assert [item.index for item in response.data] == [0, 1, 2] and response.model == "bert"
    ids = [lowbit.json("tokenize", folders["bert"], "-p", text)["ids"] for text in SHORT]
    assert response.usage.prompt_tokens == sum(map(len, ids))
    assert server.client.embeddings.create(model="bert", input=ids, dimensions=32, **options).data == response.data


def test_clients_side_by_side_get_their_own_vectors(lowbit, folders, server):
    texts = [f"text {number} " * (number % 7 + 1) for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda text: server.client.embeddings.create(model="bert", input=text), texts))
    expected = results(lowbit, folders["bert"], "bert", texts=texts)
    np.testing.assert_array_equal(np.float32([reply.data[0].embedding for reply in replies]), expected)


def test_ollama_truncates_and_normalizes(lowbit, folders, server):
    client = ollama.Client(server.url)
    expected = results(lowbit, folders["nomic"], "nomic")
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(client.embed("nomic", TEXTS).embeddings, expected, atol=1e-6)
    assert client.show("nomic").capabilities == ["embedding"] and client.embed("nomic").embeddings == []
    with pytest.raises(ollama.ResponseError, match=r"'input\[3\]' has"):
        client.embed("nomic", TEXTS, truncate=False)


def test_rerank_answers_as_llama_server_does(lowbit, folders, server):
    scores = results(lowbit, folders["bert-reranker"], "bert-reranker", texts=SHORT)
    order = [int(index) for index in np.argsort(-scores)]
    body = {"model": "bert-reranker", "query": QUERY}
    jina = server.post("/v1/rerank", body | {"documents": [SHORT[0], {"text": SHORT[1]}, SHORT[2]], "top_n": 2})
    assert jina["results"] == [{"index": index, "relevance_score": float(scores[index])} for index in order[:2]]
    assert jina["object"] == "list" and jina["usage"]["total_tokens"] > 0
    tei = server.post("/rerank", body | {"texts": SHORT, "return_text": True})
    assert tei == [{"index": index, "score": float(scores[index]), "text": SHORT[index]} for index in order]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/v1/embeddings", {"input": TEXTS}, "'input[3]' has"),
        ("/v1/embeddings", {"input": []}, "'input' is empty"),
        ("/v1/embeddings", {"input": ["a"] * 2049}, "2048"),
        ("/v1/embeddings", {"input": ["a", None]}, "input[1]"),
        ("/v1/embeddings", {"input": [[]]}, "is empty"),
        ("/v1/embeddings", {"input": [[272]]}, "input[0]"),
        ("/v1/embeddings", {"input": "a", "encoding_format": "hex"}, "encoding_format"),
        ("/v1/embeddings", {"input": "a", "model": "bert-reranker"}, "is a reranker"),
        ("/v1/rerank", {"query": "a", "documents": ["b"]}, "is an embedder"),
        ("/v1/rerank", {"query": "a", "model": "bert-reranker"}, "documents"),
        ("/v1/completions", {"prompt": "a"}, "is an embedder"),
        ("/v1/chat/completions", {"messages": [{"role": "user", "content": "a"}]}, "is an embedder"),
    ],
)
def test_a_bad_request_names_its_cause(server, path, body, words):
    response = server.request("POST", path, {"model": "bert"} | body)
    assert response.status == 400 and words in json.loads(response.data)["error"]["message"]
