"""Runs clang-tidy on every source file, in parallel, except those that passed and have not changed since."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from compile_commands import ROOT, Unit, units_of

PASSED = ROOT / "build/tidy"


def choose_units(builds: list[Path]) -> list[Unit]:
    """Each source, or generated unit of a folder's sources, once, as the first build that has it compiles it."""
    units: dict[Path, Unit] = {}
    for build in builds:
        for unit in units_of(build):
            path = ROOT / unit.source
            units.setdefault(path.relative_to(unit.build) if path.is_relative_to(unit.build) else unit.source, unit)
    return list(units.values())


def fingerprint(unit: Unit, version: bytes) -> str:
    """Covers the tool, its settings, the flags, and the preprocessed source with its comments and macros."""
    output = unit.arguments.index("-o")
    flags = unit.arguments[:output] + unit.arguments[output + 2 :]
    source = subprocess.run([*flags, "-E", "-C", "-dD"], cwd=unit.build, capture_output=True, check=False).stdout
    settings = [path.read_bytes() for folder in unit.source.parents for path in (ROOT / folder).glob(".clang-tidy")]
    return hashlib.sha256(b"\0".join([version, *settings, " ".join(flags).encode(), source])).hexdigest()


def passes(tidy: str, version: bytes, unit: Unit) -> bool:
    record = PASSED / f"{unit.source}.sha256"
    current = fingerprint(unit, version)
    if record.is_file() and record.read_text() == current:
        return True
    ignore_gcc_flags = ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Qunused-arguments"]
    command = [tidy, "--quiet", *ignore_gcc_flags, "-p", str(unit.build), str(unit.source)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
        return False
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(current)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tidy", help="the clang-tidy program")
    parser.add_argument("builds", nargs="+", type=Path, help="configured build folders")
    parser.add_argument("--only", default="", help="check only the paths that match this pattern")
    args = parser.parse_args()

    version = subprocess.run([args.tidy, "--version"], capture_output=True, check=True).stdout
    units = [unit for unit in choose_units(args.builds) if re.search(args.only, str(unit.source))]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(partial(passes, args.tidy, version), units)).count(False)
    print(f"clang-tidy: {len(units) - failures} of {len(units)} files pass")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
