"""Draws the README's two charts into docs/charts. Each file records its figures, so a test can tell if it is stale."""

import matplotlib
from chart_figures import DOCS, quality_figures, speed_figures
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = {"lowbit": "#1b6e5a", "llama.cpp": "#b4530a", "ik_llama.cpp": "#5f6b7a"}
DECODE_COLOUR = "#8fcfbc"


def new_chart(title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 3.9), layout="constrained")
    figure.suptitle(title, fontweight="bold")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, name: str, figures: object) -> None:
    figure.savefig(DOCS / "charts" / name, metadata={"Date": None, "Creator": None, "Description": repr(figures)})


def draw_speed() -> None:
    rows = speed_figures()
    figure, axes = new_chart("Speed over the faster of llama.cpp and ik_llama.cpp")
    phases = (
        ("Prefill", [row[2] for row in rows], COLOURS["lowbit"]),
        ("Decode", [row[3] for row in rows], DECODE_COLOUR),
    )
    for shift, (phase, leads, colour) in zip((-0.2, 0.2), phases, strict=True):
        bars = axes.barh([place + shift for place in range(len(rows))], leads, 0.38, color=colour, label=phase)
        axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=9)
    axes.axvline(1, color=COLOURS["llama.cpp"], linestyle="--", label="The faster peer")
    axes.set_yticks(range(len(rows)), [f"{model}\non {cpu}" for model, cpu, _, _ in rows], fontsize=9)
    axes.invert_yaxis()
    axes.margins(x=0.12, y=0.02)
    axes.set_xlabel("Ratio of tokens per second (higher is better)")
    axes.legend(frameon=False, loc="lower right")
    save(figure, "speed.svg", rows)


def draw_quality() -> None:
    rows = quality_figures()
    figure, axes = new_chart("Quality against size, for SmolLM2-1.7B")
    for program, colour in COLOURS.items():
        own = [row for row in rows if row[0].split()[0] == program]
        axes.plot([row[1] for row in own], [row[2] for row in own], "o-", color=colour, label=program)
        for name, megabytes, divergence in own:
            label = name.removeprefix(program).strip()
            axes.annotate(label, (megabytes, divergence), (6, 2), textcoords="offset points", color=colour, fontsize=8)
    axes.set_yscale("log")
    axes.set_yticks([0.03, 0.1, 0.3, 1], ["0.03", "0.1", "0.3", "1"])
    axes.margins(x=0.14)
    axes.set_xlabel("File size in MB")
    axes.set_ylabel("KL divergence (lower is better)")
    axes.legend(frameon=False)
    save(figure, "quality.svg", rows)


if __name__ == "__main__":
    # Text stays text, and ids are the same in every run.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "lowbit"})
    draw_speed()
    draw_quality()
