"""Who may ask, checked before anything is read."""

import ipaddress
import secrets

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from popnet.web.refusal import Refusal

_MOST_JSON_BYTES = 1 << 20
_COOKIE = "popnet-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data:; style-src 'unsafe-inline'; "
    "script-src 'self'; connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Without a token, only a request that names this machine is let in, which defeats DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        self._limited = RequestBodyLimitMiddleware(app, _MOST_JSON_BYTES)

    def _matches(self, given: str | None) -> bool:
        return bool(self._token and given and secrets.compare_digest(given.encode(), self._token.encode()))

    def _turn_away(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name, _, port = host.rpartition(":")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return Refusal(403, "Requests from other sites are refused.").response()
        if self._token is None:
            is_here = is_loopback(name if port.isdigit() else host)
            return None if is_here else Refusal(403, "Without a token, only localhost is answered.").response()
        if self._matches(request.query_params.get("token")):
            response = RedirectResponse("/", 303)  # takes the token out of the address bar
            response.set_cookie(_COOKIE, self._token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._matches(bearer) or self._matches(request.cookies.get(_COOKIE)) or request.scope["path"] == "/health":
            return None
        return Refusal(401, "A token is needed. Open /?token=TOKEN, or send Authorization: Bearer TOKEN.").response()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Uploads have their own limit.
        admitted = self._app if scope["path"].startswith("/api/uploads/") else self._limited
        await (self._turn_away(Request(scope)) or admitted)(scope, receive, send_guarded)
