"""One client's connection, whose requests are parsed by httptools and answered in order.

A web framework would cost several times as much as the signature that a request asks for.
"""

import asyncio
import collections
import contextlib
import email.utils
import functools
import http.client
import math
import re
import socket
import ssl
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, cast
from urllib.parse import unquote_to_bytes

import httptools

from sm9.service import limits
from sm9.service.wire import HttpResponse, Refusal, respond

_LINGER_SECONDS = 5
# By default, TLS would cut off a last answer that takes over 30 seconds to read.
_TLS: dict[str, Any] = {"ssl_shutdown_timeout": math.inf} if sys.version_info >= (3, 11) else {}
# Every read is parsed at once, so all connections share a buffer. Its size bounds that work.
_BUFFER = memoryview(bytearray(32 << 10))
# A target's query, and the scheme and host with which a proxy may start it.
_AROUND_PATH = re.compile(rb"^\w+://[^/?]*|\?.*")


class HttpRequest(NamedTuple):
    method: bytes
    path: bytes
    headers: dict[bytes, bytes]
    """By their names in lower case. The values of a repeated header are joined by commas."""
    client: str
    length: int
    """The size of the body, as far as the head declares it."""
    has_body: bool
    keeps_alive: bool
    read: Callable[[], Awaitable[bytes]]
    """Returns the next part of the body, or no bytes at its end. It may raise a Refusal."""


Application = Callable[[HttpRequest], Awaitable[HttpResponse]]


class Connection(asyncio.BufferedProtocol):
    """The parser's callbacks queue up heads and parts of bodies, and one task takes them in turn.

    That task is cancelled when the client hangs up, and cancelling it closes the connection.
    """

    def __init__(self, app: Application, client: str, keep_alive: int) -> None:
        self._app, self._client, self._keep_alive = app, client, keep_alive
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._parser = httptools.HttpRequestParser(self)
        self._target = b""
        self._headers: dict[bytes, bytes] = {}
        self._head_bytes = 0
        """The bytes read since the last head or part of a body. The parser sets them no limit."""
        self._parsed: collections.deque[HttpRequest | bytes] = collections.deque()
        """Heads, and parts of bodies. An empty part ends a body."""
        self._fault: Refusal | None = None
        """Why no more input is parsed."""
        self._waiter: asyncio.Future[None] = self._loop.create_future()
        self._is_paused = self._is_congested = self._has_answered = self._is_draining = False
        self._has_body = self._expects_continue = False
        self._body_deadline = math.inf
        """Finite while the body of the current request has not been read to its end."""
        self.idle_since = time.monotonic()
        """Infinite during a request. After an answer, it allows the client time to read that."""

    def start(self, accepted: socket.socket, tls: ssl.SSLContext | None) -> None:
        self.task = self._loop.create_task(self._serve(accepted, tls))

    def enforce_time_limits(self, now: float) -> None:
        allowed = limits.REQUEST_HEAD_SECONDS
        if self._has_answered:
            allowed = self._keep_alive + (allowed if self._target else 0)
        if now - self.idle_since > (limits.EVICTION_SECONDS if self._is_draining else allowed):
            self.task.cancel()
        elif now > self._body_deadline:
            self._fail(Refusal(408, f"the body took over {limits.BODY_SECONDS} seconds"))

    def drain(self) -> None:
        """Close the connection once the request that is under way, if any, has been answered."""
        self._is_draining = True
        if self.idle_since != math.inf and not self._parsed:
            self._close()

    # The task.

    async def _serve(self, accepted: socket.socket, tls: ssl.SSLContext | None) -> None:
        try:
            # The TLS handshake may fail, or the client go. A task that ended as cancelled would
            # keep its traceback, and with that a body, until a full garbage collection.
            with contextlib.suppress(OSError, asyncio.CancelledError):
                options = _TLS if tls else {}
                await self._loop.connect_accepted_socket(lambda: self, accepted, ssl=tls, **options)
                while await self._answer_one():
                    if self._parsed:  # Other clients get a turn between pipelined requests.
                        await asyncio.sleep(0)
                    while self._is_congested:
                        await self._wait()
                if self._fault or self._body_deadline != math.inf:
                    await self._linger()
                self._close()
                await self._loop.create_future()  # The rest of the answer is still being sent.
        finally:
            if self._transport is not None:
                self._transport.abort()

    async def _answer_one(self) -> bool:
        """Answer the next request, and say whether another may follow."""
        try:
            request = cast(HttpRequest, await self._next())
        except Refusal as refusal:
            self._send(respond(refusal), is_last=True)
            return False
        self.idle_since = math.inf
        if request.has_body:
            self._body_deadline = time.monotonic() + limits.BODY_SECONDS
            self._expects_continue = request.headers.get(b"expect", b"").lower() == b"100-continue"
        response = await self._app(request)
        is_last = not request.keeps_alive or self._is_draining or self._body_deadline != math.inf
        self._send(response, is_last, with_body=request.method != b"HEAD")
        return not is_last

    async def _read(self) -> bytes:
        if self._expects_continue:
            self._expects_continue = False
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self._body_deadline == math.inf or not (part := await self._next()):
            self._body_deadline, part = math.inf, b""
        return cast(bytes, part)

    async def _next(self) -> HttpRequest | bytes:
        while not self._parsed:
            if self._fault:
                raise self._fault
            await self._wait()
        if len(self._parsed) == 1:  # The task has caught up with the client.
            self._set_paused(False)
        return self._parsed.popleft()

    def _wait(self) -> asyncio.Future[None]:
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        if not self._waiter.done():
            self._waiter.set_result(None)

    def _send(self, response: HttpResponse, is_last: bool, with_body: bool = True) -> None:
        status, body, headers = response
        if is_last:
            headers += "Connection: close\r\n"
        head = f"{_start(status, int(time.time()))}{headers}Content-Length: {len(body)}\r\n\r\n"
        self._write(head.encode() + body if with_body else head.encode())
        self._has_answered = True
        self.idle_since = time.monotonic() + len(body) / limits.ANSWER_BYTES_PER_SECOND

    async def _linger(self) -> None:
        """Drop the client's input until it hangs up, or for some seconds.

        Closing a socket with unread data resets it, and most clients then report the reset and not
        the 413 or 429.
        """
        self._fail(Refusal(400, "the connection is closing"))
        self._parsed.clear()
        self._set_paused(False)
        if self._transport and self._transport.can_write_eof():
            self._transport.write_eof()
        await asyncio.sleep(_LINGER_SECONDS)

    # The transport.

    def _write(self, data: bytes) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.write(data)

    def _close(self) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.close()

    def _set_paused(self, is_paused: bool) -> None:
        if self._is_paused != is_paused and (transport := self._transport):
            self._is_paused = is_paused
            (transport.pause_reading if is_paused else transport.resume_reading)()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self.task.cancel()

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        self._wake()

    def get_buffer(self, size_hint: int) -> memoryview:
        return _BUFFER

    def buffer_updated(self, size: int) -> None:
        if self._fault:
            return
        if self._parsed:  # The client is ahead of the task, so it must wait.
            self._set_paused(True)
        self._head_bytes += size
        try:
            self._feed(_BUFFER[:size])
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fail(Refusal(400, f"the request is not valid HTTP/1.1: {error}"))
        if self._head_bytes > limits.REQUEST_HEAD_BYTES:
            self._fail(Refusal(400, f"the head is over {limits.REQUEST_HEAD_BYTES} bytes"))
        self._wake()

    def _fail(self, fault: Refusal) -> None:
        self._fault = self._fault or fault
        self._wake()

    # The parser. It refuses a request with both Transfer-Encoding and Content-Length.

    def _feed(self, data: bytes | memoryview) -> None:
        while True:
            try:
                return self._parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                # Java's client offers HTTP/2 with any request, and the parser then skips the body.
                # So parse that request again, without the offer.
                if self._headers.pop(b"upgrade", None) is None:
                    raise
                version = self._parser.get_http_version().encode()
                lines = [b"%b %b HTTP/%b" % (self._parser.get_method(), self._target, version)]
                lines += map(b": ".join, self._headers.items())
                data = b"\r\n".join([*lines, b"", data[offer.args[0] :]])
                self._parser, self._target, self._headers = type(self._parser)(self), b"", {}

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        name, value, headers = name.lower(), value.rstrip(), self._headers
        headers[name] = b"%b, %b" % (headers[name], value) if name in headers else value

    def on_headers_complete(self) -> None:
        parser, headers = self._parser, self._headers
        if parser.should_upgrade():
            return
        method, path = parser.get_method(), unquote_to_bytes(_AROUND_PATH.sub(b"", self._target))
        length = int(headers.get(b"content-length", 0))
        self._has_body = has_body = length > 0 or b"transfer-encoding" in headers
        stays = parser.should_keep_alive()
        if parser.get_http_version() != "1.1":
            stays, headers[b"expect"] = False, b""
        self._parsed.append(
            HttpRequest(method, path, headers, self._client, length, has_body, stays, self._read)
        )
        self._target, self._headers, self._head_bytes = b"", {}, 0

    def on_body(self, part: bytes) -> None:
        self._head_bytes = 0
        if part:
            self._parsed.append(part)

    def on_message_complete(self) -> None:
        if not self._parser.should_upgrade() and self._has_body:
            self._parsed.append(b"")
            self._headers = {}  # Trailers are not the next request's headers.


@functools.lru_cache(maxsize=16)
def _start(status: int, second: int) -> str:
    """Return the lines with which every response of this status starts, during one second."""
    date = email.utils.formatdate(second, usegmt=True)
    line = f"HTTP/1.1 {status} {http.client.responses[status]}"
    return f"{line}\r\nDate: {date}\r\nCache-Control: no-store\r\n"
