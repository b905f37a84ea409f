"""Access control: every request must have the server's token, and must be same-origin or a navigation."""

import secrets
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_MISSING_TOKEN_MESSAGE = (
    "The token is missing or invalid. Open the full URL that the server printed at startup. "
    "The token changes at every start."
)


def _is_same_origin(request: Request) -> bool:
    """Return whether `request` is same-origin. A cross-site GET navigation is also allowed."""
    headers = request.headers
    server_origin = f"http://{headers['host']}"
    is_navigation = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
    is_cross_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    return headers.get("origin", server_origin) == server_origin and (is_navigation or not is_cross_site)


class AccessMiddleware:
    """Accepts same-origin requests that have the token in their query or cookie, and sets that cookie.

    Args:
        app: The application to protect.
        token: The secret in the URL that the server prints.
        port: The server's port. It is part of the cookie's name, because a browser shares cookies between ports.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app = app
        self._token = token
        self._cookie_name = f"microbelink-token-{port}"

    def _is_valid_token(self, candidate: str) -> bool:
        return secrets.compare_digest(candidate.encode(errors="replace"), self._token.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass the request in `scope`, with `receive` and `send`, to the application, or reject it with status 403."""
        request = Request(scope)
        has_query_token = self._is_valid_token(request.query_params.get("token", ""))
        has_cookie_token = self._is_valid_token(request.cookies.get(self._cookie_name, ""))

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                if has_query_token:
                    headers.append("Set-Cookie", f"{self._cookie_name}={self._token}; HttpOnly; Path=/; SameSite=Lax")
            await send(message)

        handler = self._app
        if not _is_same_origin(request):
            handler = PlainTextResponse("This server accepts only same-origin requests.", HTTPStatus.FORBIDDEN)
        elif not (has_query_token or has_cookie_token):
            handler = PlainTextResponse(_MISSING_TOKEN_MESSAGE, HTTPStatus.FORBIDDEN)
        await handler(scope, receive, send_with_headers)
