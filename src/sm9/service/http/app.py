"""The routes, and their responses."""

import time
from collections.abc import Mapping, Sequence

import prometheus_client
import pydantic_core
from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

import sm9
from sm9.errors import Error
from sm9.service.access.policy import AccessPolicy
from sm9.service.access.tokens import METRICS_SCOPE
from sm9.service.http import admission, description, parsing
from sm9.service.http.description import Handler
from sm9.service.messages import Cause, Failure, Health, MasterPublicKey, MasterPublicKeys, Result
from sm9.service.wire import Refusal, explain, status_of, write_bytes
from sm9.service.work.centre import AnyCentre, Centres, MemberCentre
from sm9.service.work.operations import ENDPOINTS, MEMBER_ENDPOINTS
from sm9.service.work.queues import Dispatcher, Items, Queue
from sm9.service.work.tasks import Outcome
from sm9.service.work.worker import Metrics


def create_app(centres: Centres, dispatcher: Dispatcher, policy: AccessPolicy) -> FastAPI:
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
    metrics = dispatcher.worker.metrics
    is_member = any(isinstance(current, MemberCentre) for current, *_ in centres.values())
    offered = MEMBER_ENDPOINTS if is_member else ENDPOINTS
    endpoints = [endpoint for endpoint in offered if endpoint.scheme in centres]
    for endpoint in endpoints:
        queue = Queue(dispatcher, endpoint)
        for many in False, True:
            handler = _handler(queue, centres[endpoint.scheme], many, policy, metrics)
            description.add_endpoint(app, endpoint, many, handler)
    app.get(
        "/v1/keys",
        operation_id="keys",
        summary="The master public keys of each scheme served: sign, encrypt, exchange",
        response_model=dict[str, MasterPublicKeys],
    )(_constant({scheme: _public_keys(keys) for scheme, keys in centres.items()}))
    app.get("/health", operation_id="health", summary="Readiness", response_model=Health)(
        _constant(Health(status="ok"))
    )
    description.add_metrics(app, _metrics(policy, metrics))
    app.add_route("/openapi.json", _constant(description.complete(app, endpoints)))
    return app


def _handler(
    queue: Queue, centres: Sequence[AnyCentre], many: bool, policy: AccessPolicy, metrics: Metrics
) -> Handler:
    endpoint = queue.endpoint

    async def answer(request: Request) -> Response:
        def parse(body: bytearray) -> Items:
            # The token may have been revoked while the body was on its way.
            caller = admission.authenticate(request, policy, endpoint.name, endpoint.scope)
            values = parsing.read_values(body, many)
            return parsing.read_tasks(endpoint, centres, policy, caller, values)

        start = time.monotonic()
        admission.authenticate(request, policy, endpoint.name, endpoint.scope)
        async with admission.admitted_body(request, queue) as body:
            outcomes = await admission.while_connected(request, queue.submit(body, parse))
        metrics.latency.labels(endpoint.name).observe(time.monotonic() - start)
        return _respond_many(outcomes) if many else _respond(outcomes[0])

    async def handle(request: Request) -> Response:
        try:
            response = await answer(request)
        except Refusal as refusal:
            response = _respond(refusal.with_traceback(None))
        metrics.requests.labels(endpoint.name, response.status_code).inc()
        return response

    return handle


def _constant(value: object) -> Handler:
    async def handle(request: Request) -> Response:
        return _json(value)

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


def _metrics(policy: AccessPolicy, metrics: Metrics) -> Handler:
    async def handle(request: Request) -> Response:
        try:
            admission.authenticate(request, policy, "metrics", METRICS_SCOPE)
        except Refusal as refusal:
            return _respond(refusal)
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    return handle


async def _no_route(request: Request, error: HTTPException) -> Response:
    message = (
        "no such route or method; /openapi.json lists the routes for this server's master keys"
    )
    return _respond(Refusal(error.status_code, message, dict(error.headers or {})))


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return Response(pydantic_core.to_json(value), status, headers, "application/json")


def _result(outcome: Outcome) -> Result:
    if isinstance(outcome, Error):
        return Failure(error=Cause(status=status_of(outcome), message=explain(outcome)))
    return outcome


def _respond(outcome: Outcome) -> Response:
    headers = outcome.headers if isinstance(outcome, Refusal) else None
    return _json(_result(outcome), status_of(outcome), headers)


def _respond_many(outcomes: list[Outcome]) -> Response:
    return _json({"results": list(map(_result, outcomes))})
