"""JSON to and from the library. A Pydantic model is known by its methods, so Pydantic need not be installed."""

import json
from collections.abc import Mapping
from typing import Any, Protocol


class PydanticModel(Protocol):
    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...

    @classmethod
    def model_validate_json(cls, json_data: str) -> Any: ...


Schema = Mapping[str, Any] | type[PydanticModel]


def is_pydantic_model(value: object) -> bool:
    return isinstance(value, type) and hasattr(value, "model_json_schema")


def as_json(value: object) -> bytes:
    """A Pydantic model's class is written as its schema."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=plain).encode()


def plain(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if is_pydantic_model(value):
        return value.model_json_schema()
    raise TypeError(f"a {type(value).__name__} in messages, tools or a schema cannot be written as JSON")


def c_schema(schema: Schema | None) -> bytes | None:
    if schema is None:
        return None
    if not isinstance(schema, Mapping) and not is_pydantic_model(schema):
        raise TypeError(f"schema must be a dict or the class of a Pydantic model, not {type(schema).__name__}")
    return as_json(schema)


def parse_as(schema: Schema, text: str) -> Any:
    return json.loads(text) if isinstance(schema, Mapping) else schema.model_validate_json(text)
