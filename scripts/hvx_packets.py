"""Counts the packets of each HVX kernel's hot loop in the compiler's output. The figures are static, not timings."""

import argparse
import re
import subprocess
from pathlib import Path

from compile_commands import units_of

FUNCTION = re.compile(r"^(_Z\w+):.*?^\.Lfunc_end", re.DOTALL | re.MULTILINE)
HARDWARE_LOOP = re.compile(r"loop0\((\.L\w+),.*?^\1:(.*?:endloop0)", re.DOTALL | re.MULTILINE)
STACK_ACCESS = re.compile(r"mem\w*\(r(?:29|30)\b")
# A vrmpy has 32 lanes of 4 bytes.
MULTIPLY_ADDS = 128


def assembly(build: Path) -> str:
    unit = next(unit for unit in units_of(build) if unit.source.name == "kernels.cpp")
    command = [*("-S" if argument == "-c" else argument for argument in unit.arguments), "-o", "-"]
    return subprocess.run(command, cwd=unit.build, capture_output=True, text=True, check=True).stdout


def describe(symbol: str) -> str:
    name = subprocess.run(["c++filt", symbol], capture_output=True, text=True, check=True).stdout
    codes, by_row, tokens = re.findall(r"(\w+)[,>]", name)[:3]
    return f"{codes:10}  {'row' if by_row == '1' else 'run':4}  {tokens:>6}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that `make hexagon` builds in")
    text = assembly(parser.parse_args().build)

    print("codes       fold  tokens vrmpy  packets  multiply-adds/packet  stack accesses")
    for function in FUNCTION.finditer(text):
        for _, loop in HARDWARE_LOOP.findall(function[0]):
            if multiplies := loop.count("vrmpy("):
                packets, spills = loop.count("{"), len(STACK_ACCESS.findall(loop))
                rate = multiplies * MULTIPLY_ADDS / packets
                print(f"{describe(function[1])} {multiplies:5} {packets:8} {rate:21.0f} {spills:15}")


if __name__ == "__main__":
    main()
