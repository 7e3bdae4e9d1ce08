"""Who may ask, checked before anything is read."""

import ipaddress
import secrets

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from popnet.outputs import short_name
from popnet.reports.pages import render
from popnet.web.refusal import Refusal

_MOST_JSON_BYTES = 1 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src 'self' data: blob:; style-src 'unsafe-inline'; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _limited(receive: Receive) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > _MOST_JSON_BYTES:
            raise HTTPException(413, "The request is over the limit of 1 MB")
        return message

    return counted


class Guard:
    """Without a token, only a request that names this machine is let in, which defeats DNS rebinding."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token
        # Cookies ignore ports, so servers with different tokens need different names.
        self._cookie = f"popnet-{short_name(token or '')}"

    def _matches(self, given: str | None) -> bool:
        return bool(self._token and given and secrets.compare_digest(given.encode(), self._token.encode()))

    def _turn_away(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        name, _, port = host.rpartition(":")
        # A proxy may change Host, but a page cannot change what its browser says of it.
        is_own_page = self._token is not None and request.headers.get("sec-fetch-site") == "same-origin"
        if origin is not None and origin.partition("://")[2].lower() != host.lower() and not is_own_page:
            return Refusal(403, "Requests from other sites are refused.").response()
        if self._token is None:
            is_here = is_loopback(name if port.isdigit() else host)
            return None if is_here else Refusal(403, "Without a token, only localhost is answered.").response()
        if self._matches(request.query_params.get("token")):
            response = RedirectResponse("./", 303)  # takes the token out of the address bar
            is_secure = request.headers.get("x-forwarded-proto") == "https"
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax", secure=is_secure)
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if (
            self._matches(bearer)
            or self._matches(request.cookies.get(self._cookie))
            or request.scope["path"] == "/health"
        ):
            return None
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(render("token.html", was_wrong="token" in request.query_params), 401)
        return Refusal(401, "A token is needed. Send Authorization: Bearer TOKEN.").response()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_upload = scope["path"].startswith("/api/uploads/")  # those have their own limit
        await (self._turn_away(Request(scope)) or self._app)(
            scope, receive if is_upload else _limited(receive), send_guarded
        )
