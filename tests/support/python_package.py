"""The Python package of the source tree, on the library beside the program under test."""

import importlib
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ.get("LOWBIT", ROOT / "build/lowbit")).resolve().with_name("liblowbit.so")

# For another interpreter.
VARIABLES = {"PYTHONPATH": str(ROOT / "python"), "LOWBIT_LIBRARY": os.environ.get("LOWBIT_LIBRARY", str(LIBRARY))}


def load():
    os.environ["LOWBIT_LIBRARY"] = VARIABLES["LOWBIT_LIBRARY"]
    sys.path.append(VARIABLES["PYTHONPATH"])
    return importlib.import_module("lowbit")
