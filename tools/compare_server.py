#!/usr/bin/env python3
"""Time `lowbit serve` against llama-server, taking turns on the same file and threads.

    compare_server.py --llama-server DIR/build/bin/llama-server model-q4_0.gguf

Decode is the clients' tokens in all, from the moment that each has had its first to the end of the first to finish.
A second turn repeats a long prompt with more after it, and follows an unrelated request.
"""

import argparse
import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

HOST = "127.0.0.1"
PROMPT_TOKENS = 16


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_ready(port: int) -> bool:
    connection = HTTPConnection(HOST, port)
    try:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


@contextmanager
def serving(command: list[object]) -> Iterator[int]:
    port = free_port()
    words = [str(word) for word in [*command, "--host", HOST, "--port", port]]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_ready(port):
                if process.poll() is not None:
                    sys.exit(f"compare_server.py: {' '.join(words)} failed with status {process.returncode}")
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


def random_prompt(length: int, seed: int) -> list[int]:
    return random.Random(seed).choices(range(300, 3000), k=length)


def token_times(port: int, prompt: list[int], tokens: int) -> list[float]:
    """A server may put two tokens into one chunk, so the chunks' times are spread evenly over the tokens."""
    body = {"prompt": prompt, "max_tokens": tokens, "ignore_eos": True, "stream": True, "seed": 1}
    sampling = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0}
    connection = HTTPConnection(HOST, port)
    connection.request("POST", "/v1/completions", json.dumps(body | sampling), {"Content-Type": "application/json"})
    response = connection.getresponse()
    times = [time.perf_counter() for line in response if line.startswith(b"data: {")]
    connection.close()
    if response.status != 200 or not times:
        sys.exit(f"compare_server.py: a request failed with status {response.status}")
    return [times[token * len(times) // tokens] for token in range(tokens)]


def total_decode(port: int, clients: int, tokens: int) -> float:
    with ThreadPoolExecutor(clients) as pool:
        replies = list(
            pool.map(lambda seed: token_times(port, random_prompt(PROMPT_TOKENS, seed), tokens), range(clients))
        )
    start, end = max(times[0] for times in replies), min(times[-1] for times in replies)
    return sum(start < moment <= end for times in replies for moment in times) / (end - start)


def first_token_seconds(port: int, prompt: list[int]) -> float:
    start = time.perf_counter()
    return token_times(port, prompt, 16)[0] - start


def report_turns(command: list[object], length: int) -> None:
    prompt = random_prompt(length, 100)
    with serving(command) as port:
        first = first_token_seconds(port, prompt)
        first_token_seconds(port, random_prompt(PROMPT_TOKENS, 101))
        second = first_token_seconds(port, prompt + random_prompt(40, 102))
    print(f"\nFirst token after {length} tokens: {first:.2f} s; with 40 more: {second:.3f} s ({second / first:.1%}).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--lowbit", type=Path, default=Path(__file__).parent.parent / "build/lowbit")
    parser.add_argument("--llama-server", type=Path)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("-n", type=int, default=128, help="tokens for each client")
    parser.add_argument("-p", type=int, default=2000, help="tokens of the first turn")
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-r", type=int, default=3, help="rounds")
    args = parser.parse_args()

    shared = ["-m", args.model, "-t", args.t, "-np", args.clients]
    commands: dict[str, list[object]] = {"lowbit": [args.lowbit.absolute(), "serve", *shared]}
    for flash in ("on", "off") if args.llama_server else ():
        context = args.clients * 2 * (PROMPT_TOKENS + args.n)
        commands[f"llama-server -fa {flash}"] = [args.llama_server.absolute(), *shared, "-c", context, "-fa", flash]
    rates: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(args.r):
        for name, command in commands.items():
            with serving(command) as port:
                rates[name].append(total_decode(port, args.clients, args.n))

    print(f"| Server | Decode of {args.clients} clients, tokens/s | lowbit's lead |\n|---|---|---|")
    for name, values in rates.items():
        lead = median(rates["lowbit"]) / median(values)
        print(f"| {name} | {median(values):.1f} ({min(values):.1f} to {max(values):.1f}) | {lead:.2f}x |")
    report_turns(commands["lowbit"], args.p)


if __name__ == "__main__":
    main()
