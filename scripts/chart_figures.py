"""Reads the figures for the README's charts out of the manual's tables, which are their only source."""

from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"


def first_table(page: str, heading: str) -> list[dict[str, str]]:
    """The rows of the first table under a heading, each by the names of the columns."""
    section = (DOCS / page).read_text(encoding="utf-8").split(f"\n{heading}\n")[1]
    lines = section[section.index("\n|") :].strip().split("\n\n")[0].splitlines()
    header, _rule, *rows = ([cell.strip(" *") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def leading_number(cell: str) -> float:
    return float(cell.split()[0].replace(",", ""))


def speed_figures() -> list[tuple[str, str, float, float]]:
    """The model, the CPU, and lowbit's lead in prefill and in decode."""
    rows = first_table("reference/performance.md", "## Against peers")
    return [(r["Model"], r["CPU"], leading_number(r["Prefill lead"]), leading_number(r["Decode lead"])) for r in rows]


def quality_figures() -> list[tuple[str, float, float]]:
    """The program and its format, the file's MB, and its KL divergence."""
    rows = first_table("reference/quantizing.md", "## Quality")
    figures = [(r["SmolLM2-1.7B-Instruct"], leading_number(r["MB"]), leading_number(r["KL"])) for r in rows]
    return [figure for figure in figures if figure[0] != "Unquantized"]
