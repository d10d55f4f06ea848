"""Answers from a folder's .txt and .md files, through a server with an embedder, a reranker and a chat model.

lowbit serve all-minilm ms-marco-minilm smollm2 -a embedder -a reranker -a chat
python ask_folder.py http://127.0.0.1:8080 FOLDER "QUESTION"
"""

import json
import sys
import textwrap
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen


def post(url: str, **body: object) -> Any:
    with urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})) as response:
        return json.load(response)


def embed(server: str, texts: list[str]) -> list[list[float]]:
    vectors = []
    for first in range(0, len(texts), 256):
        reply = post(f"{server}/v1/embeddings", model="embedder", input=texts[first : first + 256], truncate=True)
        vectors += [item["embedding"] for item in reply["data"]]
    return vectors


def main(server: str, folder: str, question: str) -> None:
    server = server.rstrip("/").removesuffix("/v1")
    passages = [
        (file.name, passage)
        for file in sorted(Path(folder).rglob("*"))
        if file.suffix in (".txt", ".md") and file.is_file()
        for paragraph in file.read_text("utf-8-sig").split("\n\n")
        for passage in textwrap.wrap(paragraph, 600)
    ]
    if not passages:
        sys.exit(f"{folder} has no .txt or .md files with text")

    # The vectors have a length of 1, so their dot product is the cosine.
    asked, *vectors = embed(server, [question] + [text for _, text in passages])
    cosines = [sum(a * b for a, b in zip(asked, vector, strict=True)) for vector in vectors]
    near = [passage for _, passage in sorted(zip(cosines, passages, strict=True), reverse=True)[:20]]

    documents = [text for _, text in near]
    ranked = post(f"{server}/v1/rerank", model="reranker", query=question, documents=documents, top_n=2, truncate=True)
    best = [near[result["index"]] for result in ranked["results"]]

    notes = "\n\n".join(text for _, text in best)
    messages = [{"role": "user", "content": f"{notes}\n\nAnswer from the text above: {question}"}]
    reply = post(f"{server}/v1/chat/completions", model="chat", messages=messages, temperature=0, max_tokens=100)
    print(reply["choices"][0]["message"]["content"])
    print("Sources:", ", ".join(dict.fromkeys(name for name, _ in best)))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(f"usage: {sys.argv[0]} SERVER FOLDER QUESTION")
    main(*sys.argv[1:])
