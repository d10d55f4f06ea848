"""Checks that code compiled for one instruction set cannot run on a CPU without it.

The linker keeps one copy of a weak (inline or template) function for all callers, and may pick the AVX-512 one.
A global initializer runs at start-up on every CPU.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from compile_commands import Unit, units_of


def is_isa_source(source: Path) -> bool:
    return source.parent.parts[:2] == ("src", "kernels") and source.parent.name not in ("kernels", "portable")


def faults_in(unit: Unit) -> Iterator[str]:
    command = ["nm", "--defined-only", "--demangle", str(unit.object_file)]
    for line in subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines():
        _, kind, name = line.split(maxsplit=2)
        if kind == "W":
            yield f"{unit.source}: defines the weak function {name}"
        elif name.startswith("_GLOBAL__sub_I"):
            yield f"{unit.source}: has a global initializer"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, help="build folders in which lowbit_kernels is built")
    units = [unit for build in parser.parse_args().builds for unit in units_of(build) if is_isa_source(unit.source)]
    if not units:
        sys.exit("found no source files under src/kernels/ISA/")
    sys.exit("\n".join(fault for unit in units for fault in faults_in(unit)) or None)


if __name__ == "__main__":
    main()
