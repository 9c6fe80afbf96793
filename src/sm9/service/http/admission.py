"""What a request needs to be worked on: a token, a size, room in its queue, and a client."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from typing import TypeVar

from fastapi import Request

from sm9.service import limits
from sm9.service.access.policy import AccessPolicy, Caller
from sm9.service.wire import Refusal
from sm9.service.work.queues import Queue

T = TypeVar("T")


def authenticate(request: Request, policy: AccessPolicy, endpoint: str, scope: str) -> Caller:
    kind, _, secret = request.headers.get("authorization", "").partition(" ")
    client = request.client.host if request.client else ""
    return policy.authenticate(
        secret.strip() if kind.lower() == "bearer" else "", client, endpoint, scope
    )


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


async def while_connected(request: Request, work: Coroutine[None, None, T]) -> T:
    """Await the work for a request whose body has been read. Cancel it if the client hangs up."""

    async def hang_up() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.create_task(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise Refusal(400, "the connection closed before the answer")
        return working.result()
    finally:
        working.cancel()
        watching.cancel()
