"""Why a request is not answered."""

import re

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from popnet.errors import PopnetError

_OPTION = r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)"


class Refusal(Exception):
    """`field` is the part of the request that is at fault, where there is one."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(self.status)
        return JSONResponse({"error": str(self), "field": self.field}, self.status, headers)


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = next((part for part in first["loc"][1:] if isinstance(part, str)), None)
        return Refusal(422, f"{field or 'The request'}: {first['msg']}.", field)
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, f"{error.detail}.")
    if isinstance(error, OSError):
        return Refusal(507, f"The server could not store or read a file: {error.strerror}.")
    if not isinstance(error, PopnetError):
        return Refusal(500, "The server failed. Its terminal says why.")
    # The verbs name a command's options, which here are fields.
    options = [name.replace("-", "_") for name in re.findall(_OPTION, str(error))]
    named = re.match(r'The (\w+) (?:"|is not UTF)', str(error))
    message = re.sub(_OPTION, lambda option: option[1].replace("-", "_"), str(error).replace("a table, or ", ""))
    return Refusal(422, message, named[1] if named else options[0] if len(set(options)) == 1 else None)
