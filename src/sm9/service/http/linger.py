"""Letting a client that is still sending see an early refusal.

Closing a socket with unread data resets it, and most clients then report the reset and not the
413 or 429. So the response goes out whole and at once, but ends only after the rest of the body
has been dropped.
"""

import asyncio
import contextlib

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SECONDS = 5


def lingering(app: ASGIApp) -> ASGIApp:
    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        unread = True

        async def watched_receive() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def drop_body() -> None:
            while unread:
                await watched_receive()

        async def patient_send(message: Message) -> None:
            if unread and message["type"] == "http.response.body" and not message.get("more_body"):
                await send({**message, "more_body": True})
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(drop_body(), _SECONDS)
                message = {"type": "http.response.body"}
            await send(message)

        await app(scope, watched_receive, patient_send)

    return handle
