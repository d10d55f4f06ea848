"""`python -m lowbit` becomes the program that was installed with the package."""

import os
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from lowbit._library import PATH


def places() -> Iterator[Path]:
    # In a build folder, and after `pip install --target`.
    yield PATH.parent / "lowbit"
    yield PATH.parent.parent / "bin/lowbit"
    for package in metadata.distributions(name="lowbit"):
        yield from (Path(file.locate()) for file in package.files or () if file.name == "lowbit")


def main() -> None:
    program = next((place for place in places() if place.is_file()), None)
    if program is None:
        sys.exit("lowbit: error: the package was installed without the program")
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
