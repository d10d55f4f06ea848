"""Language models with 1 to 8 bit weights, on the CPU. docs/reference/python.md is the manual."""

from lowbit._arrays import Matrix, cast, decode, encode, formats
from lowbit._errors import CancelledError, Error, InputError
from lowbit._library import library as _c
from lowbit._model import Model
from lowbit._options import ChatOptions, GenerateOptions, SessionOptions
from lowbit._pictures import image
from lowbit._reply import Event, Reply, ToolCall
from lowbit._request import Request
from lowbit._scheduler import Scheduler, SchedulerStatus
from lowbit._session import Scores, Session
from lowbit._stream import Stream
from lowbit._text import ModelInfo

__version__: str = _c.lowbit_version().decode()
__all__ = [
    "CancelledError",
    "ChatOptions",
    "Error",
    "Event",
    "GenerateOptions",
    "InputError",
    "Matrix",
    "Model",
    "ModelInfo",
    "Reply",
    "Request",
    "Scheduler",
    "SchedulerStatus",
    "Scores",
    "Session",
    "SessionOptions",
    "Stream",
    "ToolCall",
    "cast",
    "decode",
    "encode",
    "formats",
    "image",
]
