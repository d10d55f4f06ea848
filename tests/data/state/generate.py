"""Makes the file of a new version of the saved state: `python tests/data/state/generate.py build/liblowbit.so`.

Files of earlier versions stay as they are. Every later release must open them.
"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent))

from support.c_library import Library, Model, Session  # noqa: E402

VERSION = 1

if __name__ == "__main__":
    output = HERE / f"v{VERSION}.state"
    if not output.exists():
        model = Model(Library(Path(sys.argv[1]).resolve()), HERE.parent / "packed/v1-folder.lowbit", isa="portable")
        session = Session(model, kv="q4_0")
        session.logits(list(range(40, 80)), rows=0)
        session("save", str(output))
