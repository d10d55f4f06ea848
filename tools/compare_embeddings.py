"""Texts per second of an embedder in lowbit, llama.cpp and ONNX Runtime, in alternating rounds.

Both servers read the same GGUF file, and get the texts in requests of 64. ONNX Runtime gets them sorted by length, so
that it pads little, in the batch size at which it is fastest. Every time includes tokenizing, and none loading.
"""

import argparse
import json
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from tokenizers import Tokenizer

MOST_TOKENS = 256
REQUEST_TEXTS = 64
Embed = Callable[[list[str]], np.ndarray]


def read_passages(path: Path, tokenizer: Tokenizer, count: int) -> list[str]:
    """The paragraphs of a WikiText file that fit the model, without the headings."""
    lines = [line.strip() for line in path.read_text().splitlines()]
    paragraphs = [line for line in lines if line and not line.startswith("=")]
    return [text for text in paragraphs if len(tokenizer.encode(text)) <= MOST_TOKENS][:count]


def embed_by_server(port: int, texts: list[str]) -> np.ndarray:
    vectors = []
    for first in range(0, len(texts), REQUEST_TEXTS):
        body = json.dumps({"input": texts[first : first + REQUEST_TEXTS]}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/v1/embeddings", body, {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            vectors += [item["embedding"] for item in json.load(response)["data"]]
    return np.array(vectors)


@contextmanager
def serving(*command: object) -> Iterator[Embed]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*map(str, command), "--port", str(port)], stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                try:
                    embed_by_server(port, ["ready"])
                    break
                except urllib.error.URLError:
                    time.sleep(0.1)
            yield partial(embed_by_server, port)
        finally:
            process.terminate()


def onnx_embedder(model: Path, tokenizer: Tokenizer, threads: int, batch: int) -> Embed:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)

    def embed(texts: list[str]) -> np.ndarray:
        rows = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        order = np.argsort([len(row) for row in rows])
        vectors = []
        for first in range(0, len(rows), batch):
            some = [rows[index] for index in order[first : first + batch]]
            ids = np.array([row + [0] * (len(some[-1]) - len(row)) for row in some])
            mask = np.int64(np.arange(ids.shape[1]) < np.array([len(row) for row in some])[:, None])
            hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            vectors.append(np.einsum("btw,bt->bw", hidden, np.float32(mask)))
        summed = np.concatenate(vectors)[np.argsort(order)]
        return np.asarray(summed / np.linalg.norm(summed, axis=1, keepdims=True))

    return embed


def rate(embed: Embed, texts: list[str]) -> float:
    start = time.perf_counter()
    embed(texts)
    return len(texts) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--text", type=Path, required=True, help="a WikiText file")
    parser.add_argument("--tokenizer", type=Path, required=True, help="the model's tokenizer.json")
    parser.add_argument("--lowbit", type=Path, default=Path(__file__).parent.parent / "build/lowbit")
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--onnx", type=Path, help="the same model as an .onnx file, with mean pooling")
    parser.add_argument("-n", type=int, default=2000, help="passages")
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-r", type=int, default=5, help="rounds, among which the passages are shared")
    args = parser.parse_args()
    tokenizer = Tokenizer.from_file(str(args.tokenizer))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    texts = read_passages(args.text, tokenizer, args.n)
    sample = texts[:: max(len(texts) // REQUEST_TEXTS, 1)]

    with ExitStack() as servers:
        start = servers.enter_context
        engines = {"lowbit": start(serving(args.lowbit, "serve", args.model, "-t", args.t))}
        settings: dict[str, dict[str, Embed]] = {}
        if args.llama_server:
            command = (args.llama_server, "-m", args.model, "--embeddings", "-t", args.t, "--cache-ram", 0)
            settings["llama.cpp"] = {
                f"-fa {flash} -ub {rows}": start(serving(*command, "-fa", flash, "-ub", rows, "-b", rows))
                for flash in ("on", "off")
                for rows in (MOST_TOKENS, 2 * MOST_TOKENS)
            }
        if args.onnx:
            settings["ONNX Runtime"] = {
                f"batch {size}": onnx_embedder(args.onnx, tokenizer, args.t, size) for size in (1, 4, 16)
            }
        for peer, ways in settings.items():
            best = max(ways, key=lambda way: rate(ways[way], sample))
            engines[f"{peer}, {best}"] = ways[best]

        exact = start(serving(args.lowbit, "serve", args.model, "--activations", "f32", "--kv", "f32"))(sample)
        cosines = {name: (embed(sample) * exact).sum(axis=1).min() for name, embed in engines.items()}
        rounds = [
            {name: rate(embed, texts[first :: args.r]) for name, embed in engines.items()} for first in range(args.r)
        ]

    print("| Engine | Texts/s | lowbit's lead | Least cosine with the file in f32 |\n|---|---|---|---|")
    for name in engines:
        leads = [rates["lowbit"] / rates[name] for rates in rounds]
        lead = f"{median(leads):.2f} ({min(leads):.2f} to {max(leads):.2f})"
        print(f"| {name} | {median(rates[name] for rates in rounds):.0f} | {lead} | {cosines[name]:.4f} |")
    print(
        f"\n{len(texts)} passages of {np.mean([len(tokenizer.encode(text)) for text in texts]):.0f} tokens on average."
    )


if __name__ == "__main__":
    main()
