"""Accepting connections, no more than there are descriptors for, and closing the idle ones.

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

if sys.platform != "win32":
    import resource

_log = logging.getLogger("sm9.service")

_PAUSE_SECONDS = 0.01
_LINGER_SECONDS = 5


def _connection_limit() -> int:
    """Leave a quarter of the descriptors, and a few, to logs and reloads."""
    if sys.platform != "win32":
        descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if descriptors != resource.RLIM_INFINITY:
            return max(1, min(limits.CONNECTIONS, descriptors * 3 // 4 - 16))
    return limits.CONNECTIONS


class IdleTimer:
    """Cancels a connection's task once the client has kept the server waiting too long."""

    def __init__(self) -> None:
        self.task: asyncio.Task[None]
        self.idle_since = math.inf
        self._handle: asyncio.TimerHandle | None = None

    def start(self, reading: float = 0, keep_alive: float = 0) -> None:
        """Wait for a request's head, once the client has had `reading` seconds for an answer."""
        self.stop()
        self.idle_since = time.monotonic() + reading
        delay = reading + keep_alive + limits.REQUEST_HEAD_SECONDS
        self._handle = asyncio.get_running_loop().call_later(delay, self.task.cancel)

    def stop(self) -> None:
        self.idle_since = math.inf
        if self._handle is not None:
            self._handle.cancel()


def _with_idle_timer(app: ASGIApp, keep_alive: int) -> ASGIApp:
    """Stop a connection's timer from a request's head until its answer begins."""

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        timer: IdleTimer = scope["state"]["timer"]

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                size = int(dict(message["headers"]).get(b"content-length", 0))
                timer.start(size / limits.ANSWER_BYTES_PER_SECOND, keep_alive)
            await send(message)

        timer.stop()
        # uvicorn keeps its own scope, from which it knows to leave out the body.
        routed = {**scope, "method": "GET"} if scope["method"] == "HEAD" else scope
        await app(routed, receive, timed_send)

    return handle


def _with_lingering_close(app: ASGIApp) -> ASGIApp:
    """Close the connection after an answer that leaves a body unread, but not at once.

    Closing a socket with unread data resets it, and most clients then report the reset and not the
    413 or 429. So the answer goes out whole, but ends only once the rest of the body is dropped.
    """

    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        unread = b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0

        async def watched_receive() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def drop_body() -> None:
            while unread:
                await watched_receive()

        async def lingering_send(message: Message) -> None:
            if unread and message["type"] == "http.response.start":
                message = {**message, "headers": [*message["headers"], (b"connection", b"close")]}
            elif unread and not message.get("more_body"):
                await send({**message, "more_body": True})
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(drop_body(), _LINGER_SECONDS)
                message = {"type": "http.response.body"}
            await send(message)

        await app(scope, watched_receive, lingering_send)

    return handle


class _Protocol(H11Protocol):
    def __init__(self, server: uvicorn.Server, timer: IdleTimer) -> None:
        super().__init__(server.config, server.server_state, {"timer": timer})
        self.lost = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()
        super().connection_lost(exc)


class Server(uvicorn.Server):
    def __init__(
        self, app: ASGIApp, listener: socket.socket, tls: Tls | None, keep_alive: int
    ) -> None:
        config = uvicorn.Config(
            _with_idle_timer(_with_lingering_close(app), keep_alive),
            workers=1,  # uvicorn would otherwise read WEB_CONCURRENCY.
            timeout_keep_alive=keep_alive,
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
        self._open: set[IdleTimer] = set()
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
            while len(self._open) >= self._limit:
                self._warn_once(
                    f"{self._limit} connections are open, which is the limit; "
                    "new ones wait, or take the place of idle ones"
                )
                await self._make_room()
            timer = IdleTimer()
            timer.task = loop.create_task(self._serve_connection(connection, timer))
            self._open.add(timer)

    async def _make_room(self) -> None:
        """Close the connection that has been idle longest, or else let a moment pass."""
        longest = min(self._open, key=lambda timer: timer.idle_since, default=None)
        if longest and time.monotonic() - longest.idle_since >= limits.EVICTION_SECONDS:
            longest.task.cancel()
            await asyncio.wait([longest.task])
        else:
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _serve_connection(self, connection: socket.socket, timer: IdleTimer) -> None:
        """Last as long as the connection does, and cut it off if cancelled."""
        protocol, transport = _Protocol(self, timer), None
        timer.start()
        try:
            with contextlib.suppress(OSError):  # The TLS handshake may fail.
                transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: protocol, connection, ssl=self._tls.context if self._tls else None
                )
                await protocol.lost.wait()
        finally:
            timer.stop()
            self._open.remove(timer)
            if transport is not None and not protocol.lost.is_set():
                transport.abort()

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            _log.warning("Warning: %s. This warning is not repeated.", warning)
