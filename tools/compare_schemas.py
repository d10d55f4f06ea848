#!/usr/bin/env python3
"""Count the schemas of JSONSchemaBench that lowbit and llguidance pass.

    compare_schemas.py DATA [--program build/benchmarks/benchmarks/schema_benchmark] [--only ENGINE] [--verbose]

DATA is the folder maskbench/data of guidance-ai/jsonschemabench. A schema passes if it compiles, every valid instance
is accepted, and every invalid one is refused. As in the benchmark, an instance is accepted if each of its tokens is
allowed; here a token is a byte. A schema with a keyword that lowbit reports as unenforced counts as not compiled.
"""

import argparse
import importlib
import json
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Takes a schema and texts. Returns whether each text is accepted, or why the schema is not compiled.
Engine = Callable[[str, list[str]], list[bool] | str]
OUTCOMES = ("passes", "not compiled", "refuses a valid instance", "accepts an invalid instance")


@contextmanager
def lowbit(*command: str) -> Iterator[Engine]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def judge(schema: str, texts: list[str]) -> list[bool] | str:
            assert process.stdin and process.stdout
            print(json.dumps([schema, *texts]), file=process.stdin, flush=True)
            answer: list[bool] | str = json.loads(process.stdout.readline())
            return answer

        yield judge


@contextmanager
def llguidance() -> Iterator[Engine]:
    library = importlib.import_module("llguidance")
    tokenizer = library.LLTokenizer("byte")

    def judge(schema: str, texts: list[str]) -> list[bool] | str:
        matcher = library.LLMatcher(tokenizer, f'{{"grammars": [{{"json_schema": {schema}}}]}}', log_level=0)
        if matcher.is_error():
            return str(matcher.get_error())
        return [matcher.deep_copy().consume_tokens(list(text.encode())) for text in texts]

    yield judge


def outcome_of(engine: Engine, path: Path) -> tuple[str, object]:
    """One of OUTCOMES, and the reason or the numbers of the instances."""
    case = json.loads(path.read_bytes())
    tests = case["tests"]
    answer = engine(json.dumps(case["schema"]), [json.dumps(test["data"], ensure_ascii=False) for test in tests])
    if isinstance(answer, str):
        return OUTCOMES[1], answer
    for is_valid, outcome in ((False, OUTCOMES[3]), (True, OUTCOMES[2])):
        if wrong := [n for n, test in enumerate(tests) if test["valid"] == is_valid != answer[n]]:
            return outcome, wrong
    return OUTCOMES[0], None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--program", default="build/benchmarks/benchmarks/schema_benchmark")
    parser.add_argument("--only", choices=("unlisted", "default", "llguidance"), help="run one engine")
    parser.add_argument("--verbose", action="store_true", help="list the schemas that do not pass")
    arguments = parser.parse_args()
    engines = {
        "unlisted": lowbit(arguments.program, "--unlisted-properties"),
        "default": lowbit(arguments.program),
        "llguidance": llguidance(),
    }
    for name in [arguments.only] if arguments.only else engines:
        counts: Counter[str] = Counter()
        with engines[name] as engine:
            for path in sorted(arguments.data.glob("*.json")):
                outcome, detail = outcome_of(engine, path)
                counts[outcome] += 1
                if arguments.verbose and detail is not None:
                    print(path.name, outcome, json.dumps(detail), sep="\t", flush=True)
        print(f"{name}: " + ", ".join(f"{outcome} {counts[outcome]}" for outcome in OUTCOMES))


if __name__ == "__main__":
    main()
