#!/usr/bin/env python3
"""Time the first token after a picture in `lowbit serve` and llama-server, taking turns on the same files and threads.

    compare_pictures.py --llama-server DIR/build/bin/llama-server model-q8_0.gguf mmproj-q8_0.gguf

Each round has a new picture, so that neither server finds it in a cache. Both must count the same prompt tokens, give
or take a few for their templates.
"""

import argparse
import base64
import json
import random
import struct
import sys
import time
import zlib
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from compare_server import HOST, serving

MOST_TOKENS_APART = 4


def noise_png(width: int, height: int, seed: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    noise = random.Random(seed)
    lines = b"".join(b"\0" + noise.randbytes(3 * width) for _ in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(lines, 1)) + chunk(b"IEND", b"")


def first_token(port: int, picture: bytes) -> tuple[float, int]:
    """The seconds until a reply of one token has come, and the tokens of its prompt."""
    url = "data:image/png;base64," + base64.b64encode(picture).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "Describe this picture."}]
    body = json.dumps({"messages": [{"role": "user", "content": content}], "max_tokens": 1, "temperature": 0})
    connection = HTTPConnection(HOST, port)
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    reply = response.read()
    seconds = time.perf_counter() - start
    connection.close()
    if response.status != 200:
        sys.exit(f"compare_pictures.py: a request failed with status {response.status}: {reply.decode()}")
    return seconds, json.loads(reply)["usage"]["prompt_tokens"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("mmproj", type=Path)
    parser.add_argument("--lowbit", type=Path, default=Path(__file__).parent.parent / "build/lowbit")
    parser.add_argument("--llama-server", type=Path, required=True)
    parser.add_argument("--size", type=int, nargs=2, default=[640, 480], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-r", type=int, default=3, help="rounds")
    args = parser.parse_args()

    common = ["-m", args.model, "--mmproj", args.mmproj, "-t", args.t, "-c", 8192, "-np", 1]
    commands = {"lowbit": [args.lowbit, "serve", *common], "llama.cpp": [args.llama_server, *common]}
    times: dict[str, list[float]] = {name: [] for name in commands}
    tokens = {}
    with ExitStack() as servers:
        ports = {name: servers.enter_context(serving(command)) for name, command in commands.items()}
        for seed in range(args.r):
            picture = noise_png(args.size[0], args.size[1], seed)
            for name in sorted(ports, reverse=seed % 2 == 1):
                seconds, tokens[name] = first_token(ports[name], picture)
                times[name].append(seconds)
    for name, rounds in times.items():
        each = " ".join(f"{seconds:.2f}" for seconds in rounds)
        print(f"{name:10} {tokens[name]} prompt tokens, median {median(rounds):.2f} s of {each}")
    if max(tokens.values()) - min(tokens.values()) > MOST_TOKENS_APART:
        sys.exit("compare_pictures.py: the servers give the picture different numbers of tokens; try another --size")
    print(f"lowbit takes {median(times['lowbit']) / median(times['llama.cpp']):.0%} of llama.cpp's time.")


if __name__ == "__main__":
    main()
