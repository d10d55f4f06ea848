"""Small tasks in each form. The items were written, and labelled, by a model."""

import json


def items(keys, *rows):
    return [{"id": index, **dict(zip(keys.split(), row, strict=True))} for index, row in enumerate(rows)]


# Among them: white space at the end of a context, choices that start alike, and characters of several bytes.
CONTINUATIONS = items(
    "context choices label",
    ("The capital of France is", ["Berlin", "Paris", "a small village in Peru"], 1),
    ("To boil an egg, ", ["put it in hot water.", "put it in a drawer.", "put it"], 0),
    ("Bees make\n", ["milk", "honey, which they keep in combs of wax"], 1),
    ("For dessert the café served", ["crème brûlée", "nails", "冷たい石"], 0),
    ("She opened her umbrella because", ["it was.", " rain had begun to fall on the street. "], 1),
    ("Seven times eight is", ["54", "56", "560", "5"], 1),
)
LETTERED = items(
    "question choices answer subject",
    (" Which animal barks? ", ["Cat", "Dog", "Cow", "Hen"], 1, "farm_life"),
    ("Which of these is a grain?", ["Wheat", "Wool", "Wood", "Wire"], 0, "farm_life"),
    ("What does a hen lay?", ["Bricks", "Cables", "Tiles", "Eggs"], 3, "farm_life"),
    ("What pulls a plough?", ["A duck", "A bee", "A tractor", "A fence"], 2, "farm_life"),
)
EXACT = items(
    "question answer",
    ("Ann has 2 pens and buys 3. How many has she now?", "2 + 3 = 5\n#### 5"),
    ("Bo has $1,000 and earns $200. How much has he now?", "1000 + 200 = 1,200\n#### 1,200"),
    ("Cy has 4 cups and buys 4. How many has he now?", "4 + 4 = 8\n#### 8"),
    ("A box has 17 rows of 23 nails, and 9 are lost. How many are left?", "17 * 23 - 9 = 382\n#### 382"),
)


def as_lines(task):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in task)


def write_task(path, task):
    path.write_text(as_lines(task), encoding="utf-8")
    return path


def evaluate_items(lowbit, model, folder, *options):
    """What `eval` prints, and what it saves for each item."""
    saved = folder / "items.jsonl"
    summary = lowbit.json("eval", model, "--save-items", saved, *options)
    return summary, [json.loads(line) for line in saved.read_bytes().splitlines()]
