"""From an HTTP request to its handler, and what a request needs before it joins a queue."""

import asyncio
import time
from collections.abc import Sequence

import prometheus_client

from sm9.formats import write_bytes
from sm9.joint import Member
from sm9.service import description, limits, parsing
from sm9.service.access.policy import AccessPolicy, Caller
from sm9.service.access.tokens import METRICS_SCOPE
from sm9.service.http.connection import HttpRequest
from sm9.service.wire import HttpResponse, Refusal, respond
from sm9.service.work.queues import Items, Queue
from sm9.service.work.routes import MEMBER_ROUTES, ROUTES
from sm9.service.work.served_keys import ServedKey, ServedKeys
from sm9.service.work.worker import BatchWorker, server_fault

_NO_ROUTE = "no such route or method; /openapi.json lists the routes for this server's master keys"


class App:
    """Offers the operations of each scheme that has a key."""

    def __init__(
        self, keys: ServedKeys, worker: BatchWorker, policy: AccessPolicy, queue_size: int
    ) -> None:
        self._keys, self._policy, self._metrics = keys, policy, worker.metrics
        is_member = any(isinstance(current.secret, Member) for current, *_ in keys.values())
        routes = [r for r in (MEMBER_ROUTES if is_member else ROUTES) if r.scheme in keys]
        self._queues: dict[bytes, tuple[Queue, bool]] = {}
        """By its path, each operation's queue, and whether that path takes a batch."""
        for route in routes:
            queue = Queue(route, worker, queue_size)
            for is_batch in False, True:
                self._queues[description.path_of(route, is_batch).encode()] = queue, is_batch
        self._pages = {
            b"/v1/keys": respond({scheme: _public_keys(keys[scheme]) for scheme in keys}),
            b"/health": respond({"status": "ok"}),
            b"/openapi.json": respond(description.describe(routes)),
        }

    async def answer(self, request: HttpRequest) -> HttpResponse:
        if operation := self._queues.get(request.path):
            if request.method != b"POST":
                return respond(Refusal(405, _NO_ROUTE, "Allow: POST"))
            return await self._operate(request, *operation)
        if request.path not in self._pages and request.path != b"/metrics":
            return respond(Refusal(404, _NO_ROUTE))
        if request.method not in (b"GET", b"HEAD"):
            return respond(Refusal(405, _NO_ROUTE, "Allow: GET, HEAD"))
        return self._pages.get(request.path) or await self._report_metrics(request)

    async def _operate(self, request: HttpRequest, queue: Queue, is_batch: bool) -> HttpResponse:
        """Read a body, which counts against the queue's bytes until the answer, and submit it."""
        route, body, start = queue.route, bytearray(), time.monotonic()

        def parse() -> Items:
            # The token may have been revoked while the body was on its way.
            caller = self._authenticate(request, route.name, route.scope)
            values = parsing.read_values(body, is_batch)
            return parsing.read_tasks(route, self._keys[route.scheme], self._policy, caller, values)

        response = None
        try:
            self._authenticate(request, route.name, route.scope)
            _check_size(request.length)
            queue.check_room(request.length)
            while part := await request.read():
                _check_size(len(body) + len(part))
                queue.reserve(len(part))
                body += part
            response = await queue.submit(parse, len(body), is_batch)
            self._metrics.latency(route.name).observe(time.monotonic() - start)
        except Refusal as refusal:
            # Its traceback would keep the body alive, in a cycle.
            response = respond(refusal.with_traceback(None))
        except Exception:
            response = respond(server_fault(route.name))
        finally:
            queue.release(len(body))
            # If there is no response, the client has hung up.
            self._metrics.requests(route.name, response.status if response else 400).inc()
        return response

    async def _report_metrics(self, request: HttpRequest) -> HttpResponse:
        try:
            self._authenticate(request, "metrics", METRICS_SCOPE)
        except Refusal as refusal:
            return respond(refusal)
        text = await asyncio.to_thread(prometheus_client.generate_latest, self._metrics.registry)
        return HttpResponse(200, text, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n")

    def _authenticate(self, request: HttpRequest, operation: str, scope: str) -> Caller:
        kind, _, secret = request.headers.get(b"authorization", b"").partition(b" ")
        secret = secret.strip() if kind.lower() == b"bearer" else b""
        return self._policy.authenticate(secret, request.client, operation, scope)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise Refusal(413, f"the body is over the limit of {limits.BODY_BYTES} bytes")


def _public_keys(keys: Sequence[ServedKey]) -> dict[str, object]:
    current, *earlier = (
        {
            "pem": key.public.to_pem().decode(),
            "raw": write_bytes(key.public.to_bytes()),
            "fingerprint": key.fingerprint,
            "hid": key.hid,
        }
        for key in keys
    )
    return {**current, "earlier": earlier}
