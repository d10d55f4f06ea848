"""Checks that includes point down the table of layers, and that models name no instruction set."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"

# From the top. Kernels lie below formats and io, so they never see a file format.
LAYERS = [
    *("cli", "server", "capi", "lab/compare", "lab/quantize", "lab/eval", "lab/selftest"),
    *("chat", "engine", "convert", "model", "text", "io", "ops", "formats", "kernels", "layout", "base"),
]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')
ISA_HEADER = re.compile(r"kernels/.+/.+|\w*intrin\.h|arm_\w+\.h")


def layer_of(path: str) -> str:
    return "/".join(path.split("/")[: 2 if path.startswith("lab/") else 1])


def fault_of(layer: str, header: str, quoted: bool) -> str | None:
    target = layer_of(header)
    if layer == "model" and ISA_HEADER.fullmatch(header):
        return "a model must not name an instruction set"
    if quoted and (target not in LAYERS or ".." in header):
        return "give the path from src/"
    if "/" in header and target in LAYERS and LAYERS.index(target) < LAYERS.index(layer):
        return f"{target}/ lies above {layer}/"
    return None


def faults_in(path: Path) -> Iterator[str]:
    name = path.relative_to(SOURCES)
    layer = layer_of(name.as_posix())
    if layer not in LAYERS:
        yield f"src/{name}: its folder is not in the table of layers"
        return
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        include = INCLUDE.match(line)
        if include and (fault := fault_of(layer, include[2], quoted=include[1] == '"')):
            yield f"src/{name}:{number}: {include[2]}: {fault}"


def main() -> None:
    paths = sorted(path for path in SOURCES.rglob("*") if path.suffix in (".h", ".cpp", ".inc"))
    sys.exit("\n".join(fault for path in paths for fault in faults_in(path)) or None)


if __name__ == "__main__":
    main()
