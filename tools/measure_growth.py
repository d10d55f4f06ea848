#!/usr/bin/env python3
"""Show how CPU time and peak memory grow when an input becomes ten times as long.

    measure_growth.py MODEL [--tokenizer MODEL] [--only WORD]

MODEL should be tiny, so that its arithmetic hides nothing, and needs a chat template. The cases that only tokenize
take --tokenizer, which can be a real model. Time should grow tenfold at most, except where a sequence itself grows:
attention is quadratic. Needs GNU time, since a child of Python starts with Python's peak.
"""

import argparse
import json
import random
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORDS = ("the", "a", "river", "of", "stone", "carried", "seven", "lanterns,", "past", "our", "1912", "village.\n")
RUN = "run MODEL -t 1 -c 65536 --temp 0 --ignore-eos"


def prose(size: int) -> str:
    return " ".join(random.Random(size).choices(WORDS, k=size // 3))[:size]


def turns(count: int) -> str:
    return json.dumps([{"role": ("user", "assistant")[turn % 2], "content": prose(60)} for turn in range(count + 1)])


def items(count: int) -> str:
    rows = ({"context": f"{item} {prose(60)}", "choices": ["yes", "no"], "label": item % 2} for item in range(count))
    return "".join(json.dumps(row) + "\n" for row in rows)


def repeated(unit: str) -> Callable[[int], str]:
    return lambda count: f"a{unit * count}b"


@dataclass(frozen=True)
class Case:
    """In `command`, FILE stands for a file of the input, TEXT for the input itself, and SIZE for its size."""

    name: str
    command: str
    make_input: Callable[[int], str]
    size: int


CASES = (
    Case("tokenize, prose", "tokenize TOKENIZER -f FILE", prose, 200_000),
    Case("tokenize, one word", "tokenize TOKENIZER -f FILE", repeated("th"), 100_000),
    Case("tokenize, spaces", "tokenize TOKENIZER -f FILE", repeated(" "), 200_000),
    Case("tokenize, line ends", "tokenize TOKENIZER -f FILE", repeated(" \n"), 100_000),
    Case("tokenize, digits", "tokenize TOKENIZER -f FILE", repeated("7"), 200_000),
    Case("tokenize, combining marks", "tokenize TOKENIZER -f FILE", repeated("\u0301\u0323"), 5_000),
    Case("tokenize, turns", "tokenize TOKENIZER --messages FILE", turns, 500),
    Case("run, prompt", f"{RUN} -n 1 -f FILE", prose, 1_000),
    Case("run, reply", f"{RUN} -p a -n SIZE", prose, 500),
    Case("run, stop string", f"{RUN} -p a -n 500 --stop TEXT", repeated("a"), 10_000),
    Case("eval, text", "eval MODEL -t 1 --text FILE", prose, 10_000),
    Case("eval, task", "eval MODEL -t 1 --task FILE", items, 200),
    Case(
        "quantize, calibration",
        "quantize MODEL -t 1 --weights q4_0 --method gptq -o OUTPUT --calibration FILE --calibration-tokens SIZE",
        prose,
        4_000,
    ),
    Case("compare, text", "compare MODEL -t 1 --weights q4_0 --chunks -1 --text FILE", prose, 3_000),
)


def measure(case: Case, size: int, options: argparse.Namespace) -> tuple[float, float]:
    """CPU seconds and peak MB."""
    with tempfile.TemporaryDirectory() as scratch:
        text, file, usage = case.make_input(size), Path(scratch, "input"), Path(scratch, "usage")
        file.write_text(text, encoding="utf-8")
        values = {"MODEL": options.model, "TOKENIZER": options.tokenizer or options.model, "FILE": file}
        values |= {"TEXT": text, "SIZE": size, "OUTPUT": Path(scratch, "output.lowbit")}
        arguments = [str(values.get(word, word)) for word in case.command.split()]
        command = ["time", "-o", str(usage), "-f", "%U %S %M", options.program, *arguments]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{case.name}: {done.stderr.decode()}")
        user, system, kilobytes = map(float, usage.read_text().split())
    return user + system, kilobytes * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--tokenizer")
    parser.add_argument("--only", default="", help="run the cases with this in their name")
    parser.add_argument("--program", default=str(ROOT / "build/lowbit"))
    options = parser.parse_args()
    print("| Case | Size | CPU s | At 10x | Peak MB | At 10x |\n|---|--:|--:|--:|--:|--:|")
    for case in CASES:
        if options.only in case.name:
            (seconds, peak), (more_seconds, more_peak) = (measure(case, case.size * by, options) for by in (1, 10))
            figures = f"{seconds:.2f} | {more_seconds:.2f} | {peak:.0f} | {more_peak:.0f}"
            print(f"| {case.name} | {case.size:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
