"""Reads a request's JSON, within limits."""

import json
from collections.abc import AsyncIterable
from typing import Any

from lowbit._serving.errors import ApiError

LARGEST_BODY = 16 << 20
DEEPEST_JSON = 128


async def read_body(pieces: AsyncIterable[bytes]) -> dict[str, Any]:
    data = bytearray()
    async for piece in pieces:
        data += piece
        if len(data) > LARGEST_BODY:
            raise ApiError(413, f"the request is larger than {LARGEST_BODY >> 20} MiB")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"send a JSON object: {error}") from None
    if not isinstance(body, dict):
        raise ApiError(400, "send a JSON object")
    if nests_deeper(body, DEEPEST_JSON):
        raise ApiError(400, f"the request nests more than {DEEPEST_JSON} levels deep")
    return body


def nests_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(nests_deeper(member, levels - 1) for member in members)
