"""The routes."""

import time
from collections.abc import Sequence

import prometheus_client
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

import sm9
from sm9.service.access.gate import Gate
from sm9.service.access.tokens import METRICS_SCOPE
from sm9.service.http import admission, description, parsing, responses
from sm9.service.http.description import Handler
from sm9.service.messages import Health, MasterPublicKey, MasterPublicKeys
from sm9.service.metrics import Metrics
from sm9.service.refusal import Refusal
from sm9.service.values import write_bytes
from sm9.service.work.centre import AnyCentre, Centres
from sm9.service.work.operations import OPERATIONS
from sm9.service.work.queues import Dispatcher, Items, Queue


def create_app(centres: Centres, dispatcher: Dispatcher, gate: Gate) -> FastAPI:
    """Offer the operations of each scheme that has a master key."""
    app = FastAPI(
        title="sm9",
        version=sm9.__version__,
        summary="SM9 identity-based signatures, encryption and key exchange.",
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_route},
        # FastAPI would otherwise report requests to any collector that the environment names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    metrics = dispatcher.runner.metrics
    operations = [operation for operation in OPERATIONS if operation.scheme in centres]
    for operation in operations:
        queue = Queue(dispatcher, operation)
        for many in False, True:
            handler = _operation(queue, centres[operation.scheme], many, gate, metrics)
            description.add_operation(app, operation, many, handler)
    app.get(
        "/v1/keys",
        operation_id="keys",
        summary="The master public keys of each scheme served: sign, encrypt, exchange",
        response_model=dict[str, MasterPublicKeys],
    )(_constant({scheme: _public_keys(keys) for scheme, keys in centres.items()}))
    app.get("/health", operation_id="health", summary="Readiness", response_model=Health)(
        _constant(Health(status="ok"))
    )
    description.add_metrics(app, _metrics(gate, metrics))
    app.add_route("/openapi.json", _constant(description.complete(app, operations)))
    return app


def _operation(
    queue: Queue, centres: Sequence[AnyCentre], many: bool, gate: Gate, metrics: Metrics
) -> Handler:
    operation = queue.operation

    async def answer(request: Request) -> Response:
        def parse(body: bytearray) -> Items:
            # The token may have been revoked while the body was on its way.
            caller = admission.authenticate(request, gate, operation.name, operation.scope)
            values = parsing.read_values(body, many)
            return parsing.read_tasks(operation, centres, gate, caller, values)

        start = time.monotonic()
        admission.authenticate(request, gate, operation.name, operation.scope)
        async with admission.admitted_body(request, queue) as body:
            outcomes = await admission.while_connected(request, queue.submit(body, parse))
        metrics.latency.labels(operation.name).observe(time.monotonic() - start)
        return responses.many(outcomes) if many else responses.one(outcomes[0])

    async def handle(request: Request) -> Response:
        try:
            response = await answer(request)
        except Refusal as refusal:
            response = responses.one(refusal.with_traceback(None))
        metrics.requests.labels(operation.name, response.status_code).inc()
        return response

    return handle


def _constant(value: object) -> Handler:
    async def handle(request: Request) -> Response:
        return responses.as_json(value)

    return handle


def _public_key(centre: AnyCentre) -> MasterPublicKey:
    return MasterPublicKey(
        pem=centre.public.to_pem().decode(),
        raw=write_bytes(centre.public.to_bytes()),
        fingerprint=centre.fingerprint,
        hid=centre.hid,
    )


def _public_keys(centres: Sequence[AnyCentre]) -> MasterPublicKeys:
    current, *earlier = map(_public_key, centres)
    return MasterPublicKeys(**current.model_dump(), earlier=earlier)


def _metrics(gate: Gate, metrics: Metrics) -> Handler:
    async def handle(request: Request) -> Response:
        try:
            admission.authenticate(request, gate, "metrics", METRICS_SCOPE)
        except Refusal as refusal:
            return responses.one(refusal)
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    return handle


async def _no_route(request: Request, error: HTTPException) -> Response:
    message = (
        "no such route or method; /openapi.json lists those that this server's master keys allow"
    )
    return responses.one(Refusal(error.status_code, message, dict(error.headers or {})))
