"""Keeps other sites, and other users of this machine, from acting with the user's credentials."""

import hmac

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LOOPBACK = ("127.0.0.1", "localhost")


def guard(token: str) -> Middleware:
    """Check the Host, the Origin and the token. A cookie would go to every port of this host."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        port = request.transport.get_extra_info("sockname")[1] if request.transport else 0
        host = request.headers.get("Host", "")
        if host not in [f"{name}:{port}" for name in _LOOPBACK]:
            return _refuse(403, f"open this page as http://127.0.0.1:{port}/")
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and (origin or request.method not in ("GET", "HEAD")):
            return _refuse(403, "the request did not come from this page")
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if request.path.startswith("/api/") and not hmac.compare_digest(
            given, f"Bearer {token}".encode()
        ):
            return _refuse(401, "open the link that `sealane ui` printed")
        return await handler(request)

    return check


def _refuse(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
