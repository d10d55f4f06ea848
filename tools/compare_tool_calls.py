"""Scores servers on the Berkeley function-calling set, through OpenAI's chat route.

    compare_tool_calls.py DATA NAME=URL [NAME=URL ...]

DATA is berkeley-function-call-leaderboard/bfcl_eval/data of github.com/ShishirPatil/gorilla. A reply is right if its
calls are the expected ones in any order, with one of the listed values for each argument. A call is malformed if it
names no offered tool, if its arguments are not JSON that meets the tool's schema, or if it is left in the text.
"""

import argparse
import itertools
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema
import openai

CATEGORIES = ("simple_python", "multiple", "parallel")
# The set names types as Python does.
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
MOST_REPLY_TOKENS = 400

Call = tuple[str, Any]


@dataclass
class Case:
    category: str
    messages: list[Any]
    tools: list[Any]
    expected: list[Call]


def with_json_types(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {
        key: JSON_TYPES.get(value, value) if key == "type" and isinstance(value, str) else with_json_types(value)
        for key, value in schema.items()
    }


def api_name(name: str) -> str:
    """OpenAI's API allows no dots in a name."""
    return name.replace(".", "_")


def read_cases(data: Path, category: str, count: int) -> list[Case]:
    """Evenly spaced through the category's file."""
    questions, answers = (
        [json.loads(line) for line in (folder / f"BFCL_v4_{category}.json").read_text(encoding="utf-8").splitlines()]
        for folder in (data, data / "possible_answer")
    )
    cases = []
    for index in range(0, len(questions), len(questions) // count)[:count]:
        functions = [
            with_json_types(given) | {"name": api_name(given["name"])} for given in questions[index]["function"]
        ]
        expected = [
            (api_name(name), values) for call in answers[index]["ground_truth"] for name, values in call.items()
        ]
        tools = [{"type": "function", "function": function} for function in functions]
        cases.append(Case(category, questions[index]["question"][0], tools, expected))
    return cases


def is_value(given: Any, wanted: Any) -> bool:
    """As in the set's own scoring, strings are compared without case, spaces and punctuation."""
    if isinstance(given, str) and isinstance(wanted, str):
        first, second = (re.sub(r"[ ,./\-_*^]", "", text).lower() for text in (given, wanted))
        return first == second
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(is_value, given, wanted))
    if isinstance(wanted, dict):
        return has_arguments(given, wanted)
    return bool(given == wanted)


def has_arguments(given: Any, options: dict[str, list[Any]]) -> bool:
    """An empty string among an argument's options means that it may be left out."""
    if not isinstance(given, dict) or not given.keys() <= options.keys():
        return False
    return all(
        any(is_value(given[name], value) for value in values) if name in given else "" in values
        for name, values in options.items()
    )


def is_right(calls: list[Call], expected: list[Call]) -> bool:
    return len(calls) == len(expected) and any(
        all(
            call[0] == name and has_arguments(call[1], options)
            for call, (name, options) in zip(order, expected, strict=True)
        )
        for order in itertools.permutations(calls)
    )


def score(client: openai.OpenAI, case: Case) -> str:
    try:
        choice = client.chat.completions.create(
            model="any",
            messages=case.messages,
            tools=case.tools,
            parallel_tool_calls=True,
            temperature=0,
            max_tokens=MOST_REPLY_TOKENS,
        ).choices[0]
    except openai.APIStatusError:
        return "refused"
    if choice.finish_reason == "length":
        return "too long"
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in case.tools}
    try:
        calls = [
            (call.function.name, json.loads(call.function.arguments))
            for call in choice.message.tool_calls or []
            if call.type == "function"
        ]
        for name, arguments in calls:
            jsonschema.validate(arguments, schemas[name])
    except (json.JSONDecodeError, KeyError, jsonschema.ValidationError):
        return "malformed"
    if "<tool_call>" in (choice.message.content or ""):
        return "malformed"
    return "right" if is_right(calls, case.expected) else "wrong" if calls else "no call"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("servers", nargs="+", metavar="NAME=URL")
    parser.add_argument("--cases", type=int, default=34, help="from each category (default: 34)")
    parser.add_argument("--parallel", type=int, default=8, help="requests at once (default: 8)")
    options = parser.parse_args()

    cases = [case for category in CATEGORIES for case in read_cases(options.data, category, options.cases)]
    for server in options.servers:
        name, url = server.split("=", 1)
        client = openai.OpenAI(base_url=url, api_key="none", timeout=3600, max_retries=0)
        with ThreadPoolExecutor(options.parallel) as pool:
            verdicts = list(pool.map(score, itertools.repeat(client), cases))
        for category in (*CATEGORIES, "all"):
            chosen = [
                verdict for case, verdict in zip(cases, verdicts, strict=True) if category in (case.category, "all")
            ]
            print(f"{name}, {category}: {dict(Counter(chosen).most_common())} of {len(chosen)}", flush=True)


if __name__ == "__main__":
    main()
