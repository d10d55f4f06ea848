#!/usr/bin/env python3
"""Time lowbit against peers' llama-bench programs, taking turns on the same files and threads.

    compare_speed.py --llama-cpp DIR/build/bin/llama-bench model-q4_0.gguf model-q8_0.gguf

Each peer runs at each of its settings, and is credited with its best median for prefill and for decode.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

PHASES = ("prefill", "decode")
Rates = dict[str, float]


@dataclass
class Contender:
    engine: str
    run: Callable[[Path], Rates]
    samples: list[Rates] = field(default_factory=list)

    def rates(self, phase: str) -> list[float]:
        return [sample[phase] for sample in self.samples]

    def median(self, phase: str) -> float:
        return statistics.median(self.rates(phase))


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, capture_output=True, text=True).stdout


def run_lowbit(program: Path, work: list[object], model: Path) -> Rates:
    result = json.loads(output_of(program, "bench", model, *work, "--json"))
    return {phase: result[f"{phase}_tps"] for phase in PHASES}


def run_peer(program: Path, work: list[object], own_file: Path | None, model: Path) -> Rates:
    rows = json.loads(output_of(program, "-m", own_file or model, *work, "-o", "json"))
    return {"decode" if row["n_gen"] else "prefill": row["avg_ts"] for row in rows}


def contenders(args: argparse.Namespace) -> list[Contender]:
    work: list[object] = ["-p", args.p, "-n", args.n, "-t", args.t, "-r", 1]
    found = [Contender("lowbit", partial(run_lowbit, args.lowbit, work))]
    for engine, program, own_file, flag, values in (
        ("llama.cpp", args.llama_cpp, None, "-fa", ("on", "off")),
        ("ik_llama.cpp", args.ik_llama_cpp, args.ik_file, "-rtr", ("0", "1")),
    ):
        if program:
            found += [Contender(engine, partial(run_peer, program, [*work, flag, value], own_file)) for value in values]
    return found


def report(model: Path, timed: list[Contender]) -> None:
    for engine in dict.fromkeys(contender.engine for contender in timed):
        cells = []
        for phase in PHASES:
            best = max((c for c in timed if c.engine == engine), key=partial(Contender.median, phase=phase))
            rates = best.rates(phase)
            ratio = "" if engine == "lowbit" else f"{timed[0].median(phase) / best.median(phase):.2f}x"
            cells += [f"{best.median(phase):.1f} ({min(rates):.1f} to {max(rates):.1f})", ratio]
        print("|", " | ".join([model.stem, engine, *cells]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--lowbit", type=Path, default=Path(__file__).parent.parent / "build/lowbit")
    parser.add_argument("--llama-cpp", type=Path, help="its llama-bench")
    parser.add_argument("--ik-llama-cpp", type=Path, help="its llama-bench")
    parser.add_argument("--ik-file", type=Path, help="the one model in ik_llama.cpp's own format, such as IQ2_BN")
    parser.add_argument("-p", type=int, default=512, help="prompt tokens")
    parser.add_argument("-n", type=int, default=128, help="generated tokens")
    parser.add_argument("-t", type=int, default=2, help="threads")
    parser.add_argument("-r", type=int, default=3, help="rounds")
    args = parser.parse_args()

    print("| File | Engine | Prefill, tokens/s | lowbit's lead | Decode, tokens/s | lowbit's lead |")
    print("|---|---|---|---|---|---|")
    for model in args.models:
        timed = contenders(args)
        for _ in range(args.r):
            for contender in timed:
                contender.samples.append(contender.run(model))
        report(model, timed)


if __name__ == "__main__":
    main()
