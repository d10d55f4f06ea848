#!/usr/bin/env python3
"""Time lowbit with too many threads, beside a busy process, and under CPU quotas. Linux only.

    compare_load.py model-q4_0.gguf

The cases take turns. Each is rated against the best rate on the idle machine, or, under a quota, the best under that
quota. A quota needs the right to create a control group below this process's own.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

PHASES = ("prefill", "decode")
PERIOD_US = 100_000


@dataclass
class Case:
    threads: int | None = None
    busy: bool = False
    quota: float | None = None
    samples: list[dict[str, float]] = field(default_factory=list)

    def median(self, phase: str) -> float:
        return statistics.median(sample[f"{phase}_tps"] for sample in self.samples)

    def machine(self) -> str:
        return f"Quota of {self.quota:g}" if self.quota else "One busy process" if self.busy else "Idle"


def own_cpu_group() -> Path:
    groups = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    version_1 = [f"/sys/fs/cgroup/cpu{path}" for _, controllers, path in groups if "cpu" in controllers.split(",")]
    return Path(version_1[0] if version_1 else f"/sys/fs/cgroup{groups[-1][2]}")


@contextmanager
def quota_group(cpus: float) -> Iterator[Path]:
    group = own_cpu_group() / f"lowbit-{os.getpid()}"
    group.mkdir()
    try:
        if (group / "cpu.cfs_quota_us").exists():
            (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
            (group / "cpu.cfs_quota_us").write_text(str(round(cpus * PERIOD_US)))
        else:
            (group / "cpu.max").write_text(f"{round(cpus * PERIOD_US)} {PERIOD_US}")
        yield group
    finally:
        group.rmdir()


def can_set_quotas() -> bool:
    try:
        with quota_group(1):
            return True
    except OSError as error:
        print(f"The quotas are left out: {error}", file=sys.stderr)
        return False


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as process:
        try:
            yield
        finally:
            process.kill()


def measure(case: Case, bench: list[str]) -> None:
    command = [*bench, "-t", str(case.threads)] if case.threads else bench
    with ExitStack() as stack:
        if case.busy:
            stack.enter_context(busy_process())
        if case.quota:
            members = stack.enter_context(quota_group(case.quota)) / "cgroup.procs"
            command = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(members), *command]
        case.samples.append(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))


def report(cases: list[Case]) -> None:
    print("| Machine | `-t` | Prefill, tokens/s | Threads | Of the best | Decode, tokens/s | Threads | Of the best |")
    print("|---|---|---|---|---|---|---|---|")
    for case in cases:
        cells = [case.machine(), str(case.threads or "Default")]
        for phase in PHASES:
            best = max(other.median(phase) for other in cases if other.quota == case.quota)
            used = " or ".join(map(str, sorted({sample[f"{phase}_threads"] for sample in case.samples})))
            cells += [f"{case.median(phase):.0f}", used, f"{case.median(phase) / best:.0%}"]
        print("|", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--lowbit", type=Path, default=Path(__file__).parent.parent / "build/lowbit")
    parser.add_argument("--quotas", type=float, nargs="*", default=[1, 1.5], help="in CPUs")
    parser.add_argument("-p", type=int, default=512, help="prompt tokens")
    parser.add_argument("-n", type=int, default=128, help="generated tokens")
    parser.add_argument("-r", type=int, default=3, help="rounds")
    args = parser.parse_args()

    cpus = len(os.sched_getaffinity(0))
    cases = [Case(), Case(4 * cpus), Case(busy=True)]
    if args.quotas and can_set_quotas():
        for quota in args.quotas:
            cases += [Case(threads, quota=quota) for threads in (None, max(1, int(quota)), 4 * cpus)]
    bench = [str(word) for word in (args.lowbit, "bench", args.model, "-p", args.p, "-n", args.n, "-r", 1, "--json")]
    for _ in range(args.r):
        for case in cases:
            measure(case, bench)
    report(cases)


if __name__ == "__main__":
    main()
