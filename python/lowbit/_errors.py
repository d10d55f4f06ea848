class Error(Exception):
    """Any failure of the library, except a lack of memory, which is a MemoryError."""


class InputError(Error, ValueError):
    """A file, name, text, token or option that cannot be used."""


class CancelledError(Error):
    """The session was closed during the call."""
