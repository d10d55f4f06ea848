"""Checks that no two files define a type of the same name: the linker would mix up their inline functions."""

import re
import sys
from collections import defaultdict
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"
FILE_LOCAL = re.compile(r"^namespace \{\n.*?^\}  // namespace\n", re.DOTALL | re.MULTILINE)
NAMESPACE = re.compile(r"^namespace (\S+) \{", re.MULTILINE)
DEFINITION = re.compile(r"^(?:struct|class|enum class) (\w+)(?: : [^{]*)? \{", re.MULTILINE)


def main() -> None:
    places: dict[str, set[str]] = defaultdict(set)
    for path in [*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cpp")]:
        text = FILE_LOCAL.sub("", path.read_text(encoding="utf-8"))
        namespace = NAMESPACE.search(text)
        for name in DEFINITION.findall(text):
            places[f"{namespace[1] if namespace else ''}::{name}"].add(str(path.relative_to(SOURCES)))
    faults = [f"{name} is defined in {' and '.join(sorted(files))}" for name, files in places.items() if len(files) > 1]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
