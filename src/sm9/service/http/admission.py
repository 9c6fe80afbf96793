"""What a request passes before any work: its token, its size, and room in its queue."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from fastapi import Request

from sm9.service import limits
from sm9.service.access import tokens
from sm9.service.refusal import Refusal
from sm9.service.work.queues import Queue


def authenticate(request: Request, entries: Sequence[tokens.Entry], scope: str) -> tokens.Entry:
    kind, _, token = request.headers.get("authorization", "").partition(" ")
    entry = tokens.find(entries, token.strip()) if kind.lower() == "bearer" else None
    if entry is None:
        challenge = {"WWW-Authenticate": "Bearer"}
        raise Refusal(401, "send a valid token as `Authorization: Bearer TOKEN`", challenge)
    if scope not in entry.scopes:
        raise Refusal(403, f"this token lacks the {scope} scope")
    return entry


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise Refusal(413, f"the body is over the limit of {limits.BODY_BYTES} bytes")


async def _receive(request: Request, queue: Queue, body: bytearray) -> None:
    while True:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise Refusal(400, "the connection closed before the end of the body")
        chunk = message.get("body", b"")
        _check_size(len(body) + len(chunk))
        queue.reserve(len(chunk))
        body += chunk
        if not message.get("more_body"):
            return


@contextlib.asynccontextmanager
async def admitted_body(request: Request, queue: Queue) -> AsyncIterator[bytearray]:
    """Read a body, which counts against the queue's bytes from its first chunk to the answer."""
    declared = int(request.headers.get("content-length", 0))
    _check_size(declared)
    queue.check_room(declared)
    body = bytearray()
    try:
        try:
            await asyncio.wait_for(_receive(request, queue, body), limits.BODY_SECONDS)
        except asyncio.TimeoutError:
            raise Refusal(408, f"the body took over {limits.BODY_SECONDS} seconds") from None
        yield body
    finally:
        queue.release(len(body))
