"""Why a request is not answered."""

from fastapi.responses import JSONResponse


class Refusal(Exception):
    """`field` is the part of the request that is at fault, where there is one."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(self.status)
        return JSONResponse({"error": str(self), "field": self.field}, self.status, headers)
