"""viser's server, made to answer its own page alone.

viser listens everywhere, lets any site's page open its websocket, and can publish itself through a tunnel. It has no
hook for requests, so the guard is put in where it starts the websockets library.
"""

import errno
import io
import ipaddress
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import redirect_stdout
from http import HTTPStatus
from typing import Any

import viser
import websockets.asyncio.server as websocket_server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from pointscene_core.errors import InputError, Setting

USUAL_PORT = 8642
_HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?", re.ASCII)


def listen(host: str, port: int | None) -> socket.socket:
    """A listening socket. Without a `port` it has the usual one, or any if that is taken."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", 0) == errno.EADDRINUSE:
            return listen(host, 0)
        raise InputError(
            "cannot listen there: choose another ", Setting("host"), " or ", Setting("port"), f" ({error})"
        ) from error


def key_for(address: str) -> str:
    """The secret that a server at `address` asks for. There is none on loopback."""
    return "" if _is_loopback(address) else secrets.token_urlsafe(18)


class Server(viser.ViserServer):
    """Serves on `listener`, at `url`. With a `key`, only to browsers that have come by that address."""

    def __init__(self, listener: socket.socket, key: str = "") -> None:
        address, port = listener.getsockname()[:2]
        name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else address
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{port}/" + f"?key={key}" * bool(key)
        self._key, self._cookie = key, f"pointscene_{port}={key}"
        serve, guarded = websocket_server.serve, []

        def guarded_serve(handler: Any, *_: Any, process_request: Callable[..., Any], **options: Any) -> Any:
            def answer(connection: ServerConnection, request: Request) -> Response | None:
                return self._refusal(connection, request) or _confined(process_request(connection, request), request)

            guarded.append(True)
            return serve(handler, sock=listener, process_request=answer, **options)

        websocket_server.serve = guarded_serve
        try:
            with redirect_stdout(io.StringIO()):  # its banner has no key
                super().__init__("127.0.0.1", 0, verbose=False)
        finally:
            websocket_server.serve = serve
        if not guarded:
            self.stop()
            raise InputError(f"viser {viser.__version__} cannot be kept from other sites: install the extra `view`")

    def request_share_url(self, verbose: bool = True) -> None:
        """No page can open a tunnel."""

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()

    def _refusal(self, connection: ServerConnection, request: Request) -> Response | None:
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        host = _HOST.fullmatch(hosts[0].lower()) if len(hosts) == 1 else None
        # Another site's name can be made to lead here. It would not have the key.
        if not host or not (self._key or _is_loopback(host[1].strip("[]"))):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open this page as localhost.\n")
        if origins not in ([], [f"http://{host[0]}"]):
            return connection.respond(HTTPStatus.FORBIDDEN, "Other sites cannot use this page.\n")
        if self._key and _same(request.path, f"/?key={self._key}"):
            response = connection.respond(HTTPStatus.SEE_OTHER, "")
            response.headers.update({"Location": "/", "Set-Cookie": f"{self._cookie}; HttpOnly; SameSite=Lax"})
            return response
        cookies = ";".join(request.headers.get_all("Cookie")).split(";")
        if self._key and not any(_same(cookie.strip(), self._cookie) for cookie in cookies):
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the address that pointscene printed, key and all.\n")
        if request.path != "/":  # a query can point the page to another server, whose scripts it would run
            return connection.respond(HTTPStatus.NOT_FOUND, "The page is at /.\n")
        return None


def _confined(response: Response | None, request: Request) -> Response | None:
    """The page, which may reach no other server and be framed by no other page."""
    if response:
        response.headers["Content-Security-Policy"] = (
            "default-src blob: data: 'unsafe-inline' 'unsafe-eval'; "
            f"connect-src 'self' blob: data: ws://{request.headers['Host']}; frame-ancestors 'none'; form-action 'none'"
        )
    return response


def _is_loopback(name: str) -> bool:
    try:
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
