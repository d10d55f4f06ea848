"""Checks that includes point down, that only os/ knows the system, and that models name no instruction set."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"

# From the top. Kernels lie below formats and io, so they never see a file format.
LAYERS = [
    *("cli", "server", "capi", "lab/compare", "lab/quantize", "lab/eval", "lab/selftest"),
    *("chat", "engine", "convert", "model", "text", "io", "ops", "formats", "kernels", "layout", "base", "os"),
]
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')
# The standard library's headers have no ending, and so any other header that is not among these is the system's.
LIBRARY_HEADER = re.compile(
    r"\w+|(CLI|boost|curl|fmt|nlohmann|openssl|sanitizer|kernels)/.+|\w*intrin\.h|(arm|wasm)_\w+\.h"
    r"|(histedit|jerror|jpeglib|lowbit|page_files|pcre2|png|utf8|utf8proc|xxhash)\.h"
)
SYSTEM_USES = {
    r'"/?(proc|sys)/': "only os/ reads /proc and /sys",
    r"__linux__|__APPLE__|__ANDROID__|_WIN32|__EMSCRIPTEN__": "only os/ asks which system this is",
    r"getenv\(": "use os::variable, which gives UTF-8",
    r"\.native\(\)|fopen\(": "a path's narrow form is string(), which is UTF-8; open a file by its path",
    r"std::fmaf?\(": "the C library's fma is inexact on MinGW",
}
ISA_HEADER = re.compile(r"kernels/.+/.+|\w*intrin\.h|arm_\w+\.h")


def layer_of(path: str) -> str:
    return "/".join(path.split("/")[: 2 if path.startswith("lab/") else 1])


def fault_of(layer: str, header: str, quoted: bool) -> str | None:
    target = layer_of(header)
    if layer == "model" and ISA_HEADER.fullmatch(header):
        return "a model must not name an instruction set"
    if layer != "os" and not quoted and not LIBRARY_HEADER.fullmatch(header):
        return "only os/ includes the system's headers"
    if layer != "os" and target == "os" and header.count("/") > 1:
        return "include the interface in os/, and not a port"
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
        for pattern, rule in SYSTEM_USES.items():
            if layer != "os" and re.search(pattern, line):
                yield f"src/{name}:{number}: {rule}"


def main() -> None:
    paths = sorted(path for path in SOURCES.rglob("*") if path.suffix in (".h", ".cpp", ".inc"))
    sys.exit("\n".join(fault for path in paths for fault in faults_in(path)) or None)


if __name__ == "__main__":
    main()
