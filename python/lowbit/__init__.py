"""Language models with 1 to 8 bit weights, on the CPU. docs/python.md is the manual."""

from lowbit._arrays import Matrix, cast, decode, encode, formats
from lowbit._errors import CancelledError, Error, InputError
from lowbit._library import library as _c
from lowbit._model import Model
from lowbit._options import GenerateOptions, SessionOptions
from lowbit._reply import Reply, Stream
from lowbit._session import Scores, Session
from lowbit._text import ModelInfo

__version__: str = _c.lowbit_version().decode()
__all__ = [
    "CancelledError",
    "Error",
    "GenerateOptions",
    "InputError",
    "Matrix",
    "Model",
    "ModelInfo",
    "Reply",
    "Scores",
    "Session",
    "SessionOptions",
    "Stream",
    "cast",
    "decode",
    "encode",
    "formats",
]
