"""The paths of the routes, and their OpenAPI description."""

from collections.abc import Iterable, Sequence

from pydantic.json_schema import models_json_schema

import sm9
from sm9.service import limits
from sm9.service.access.tokens import METRICS_SCOPE
from sm9.service.messages import RESULTS, object_schema, reference
from sm9.service.work.routes import Route

Json = dict[str, object]

_STATUSES = {
    200: "Success.",
    400: "The body is malformed.",
    401: "The token is missing or unknown.",
    403: "The token, the deny list or the device table forbids it, or the master key is earlier.",
    408: f"The body took over {limits.BODY_SECONDS} seconds to arrive.",
    413: f"Over {limits.BODY_BYTES} bytes, or over {limits.BATCH_ITEMS} items.",
    422: "A signature, ciphertext, capsule, message, state or confirmation was rejected.",
    429: "The queue is full.",
    500: "The server failed.",
    503: "A log cannot be written or, for extraction, the deny list could not be reloaded.",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


def path_of(route: Route, is_batch: bool) -> str:
    return "/v1/" + "batch/" * is_batch + route.name


def _content(schema: object, media_type: str = "application/json") -> Json:
    return {"content": {media_type: {"schema": schema}}}


def _operation(
    name: str, summary: str, success: Json, scope: str = "", failures: Iterable[int] = ()
) -> Json:
    contents = {200: success}
    for status in sorted({401, 403, *failures}) if scope else ():
        headers = {"headers": _RETRY_AFTER} if status == 429 else {}
        contents[status] = _content(reference("Failure")) | headers
    responses = {str(s): {"description": _STATUSES[s], **contents[s]} for s in contents}
    security = [{"token": [scope]}] if scope else []
    return {"operationId": name, "summary": summary, "responses": responses, "security": security}


def _post(route: Route, is_batch: bool) -> Json:
    body: object = reference(route.item.__name__)
    result: object = reference(route.result)
    failures = [400, 408, 413, 429]
    if is_batch:
        items = {"type": "array", "items": body, "maxItems": limits.BATCH_ITEMS}
        body = object_schema(items=items) | {"additionalProperties": False}
        entries = {"type": "array", "items": {"anyOf": [result, reference("Failure")]}}
        result = object_schema(results={**entries, "description": "One for each item, in order."})
    else:
        failures += [422, 500, *[503] * (route.issues_keys or route.acts_as_user)]
    name, summary = "batch-" * is_batch + route.name, route.name + " many items" * is_batch
    return _operation(name, summary, _content(result), route.scope, failures) | {
        "description": route.item.__doc__,
        "tags": [route.scheme],
        "requestBody": {"required": True, **_content(body)},
    }


def describe(routes: Sequence[Route]) -> Json:
    keys = _content({"type": "object", "additionalProperties": reference("MasterPublicKeys")})
    text = _content({"type": "string"}, "text/plain")
    gets = {
        "/v1/keys": _operation("keys", "The master public keys of each scheme served", keys),
        "/health": _operation("health", "Readiness", _content(reference("Health"))),
        "/metrics": _operation("metrics", "Prometheus metrics", text, METRICS_SCOPE),
    }
    paths = {path_of(r, many): {"post": _post(r, many)} for r in routes for many in (False, True)}
    _, items = models_json_schema([(route.item, "validation") for route in routes])
    summary = "SM9 identity-based signatures, encryption and key exchange."
    return {
        "openapi": "3.1.0",
        "info": {"title": "sm9", "version": sm9.__version__, "summary": summary},
        "paths": paths | {path: {"get": operation} for path, operation in gets.items()},
        "components": {
            "schemas": items["$defs"] | RESULTS,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
