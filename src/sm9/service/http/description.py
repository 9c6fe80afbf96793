"""The OpenAPI description.

FastAPI would read and validate a whole body before the token, the limits and the queue had their
say, and would fail a batch for one item. So the routes parse for themselves, and are described
here from the same classes.
"""

import functools
from collections.abc import Awaitable, Callable, Iterable
from types import UnionType
from typing import get_args

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import models_json_schema

from sm9.service import limits
from sm9.service.access.tokens import METRICS_SCOPE
from sm9.service.messages import Failure, Item, Result
from sm9.service.work.tasks import Endpoint

Handler = Callable[[Request], Awaitable[Response]]

_REFERENCE = "#/components/schemas/{model}"
_FAILURES = {
    400: "The body is malformed.",
    401: "The token is missing or unknown.",
    403: "The token, the deny list or the device table forbids it, or the master key is earlier.",
    408: f"The body took over {limits.BODY_SECONDS} seconds to arrive.",
    413: f"Over {limits.BODY_BYTES} bytes, or over {limits.BATCH_ITEMS} items.",
    422: "A signature, ciphertext, capsule, message, state or confirmation was rejected.",
    429: "The queue is full.",
    500: "The server failed.",
    503: "The audit log or the access log cannot be written.",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


@functools.cache
def _batch_of(item: type[Item]) -> type[BaseModel]:
    items = list[item], Field(max_length=limits.BATCH_ITEMS)  # type: ignore[valid-type]
    return create_model(f"{item.__name__}Batch", __config__=ConfigDict(extra="forbid"), items=items)


@functools.cache
def _results_of(result: type[Result] | UnionType) -> type[BaseModel]:
    name = (result if isinstance(result, type) else get_args(result)[0]).__name__
    entries = list[result | Failure]  # type: ignore[valid-type]
    results = entries, Field(description="One for each item, in order.")
    return create_model(f"{name}Results", results=results)


def _failures(statuses: Iterable[int] = ()) -> dict[int | str, dict[str, object]]:
    """Describe the failures of a route that needs a token."""
    responses: dict[int | str, dict[str, object]] = {
        status: {"model": Failure, "description": _FAILURES[status]}
        for status in sorted({401, 403, *statuses})
    }
    if 429 in responses:
        responses[429]["headers"] = _RETRY_AFTER
    return responses


def add_metrics(app: FastAPI, handler: Handler) -> None:
    """Add the one route whose answer is not JSON, though its failures are."""
    app.get(
        "/metrics",
        operation_id="metrics",
        summary="Prometheus metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **_failures()},
        openapi_extra={"security": [{"token": [METRICS_SCOPE]}]},
    )(handler)


def add_endpoint(app: FastAPI, endpoint: Endpoint, many: bool, handler: Handler) -> None:
    """Add an endpoint's route for one item, or for many."""
    statuses = [400, 408, 413, 429]
    if not many:
        statuses += [422, 500, *[503] * (endpoint.issues_keys or endpoint.uses_keys)]
    body = _batch_of(endpoint.item) if many else endpoint.item
    content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model=body.__name__)}}}
    app.post(
        "/v1/" + "batch/" * many + endpoint.name,
        operation_id="batch-" * many + endpoint.name,
        summary=endpoint.name + " many items" * many,
        description=endpoint.run.__doc__,
        tags=[endpoint.scheme],
        response_model=_results_of(endpoint.result) if many else endpoint.result,
        responses=_failures(statuses),
        openapi_extra={
            "security": [{"token": [endpoint.scope]}],
            "requestBody": {"required": True, "content": content},
        },
    )(handler)


def complete(app: FastAPI, endpoints: Iterable[Endpoint]) -> dict[str, object]:
    """Return the app's description, with the parts that the routes above refer to."""
    _, bodies = models_json_schema(
        [(_batch_of(endpoint.item), "validation") for endpoint in endpoints],
        ref_template=_REFERENCE,
    )
    description = app.openapi()
    components = description["components"]
    components["schemas"].update(bodies["$defs"])
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return description
