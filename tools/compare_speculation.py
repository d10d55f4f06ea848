#!/usr/bin/env python3
"""Time `lowbit run` with and without speculation, taking turns, on editing, quoting and free prose.

    compare_speculation.py MODEL [--only edit-code prose-story] [-- OPTIONS OF THE SPECULATIVE RUN]

It fails if two runs of one prompt differ in any token.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

CODE = '''def load_orders(path):
    """Read the orders in a CSV file, and skip those that were cancelled."""
    orders = []
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            if row["status"] == "cancelled":
                continue
            price = float(row["unit_price"]) * int(row["quantity"])
            orders.append({"customer": row["customer"], "price": price})
    return orders


def total_by_customer(orders):
    totals = {}
    for order in orders:
        name = order["customer"]
        totals[name] = totals.get(name, 0.0) + order["price"]
    return sorted(totals.items(), key=lambda pair: pair[1], reverse=True)
'''

LETTER = """Thank you for your letter of the third of March. We have now looked at the roof of the village hall, and \
we beleive that most of the slates can be kept. The gutters on the north side are rusted through and must be replaced \
before the winter. Our men could start in the second week of May, and the work should take about ten days if the \
wether is dry. We would need the car park to be kept clear for the scaffolding during that time. Please let us know \
by the end of the month wich of the two estimates the committee prefers, so that we can order the materials."""

RULES = """1. Members may borrow up to six books at a time, and may keep each of them for three weeks.
2. A book that is returned late costs twenty pence for each day, up to the price of a new copy. Members who owe more \
than five pounds may not borrow again until they have paid, either at the front desk or through the library's website.
3. The reading room on the first floor is open from nine in the morning until eight in the evening on weekdays, and \
until one on Saturdays. Food and drink are not allowed there, and telephones must be kept silent at all times.
4. Children under twelve must be accompanied by an adult."""

PROMPTS = {
    "edit-code": "Rename the variable `totals` to `sums` in this code, and give the whole code.\n\n"
    f"```python\n{CODE}```",
    "edit-letter": f"Correct the spelling mistakes in this text, and change nothing else.\n\n{LETTER}",
    "quote-rules": f"{RULES}\n\nCopy rules 2 and 3 word for word.",
    "quote-letter": f"{LETTER}\n\nRepeat the text above exactly.",
    "prose-story": "Write a story about a lighthouse keeper who finds a stranger on the beach.",
    "prose-essay": "Why did cities grow up beside rivers? Answer in a short essay.",
}


def run(args: argparse.Namespace, prompt: str, options: list[str]) -> dict[str, Any]:
    command = [args.lowbit, "run", args.model, "-p", prompt, "-n", args.n, "--temp", args.temp, "--seed", 1, "--json"]
    command += ["-t", args.t] if args.t else []
    done = subprocess.run([*map(str, command), *options], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr.strip())
    result: dict[str, Any] = json.loads(done.stdout)
    return result


def compare(args: argparse.Namespace, name: str) -> list[str]:
    plain, speculative = [], []
    for _ in range(args.r):
        plain.append(run(args, PROMPTS[name], ["--speculation", "none"]))
        speculative.append(run(args, PROMPTS[name], args.options))
    if any(result["ids"] != plain[0]["ids"] for result in plain + speculative):
        sys.exit(f"{name}: the replies differ")

    def median(results: list[dict[str, Any]], key: str) -> float:
        return statistics.median(float(result[key]) for result in results)

    ratios = [fast["decode_tps"] / slow["decode_tps"] for slow, fast in zip(plain, speculative, strict=True)]
    return [
        name,
        str(len(plain[0]["ids"])),
        f"{median(speculative, 'accepted'):.0f} of {median(speculative, 'drafted'):.0f}",
        f"{median(plain, 'decode_tps'):.1f}",
        f"{median(speculative, 'decode_tps'):.1f}",
        f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("options", nargs="*", help="after --, such as --draft-model MODEL")
    parser.add_argument("--lowbit", type=Path, default=Path(__file__).parent.parent / "build/lowbit")
    parser.add_argument("--only", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--temp", type=float, default=0)
    parser.add_argument("-n", type=int, default=256, help="most tokens in a reply")
    parser.add_argument("-t", type=int, help="threads")
    parser.add_argument("-r", type=int, default=5, help="rounds")
    args = parser.parse_intermixed_args()

    print("| Prompt | Tokens | Guesses accepted | Plain tok/s | Speculative tok/s | Ratio |\n|---|---|---|---|---|---|")
    for name in args.only:
        print("|", " | ".join(compare(args, name)), "|", flush=True)


if __name__ == "__main__":
    main()
