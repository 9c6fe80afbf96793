"""From outcomes to HTTP responses."""

from collections.abc import Mapping

import pydantic_core
from fastapi import Response

from sm9.errors import Error
from sm9.service.messages import Cause, Failure, Result
from sm9.service.refusal import Refusal, explain, status_of
from sm9.service.work.tasks import Outcome


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = {"Cache-Control": "no-store", **(headers or {})}
    return Response(pydantic_core.to_json(value), status, headers, "application/json")


def _result(outcome: Outcome) -> Result:
    if isinstance(outcome, Error):
        return Failure(error=Cause(status=status_of(outcome), message=explain(outcome)))
    return outcome


def one(outcome: Outcome) -> Response:
    headers = outcome.headers if isinstance(outcome, Refusal) else None
    return as_json(_result(outcome), status_of(outcome), headers)


def many(outcomes: list[Outcome]) -> Response:
    return as_json({"results": list(map(_result, outcomes))})
