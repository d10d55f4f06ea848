#!/usr/bin/env python3
"""Count the Arm instructions that lowbit and llama.cpp execute per token, on the same files and features.

    build_llama_cpp_arm.sh DIR
    count_instructions.py --llama-cpp DIR model-q4_0.gguf model-q8_0.gguf

Both run on one thread from an empty f16 cache, under qemu 10.2 with a clock that ticks once per instruction.
llama.cpp is credited with the better of flash attention on and off. Its counts are kept in DIR/counts.json.

--kleidiai adds a comparison on i8mm and sme. It takes instruction_count/'s program, built for i8mm with
GGML_CPU_KLEIDIAI=ON. KleidiAI chooses its kernels at run time, so that one program serves both.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent
CPUS = {
    "neon": "cortex-a53",
    "dotprod": "cortex-a76",
    "i8mm": "cortex-a710",
    "sme": "max,sme_fa64=off,sme-default-vector-length=64,sve-default-vector-length=16",
}
PHASES = ("prefill", "decode")
PerToken = dict[str, float]


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"error: status {done.returncode} from {' '.join(done.args)}\n{done.stderr.rstrip()}")
    return done.stdout


class Emulator:
    """qemu with the clock of instruction_count/instruction_clock.cpp."""

    def __init__(self, qemu: Path, scratch: Path) -> None:
        self.qemu = qemu
        self.plugin = scratch / "instruction_clock.so"
        self.log = scratch / "readings.log"
        source = TOOLS / "instruction_count/instruction_clock.cpp"
        output_of("c++", "-std=c++20", "-shared", "-fPIC", source, "-o", self.plugin)

    def command(self, cpu: str, *program: object) -> list[str]:
        words = (self.qemu, "-cpu", cpu, "-plugin", self.plugin, "-d", "plugin", "-D", self.log, *program)
        return [str(word) for word in words]

    def functions(self, instructions: int) -> Counter[str]:
        """By symbol, what the latest program ran between its last two clock readings that are this far apart."""
        readings: dict[int, Counter[str]] = {}
        for line in self.log.read_text().splitlines():
            number, _, symbol = line.partition(" ")
            if symbol:
                readings[next(reversed(readings))][symbol] = int(number)
            else:
                readings[int(number)] = Counter()
        end = max(now for now in readings if now - instructions in readings)
        return sum((ran for now, ran in readings.items() if end - instructions < now <= end), Counter())


def per_token(rates: dict[str, Any]) -> PerToken:
    return {phase: 1e9 / rates[f"{phase}_tps"] for phase in PHASES}


def count_lowbit(emulator: Emulator, args: argparse.Namespace, model: Path, isa: str) -> PerToken:
    work = ["-p", args.p, "-n", args.n, "-t", 1, "-r", 1, "--kv", "f16", "--isa", isa, "--tuning", "off", "--json"]
    work += ["--weights", args.weights] if args.weights else []
    return per_token(json.loads(output_of(*emulator.command(CPUS[isa], args.lowbit, "bench", model, *work))))


def fingerprint(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return f"{path.name}@{digest.hexdigest()[:12]}"


def peers(args: argparse.Namespace, isa: str) -> dict[str, Path]:
    """llama.cpp reaches SME only through KleidiAI."""
    plain = {} if isa == "sme" else {"llama.cpp": args.llama_cpp / f"llama-{isa}"}
    return plain | ({"with KleidiAI": args.kleidiai} if args.kleidiai and isa in ("i8mm", "sme") else {})


def count_llama_cpp(emulator: Emulator, args: argparse.Namespace, program: Path, model: Path, isa: str) -> PerToken:
    cache = args.llama_cpp / "counts.json"
    known = json.loads(cache.read_text()) if cache.exists() else {}
    key = f"{fingerprint(program)} {fingerprint(model)} {isa} -p {args.p} -n {args.n}"
    if key not in known:
        runs = json.loads(output_of(*emulator.command(CPUS[isa], program, model, args.p, args.n)))
        known[key] = {f"flash attention {run['flash_attention']}": per_token(run) for run in runs}
        draft = cache.with_suffix(".tmp")
        draft.write_text(json.dumps(known, indent=2) + "\n")
        draft.replace(cache)
    return {phase: min(counts[phase] for counts in known[key].values()) for phase in PHASES}


def list_functions(title: str, functions: Counter[str], tokens: int) -> str:
    """Those that take at least a five-hundredth of the whole."""
    total = functions.total()
    large = {symbol: count for symbol, count in functions.most_common() if count * 500 >= total}
    names = output_of("c++filt", "--no-params", *large).replace("(anonymous namespace)::", "").splitlines()
    rows = zip(large.values(), names, strict=True)
    return "\n".join([f"\n{title}:\n", *(f"{n / tokens:16,.0f} {n / total:6.1%}  {name}" for n, name in rows)])


def report(emulator: Emulator, args: argparse.Namespace) -> None:
    print(f"Millions of instructions per token, for a prompt of {args.p} tokens and {args.n} decoded tokens:\n")
    print("| File | Features | Peer | Prefill | The peer's | Ratio | Decode | The peer's | Ratio |")
    print("|---|---|---|---|---|---|---|---|---|")
    listings = []
    for model in args.models:
        for isa in args.isa:
            ours = count_lowbit(emulator, args, model, isa)
            for phase, tokens in zip(PHASES, (args.p, args.n), strict=True):
                if args.by_function:
                    functions = emulator.functions(round(ours[phase] * tokens))
                    listings.append(list_functions(f"{model.stem}, {isa}, {phase}", functions, tokens))
            for peer, program in peers(args, isa).items():
                theirs = count_llama_cpp(emulator, args, program, model, isa)
                cells = [model.stem, isa, peer]
                for phase in PHASES:
                    cells += [f"{counts[phase] / 1e6:.2f}" for counts in (ours, theirs)]
                    cells.append(f"{ours[phase] / theirs[phase]:.3f}")
                print("|", " | ".join(cells), "|", flush=True)
    for listing in listings:
        print(listing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--lowbit", type=Path, default=TOOLS.parent / "build/android/lowbit")
    parser.add_argument("--llama-cpp", type=Path, required=True, help="the folder given to build_llama_cpp_arm.sh")
    parser.add_argument("--kleidiai", type=Path, help="the same program, built with KleidiAI")
    parser.add_argument("--weights", help="a format for lowbit to convert the files to")
    qemu = os.environ.get("LOWBIT_QEMU_AARCH64", TOOLS.parent / "build/emulator/qemu-aarch64")
    parser.add_argument("--qemu", type=Path, default=qemu, help="default: the one that `make test` uses")
    parser.add_argument("--isa", action="append", choices=CPUS, help="may be repeated (default: all)")
    parser.add_argument("-p", type=int, default=64, help="prompt tokens; llama.cpp tiles its attention from 64 on")
    parser.add_argument("-n", type=int, default=2, help="generated tokens")
    parser.add_argument("--by-function", action="store_true", help="also list where lowbit's instructions go")
    args = parser.parse_args()
    if min(args.p, args.n) < 1:
        parser.error("-p and -n must be at least 1")
    args.isa = args.isa or [isa for isa in CPUS if peers(args, isa)]
    if "sme" in args.isa and not args.kleidiai:
        parser.error("--isa sme needs --kleidiai")
    programs = [program for isa in args.isa for program in peers(args, isa).values()]
    for path in (args.qemu, args.lowbit, *args.models, *programs):
        if not path.is_file():
            parser.error(f"{path} is not a file")

    with tempfile.TemporaryDirectory() as scratch:
        report(Emulator(args.qemu, Path(scratch)), args)


if __name__ == "__main__":
    main()
