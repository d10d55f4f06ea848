"""Prints what the hot loops of the Arm kernels cost, from their machine code and llvm-mca's models of three cores.

These are estimates: every load hits the first-level cache. A loop's bound is the fewest cycles in which a core's vector
pipes can do its arithmetic, the scale step included; loads, copies between registers and scalar work are overhead.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

CORES = {"N1": "neoverse-n1", "V2": "neoverse-v2", "Oryon": "oryon-1"}
VECTOR_PIPE = re.compile(r"(N1UnitV|V2UnitV|ORYONP1[2-5]FP)")
# N1 has no i8mm, and none of the three has SME.
CORES_OF = {"neon": list(CORES), "dotprod": list(CORES), "i8mm": ["V2", "Oryon"], "sme": [], "sme2": []}
# Oryon's model lacks these instructions, so their nearest kin stand in.
ORYON_STAND_INS = {
    r"scvtf": "frintn",
    r"ushl ": "add ",
    r"\.4b\[\d\]": ".16b",
    r"(prfu?m|ldu?r[bh]? [xw]).*": "ldp x16, x17, [sp]",
}
ITERATIONS = 100
LEAST_SHARE_OF_BOUND = 0.9

# Multiply-adds in one instruction. That of smopa is for 512-bit vectors.
DOT_PRODUCTS = {r"sdot": 16, r"smmla": 32, r"sm(lal|ull)2? v\d+\.8h": 8, r"smopa": 1024}
FLOAT_PRODUCTS = {r"fmla v": 4}


@dataclass(frozen=True)
class Kind:
    name: str
    function: str
    products: dict[str, int]
    is_prefill: bool = False


KINDS = [
    Kind("panel", r"multiply_panel_block<|::multiply_block|TritMultiply::multiply_panel", DOT_PRODUCTS, True),
    Kind("fused", r"multiply_strips<(.*, )?1>|(stream_packed|bytes_fused)<", DOT_PRODUCTS),
    Kind("fused, several tokens", r"multiply_strips<(.*, )?[24]>", DOT_PRODUCTS),
    Kind("look-up", r"look_up_strip<", DOT_PRODUCTS),
    Kind("trellis", r"multiply_trellis_strips<", DOT_PRODUCTS),
    # An expansion multiplies nothing. Each vector that it stores counts for its 32 weights.
    Kind("expand", r"expand_tiles<", {r"stu?r q": 32, r"stp q": 64}),
    Kind("panel, whole rows", r"stream_panel<true>", DOT_PRODUCTS),
    Kind("panel, groups", r"stream_panel<false>", DOT_PRODUCTS),
    Kind("fine-panel", r"multiply_plain_runs<[34]>", DOT_PRODUCTS, True),
    Kind("float-panel", r"multiply_float_tiles<.*, 8, false>", FLOAT_PRODUCTS, True),
    Kind("float-fused, f16", r"multiply_float_tiles<\(lowbit::Element\)3, 1, true>", FLOAT_PRODUCTS),
    Kind("float-fused", r"multiply_minifloats_fused<", FLOAT_PRODUCTS),
    Kind("f16 keys, 4 queries", r"score_slots<.*CacheF16, 4>", FLOAT_PRODUCTS),
    Kind("f16 values, 4 queries", r"weigh_slots<.*CacheF16, 4>", FLOAT_PRODUCTS),
    Kind("recurrence", r"::recur", FLOAT_PRODUCTS),
    # Two look-ups make 16 sums of two or three products. Nine counts, of eight planes and the signs, make 128.
    Kind("tl1", r"TritLookup<.*kTritPairs>::sum_strip<2>", {r"tbl": 16}),
    Kind("tl2", r"TritLookup<.*kTritTriples>::sum_strip<2>", {r"tbl": 24}),
    Kind("popcount", r"TritPopcount::sum_vector<8>", {r"cnt": 14}),
]


@dataclass(frozen=True)
class Loop:
    kind: Kind
    encoding: str
    instructions: list[str]

    @property
    def multiply_adds(self) -> int:
        products = self.kind.products.items()
        return sum(count for text in self.instructions for pattern, count in products if re.match(pattern, text))

    @property
    def spills(self) -> int:
        """A frame lies below x29. A function without one uses that register like any other."""
        return sum(bool(re.match(r"(ld|st)u?[rp] [qdsz]\d.*\[(sp\b|x29, #-)", text)) for text in self.instructions)


def output_of(*command: str, text: str | None = None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def functions_in(object_file: Path, llvm: str) -> Iterator[tuple[str, dict[int, str]]]:
    listing = output_of(f"llvm-objdump-{llvm}", "-dC", "--no-show-raw-insn", str(object_file))
    for name, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?: .*\n)+)", listing, re.MULTILINE):
        lines = re.findall(r"^ *([0-9a-f]+):\s+([^<\n]*?)\s*(?://.*|<.*)?$", body, re.MULTILINE)
        yield name, {int(address, 16): " ".join(text.split()) for address, text in lines}


def hot_loop(kind: Kind, encoding: str, code: dict[int, str]) -> Loop | None:
    """Of the loops that multiply and hold no other that does, the one that multiplies most."""
    loops = {}
    for end, text in code.items():
        branch = re.fullmatch(r"(?:b\.\w+|cbn?z|tbn?z) (?:.* )?0x(\w+)", text)
        if branch and (start := int(branch[1], 16)) <= end:
            loop = Loop(kind, encoding, [line for address, line in code.items() if start <= address <= end])
            if loop.multiply_adds > 0:
                loops[start, end] = loop
    outer = {a for a in loops for b in loops if a != b and a[0] <= b[0] and b[1] <= a[1]}
    innermost = [loop for span, loop in loops.items() if span not in outer]
    return max(innermost, key=lambda loop: loop.multiply_adds, default=None)


def loops_in(object_file: Path, llvm: str) -> list[Loop]:
    loops = []
    for name, code in functions_in(object_file, llvm):
        kind = next((kind for kind in KINDS if re.search(kind.function, name.split("(lowbit::MatmulArgs")[0])), None)
        encoding = re.search(r"encodings::k(\w+)|(Trit)", name)
        if kind and (loop := hot_loop(kind, encoding[1] or encoding[2] if encoding else "", code)):
            loops.append(loop)
    return sorted(loops, key=lambda loop: KINDS.index(loop.kind))


def simulate(loops: list[Loop], core: str, llvm: str, *options: str) -> Any:
    regions = ("\n".join(["// LLVM-MCA-BEGIN", *loop.instructions, "// LLVM-MCA-END", ""]) for loop in loops)
    source = re.sub(r"^((?:b|cbn?z|tbn?z|adrp)\b.*)0x\w+$", r"\1.", "\n".join(regions), flags=re.MULTILINE)
    for unknown, stand_in in ORYON_STAND_INS.items() if core == "Oryon" else ():
        source = re.sub(unknown, stand_in, source)
    command = [f"llvm-mca-{llvm}", "-mtriple=aarch64", f"-mcpu={CORES[core]}", "-mattr=+dotprod,+i8mm"]
    return json.loads(output_of(*command, "--json", "--instruction-info=false", *options, text=source))


def is_arithmetic(instruction: str) -> bool:
    return bool(re.match(r"(?!ld|st|mov |dup |fmov )\w+ v\d", instruction))


def bound(loop: Loop, region: Any, resources: list[str]) -> float:
    """Any set of pipes must do all the work that no other pipe can."""
    uses: dict[int, dict[int, float]] = defaultdict(dict)
    for use in region["ResourcePressureView"]["ResourcePressureInfo"]:
        index, pipe = use["InstructionIndex"], use["ResourceIndex"]
        is_instruction = index < len(loop.instructions)
        if is_instruction and is_arithmetic(loop.instructions[index]) and VECTOR_PIPE.match(resources[pipe]):
            uses[index][pipe] = use["ResourceUsage"]
    pipes = {pipe for use in uses.values() for pipe in use}
    return max(
        sum(sum(use.values()) for use in uses.values() if use.keys() <= set(some)) / len(some)
        for count in range(len(pipes))
        for some in combinations(pipes, count + 1)
    )


def cycles_and_bounds(loops: list[Loop], core: str, llvm: str) -> list[tuple[float, float]]:
    runs = simulate(loops, core, llvm, f"--iterations={ITERATIONS}", "--resource-pressure=false")["CodeRegions"]
    tables = simulate(loops, core, llvm, "--instruction-tables")
    return [
        (run["SummaryView"]["TotalCycles"] / ITERATIONS, bound(loop, table, tables["TargetInfo"]["Resources"]))
        for loop, run, table in zip(loops, runs, tables["CodeRegions"], strict=True)
    ]


def report(isa: str, loops: list[Loop], llvm: str) -> Iterator[tuple[list[str], bool]]:
    """A row of the table for each loop, and whether the loop meets its targets."""
    timings = {core: cycles_and_bounds(loops, core, llvm) for core in CORES_OF[isa]}
    for index, loop in enumerate(loops):
        size = len(loop.instructions)
        row = [isa, loop.kind.name, loop.encoding, f"{size}", f"{size / loop.multiply_adds:.3f}", f"{loop.spills}"]
        passes = loop.spills == 0
        for core in CORES:
            if core not in timings:
                row.append("")
                continue
            cycles, least = timings[core][index]
            row.append(f"{cycles:.1f} ({least / cycles:.0%})")
            passes &= not loop.kind.is_prefill or least / cycles >= LEAST_SHARE_OF_BOUND
        yield row, passes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="an Arm build folder, such as build/aarch64")
    parser.add_argument("--only", default="", help="a pattern for 'ISA KERNEL ENCODING'")
    parser.add_argument("--show", action="store_true", help="print each loop's instructions too")
    parser.add_argument("--llvm", default="22", help="the version of llvm-objdump and llvm-mca")
    args = parser.parse_args()

    print("| ISA | Kernel | Encoding | Instructions | Per multiply-add | Spills |", " | ".join(CORES), "| |")
    print("|---" * (7 + len(CORES)) + "|")
    verdicts: Counter[bool] = Counter()
    for isa in CORES_OF:
        for object_file in args.build.glob(f"**/kernels/{isa}/kernels.cpp.o"):
            loops = loops_in(object_file, args.llvm)
            loops = [loop for loop in loops if re.search(args.only, f"{isa} {loop.kind.name} {loop.encoding}")]
            for loop, (row, passes) in zip(loops, report(isa, loops, args.llvm), strict=False):
                print("|", " | ".join(row), "| |" if passes else "| missed |")
                verdicts[passes] += 1
                if args.show:
                    print("\n".join(loop.instructions))
    if not verdicts:
        sys.exit(f"no such loops among the kernels of {args.build}")
    print(f"\n{verdicts[False]} of {verdicts.total()} loops spill, or prefill at under 90% of their bound.")


if __name__ == "__main__":
    main()
