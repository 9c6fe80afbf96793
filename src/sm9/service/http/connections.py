"""Accepting connections, no more than there are descriptors for, and closing the silent ones.

uvicorn by itself accepts until the process has no descriptor left, and waits for ever for a
request's head. So the accepting is done here, and uvicorn is handed each connection.
"""

import asyncio
import contextlib
import logging
import math
import socket
import sys
import time

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from sm9.service import limits
from sm9.service.http.listener import Tls

_log = logging.getLogger("sm9.service")

_PAUSE_SECONDS = 0.01


def _connection_limit() -> int:
    """Leave a quarter of the descriptors, and a few, to logs, reloads and worker processes."""
    if sys.platform != "win32":
        import resource

        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if descriptors != resource.RLIM_INFINITY:
            return max(1, min(limits.CONNECTIONS, descriptors * 3 // 4 - 16))
    return limits.CONNECTIONS


class _Patience:
    """How long a connection has kept the server waiting. Too long ends the task that holds it."""

    def __init__(self) -> None:
        self.holder: asyncio.Task[None]
        self.silent_since = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def start(self, allowance: float = 0) -> None:
        """Wait for a request, once the client has had `allowance` seconds to read an answer."""
        self.stop()
        self.silent_since = time.monotonic() + allowance
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(allowance + limits.SILENT_SECONDS, self.holder.cancel)

    def stop(self) -> None:
        self.silent_since = math.inf
        if self._timer is not None:
            self._timer.cancel()


def _watching(app: ASGIApp) -> ASGIApp:
    """Stop a connection's clock from a request's head until its answer begins."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        patience: _Patience = scope["state"]["patience"]

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                size = int(dict(message["headers"]).get(b"content-length", 0))
                patience.start(size / limits.ANSWER_BYTES_PER_SECOND)
            await send(message)

        patience.stop()
        await app(scope, receive, timed_send)

    return handle


class _Protocol(H11Protocol):
    def __init__(self, server: uvicorn.Server, patience: _Patience) -> None:
        super().__init__(server.config, server.server_state, {"patience": patience})
        self.lost = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()
        super().connection_lost(exc)


class Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, listener: socket.socket, tls: Tls | None) -> None:
        config = uvicorn.Config(
            _watching(app),
            http="h11",
            lifespan="off",
            ws="none",
            log_level="error",  # Any client could cause warnings without end.
            access_log=False,
            server_header=False,
            proxy_headers=False,  # A header must not choose the address in the logs.
            timeout_graceful_shutdown=limits.DRAIN_SECONDS,
        )
        config.load()
        super().__init__(config)
        self._listener, self._tls = listener, tls
        self._limit = _connection_limit()
        self._held: set[_Patience] = set()
        self._warnings: set[str] = set()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self._listener.setblocking(False)
        self._accepting = asyncio.create_task(self._accept())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._listener.close()
        await super().shutdown()

    async def _accept(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                connection, _ = await loop.sock_accept(self._listener)
            except ConnectionError:
                continue  # The client has gone already.
            except OSError as error:
                self._warn_once(f"cannot accept a connection: {error.strerror}")
                await self._make_room()
                continue
            while len(self._held) >= self._limit:
                self._warn_once(
                    f"{self._limit} connections are open, which is the limit; "
                    "new ones wait, or take the place of silent ones"
                )
                await self._make_room()
            patience = _Patience()
            patience.holder = loop.create_task(self._hold(connection, patience))
            self._held.add(patience)

    async def _make_room(self) -> None:
        """Close the connection that has been silent longest, or else let a moment pass."""
        longest = min(self._held, key=lambda patience: patience.silent_since, default=None)
        if longest and time.monotonic() - longest.silent_since >= limits.CROWDED_SECONDS:
            longest.holder.cancel()
            await asyncio.wait([longest.holder])
        else:
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _hold(self, connection: socket.socket, patience: _Patience) -> None:
        """Last as long as the connection does, and cut it off if cancelled."""
        protocol, transport = _Protocol(self, patience), None
        patience.start()
        try:
            with contextlib.suppress(OSError):  # The TLS handshake may fail.
                transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: protocol, connection, ssl=self._tls.context if self._tls else None
                )
                await protocol.lost.wait()
        finally:
            patience.stop()
            self._held.remove(patience)
            if transport is not None and not protocol.lost.is_set():
                transport.abort()

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            _log.warning("Warning: %s. This is said only once.", warning)
