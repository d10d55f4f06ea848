"""Reads the compile database that CMake leaves in a build folder."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Unit:
    build: Path
    source: Path  # From the project's root.
    arguments: list[str]

    @property
    def object_file(self) -> Path:
        return self.build / self.arguments[self.arguments.index("-o") + 1]


def units_of(build: Path) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    return [
        Unit(Path(entry["directory"]), Path(entry["file"]).resolve().relative_to(ROOT), shlex.split(entry["command"]))
        for entry in entries
    ]
