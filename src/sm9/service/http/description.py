"""The OpenAPI description.

FastAPI would read and validate a whole body before the token, the limits and the queue had their
say, and would fail a batch for one item. So the routes parse for themselves, and are described
here from the same classes.
"""

import functools
from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI, Response
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import models_json_schema

from sm9.service import limits
from sm9.service.access.tokens import METRICS_SCOPE
from sm9.service.messages import Failure
from sm9.service.work.operations import Operation

_REFERENCE = "#/components/schemas/{model}"
_FAILURES = {
    400: "The body is malformed.",
    401: "The token is missing or unknown.",
    403: "The token does not allow this.",
    408: f"The body took over {limits.BODY_SECONDS} seconds to arrive.",
    413: f"Over {limits.BODY_BYTES} bytes, or over {limits.BATCH_ITEMS} items.",
    422: "A signature, ciphertext, capsule, message, state or confirmation was rejected.",
    429: "The queue is full.",
    500: "The server failed.",
    503: "The audit log cannot be written.",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


@functools.cache
def _batch_of(item: Any) -> type[BaseModel]:
    items = list[item], Field(max_length=limits.BATCH_ITEMS)
    return create_model(f"{item.__name__}Batch", __config__=ConfigDict(extra="forbid"), items=items)


@functools.cache
def _results_of(result: Any) -> type[BaseModel]:
    results = list[result | Failure], Field(description="One for each item, in order.")
    return create_model(f"{result.__name__}Results", results=results)


def _guarded(scope: str, statuses: Iterable[int] = (), **extra: Any) -> dict[str, Any]:
    """Return the settings of a route that needs a token."""
    responses: dict[int, dict[str, Any]] = {
        status: {"model": Failure, "description": _FAILURES[status]}
        for status in sorted({401, 403, *statuses})
    }
    if 429 in responses:
        responses[429]["headers"] = _RETRY_AFTER
    return {"responses": responses, "openapi_extra": {"security": [{"token": [scope]}], **extra}}


def of_metrics() -> dict[str, Any]:
    """Return the settings of the one route whose answer is not JSON, though its failures are."""
    settings = _guarded(METRICS_SCOPE)
    settings["responses"][200] = {"content": {"text/plain": {"schema": {"type": "string"}}}}
    return {**settings, "response_class": Response}


def of_operation(operation: Operation, many: bool) -> dict[str, Any]:
    """Return the settings of an operation's route for one item, or for many."""
    statuses = [400, 408, 413, 429]
    if not many:
        statuses += [422, 500, *[503] * operation.issues_keys]
    body = _batch_of(operation.item) if many else operation.item
    content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model=body.__name__)}}}
    return {
        "operation_id": "batch-" * many + operation.name,
        "summary": operation.name + " many items" * many,
        "description": operation.run.__doc__,
        "tags": [operation.scheme],
        "response_model": _results_of(operation.result) if many else operation.result,
        **_guarded(operation.scope, statuses, requestBody={"required": True, "content": content}),
    }


def complete(app: FastAPI, operations: Iterable[Operation]) -> dict[str, Any]:
    """Return the app's description, with the parts that the settings above refer to."""
    bodies: list[Any] = [(_batch_of(operation.item), "validation") for operation in operations]
    description = app.openapi()
    components = description["components"]
    components["schemas"].update(models_json_schema(bodies, ref_template=_REFERENCE)[1]["$defs"])
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return description
