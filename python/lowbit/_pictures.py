"""Pictures in messages."""

import base64
import os
from pathlib import Path
from typing import Any


def image(file: str | os.PathLike[str] | bytes) -> dict[str, Any]:
    """A part of a message's content, from the path or the bytes of a PNG or JPEG file."""
    data = file if isinstance(file, bytes) else Path(file).read_bytes()
    return {"type": "image_url", "image_url": {"url": "data:;base64," + base64.b64encode(data).decode()}}
