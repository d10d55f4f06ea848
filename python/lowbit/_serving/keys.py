"""Who may use the ingress."""

import hashlib
import hmac
import os
from pathlib import Path

from lowbit._errors import InputError
from lowbit._serving.errors import ApiError


class Keys:
    """It holds digests alone, so no key reaches Ray's stores by way of it. Without keys, anyone is admitted."""

    def __init__(self, keys: list[str]) -> None:
        self._digests = [hashlib.sha256(key.encode()).digest() for key in keys]

    def __bool__(self) -> bool:
        return bool(self._digests)

    def admit(self, authorization: str | None) -> str:
        """Takes the header, decoded as Latin-1. Returns a name for its key, or raises an ApiError."""
        if not self._digests:
            return ""
        scheme, _, key = (authorization or "").partition(" ")
        digest = hashlib.sha256(key.strip(" \t").encode("latin-1")).digest()
        # Every key is compared, whichever matches.
        matches = sum(hmac.compare_digest(digest, known) for known in self._digests)
        if scheme.lower() != "bearer" or not matches:
            raise ApiError(401, "send a valid key, as 'Authorization: Bearer KEY'", "invalid_api_key")
        return digest.hex()


def read_keys(listed: str | None, file: str | None) -> Keys:
    """From keys with commas between, and a file with one on each line. With neither, from LOWBIT_API_KEY."""
    origin = "api_key"
    if listed is None and file is None:
        origin, listed = "LOWBIT_API_KEY", os.environ.get("LOWBIT_API_KEY")
    if listed is not None and not isinstance(listed, str):
        raise TypeError(f"api_key must be a str, with commas between keys, not {type(listed).__name__}")
    keys = [] if listed is None else [key.strip() for key in listed.split(",")]
    if not all(keys):
        raise InputError(f"{origin} has an empty key; give it keys with commas between, or leave it out")
    return Keys(keys if file is None else keys + keys_in_file(file))


def keys_in_file(path: str) -> list[str]:
    try:
        lines = [line.strip() for line in Path(path).read_text(encoding="utf-8").splitlines()]
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read the api_key_file {path}: {error}") from None
    keys = [line for line in lines if line and not line.startswith("#")]
    if not keys:
        raise InputError(f"{path} holds no API key; write one on each line")
    return keys
