from typing import Any


class ApiError(Exception):
    """A refusal or failure, with its HTTP status. `code` and `param` are as in OpenAI's errors."""

    def __init__(self, status: int, message: str, code: str | None = None, param: str | None = None) -> None:
        # With all four as its arguments, it can be pickled.
        super().__init__(status, message, code, param)
        self.status, self.message, self.code, self.param = status, message, code, param

    def __str__(self) -> str:
        return self.message

    def in_openai_form(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}

    def as_line(self) -> dict[str, Any]:
        return {"error": self.message, "status": self.status}


def invalid(field: str, complaint: str) -> ApiError:
    return ApiError(400, f"'{field}' {complaint}", "invalid_value", field)


def unsupported(field: str, complaint: str = "may change the answer, and is not supported; leave it out") -> ApiError:
    return ApiError(400, f"'{field}' {complaint}", "unsupported_parameter", field)
