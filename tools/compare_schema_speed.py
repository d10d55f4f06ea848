"""Measures what a JSON Schema costs in decode: compare_schema_speed.py MODEL [-- more flags of lowbit run]

Runs with and without a schema alternate. It prints the median ratio of their decode rates, and its range.
"""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

PROMPT = "Invent six people, and list them as JSON with a name, an age, a city and a one-sentence biography for each."
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
        "city": {"type": "string", "maxLength": 40},
        "biography": {"type": "string"},
    },
    "required": ["name", "age", "city", "biography"],
}
SCHEMA = {"type": "array", "items": PERSON, "minItems": 6}


def decode_rate(command: list[str]) -> float:
    return float(json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["decode_tps"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("flags", nargs="*")
    parser.add_argument("--lowbit", default=str(Path(__file__).resolve().parents[1] / "build/lowbit"))
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--tokens", type=int, default=128)
    options = parser.parse_args()

    run = [options.lowbit, "run", options.model, "-p", PROMPT, "-n", str(options.tokens), "--json", "--ignore-eos"]
    for speculation in ("none", "auto"):
        ratios = []
        for seed in range(options.rounds):
            plain = [*run, "--seed", str(seed), "--speculation", speculation, *options.flags]
            ratios.append(decode_rate([*plain, "--schema", json.dumps(SCHEMA)]) / decode_rate(plain))
        print(f"--speculation {speculation}: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
