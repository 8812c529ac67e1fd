"""What every request must pass: our own host and origin, the token, and a size limit."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from newcomb.output.templating import content_policy, render


def refusal(request: Request, status: int, code: str, message: str) -> Response:
    """Answer a program with JSON and a person with a page."""
    if request.scope["path"].startswith(("/api/", "/openapi")):
        return JSONResponse({"code": code, "message": message}, status)
    return HTMLResponse(render("web/refusal.html", message=message), status)


class Guard:
    """Keeps other users of this computer, and pages open in the browser, from the declarations."""

    def __init__(self, app: ASGIApp, port: int, token: str, max_bytes: int) -> None:
        self.app, self.token, self.max_bytes = app, token, max_bytes
        self.hosts = {f"{host}:{port}".removesuffix(":80") for host in ("127.0.0.1", "localhost")}
        # Browsers share cookies between the ports of one host.
        self.cookie = f"newcomb_{port}"
        self.too_large = (
            f"The upload is larger than this server's limit of {max_bytes / 2**20:g} MB "
            "(--max-upload-mb)."
        )

    def _is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self.token.encode())

    def _intercept(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        if (
            host not in self.hosts
            or request.headers.get("origin", f"http://{host}") != f"http://{host}"
        ):
            return refusal(
                request,
                403,
                "foreign_request",
                "This server answers only its own pages, on this computer.",
            )
        if request.method == "GET" and self._is_token(request.query_params.get("token", "")):
            # The token moves from the address, which the browser remembers, to a cookie.
            response = RedirectResponse("/", 303)
            # A strict cookie would be held back if another page linked here. No GET changes
            # anything, and the origin of every other request is checked.
            response.set_cookie(self.cookie, self.token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not (self._is_token(bearer) or self._is_token(request.cookies.get(self.cookie, ""))):
            return refusal(
                request,
                401,
                "no_token",
                "Open the address that newcomb serve printed, with its token.",
            )
        length = request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > self.max_bytes:
            return refusal(request, 413, "over_limit", self.too_large)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send) if scope["type"] == "lifespan" else None
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.max_bytes:
                raise HTTPException(413, self.too_large)
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {
                        "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'none'",
                        "Cache-Control": "no-store",
                        "Referrer-Policy": "same-origin",
                        "X-Content-Type-Options": "nosniff",
                    }
                )
            await send(message)

        return await (self._intercept(Request(scope)) or self.app)(scope, counted, hardened)
