"""How bytes, identities, errors and results appear to a client."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sm9.errors import Error, FormatError, Step

# The library's advice names its own calls. These are the same steps for a client.
_STEPS = {
    Step.ADD_MODE: (
        'if the sender chose that mode, add "mode": "{}", and "length" if you know the size of the '
        "message"
    ),
    Step.OPEN_ENVELOPE: "the service opens no envelopes; extract the key and use `sm9 decrypt`",
    Step.DECODE_TEXT: "decode it, and send the base64 of the bytes themselves",
    Step.EXPORT_PUBLIC: "send only the public key, and replace the key pair, which is now exposed",
}
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)

Outcome = Mapping[str, object] | Error
"""What became of an item: its result as a JSON object, or its error."""


class Refusal(Error):
    """An HTTP status, a message that holds no secret, and a header if the status needs one."""

    def __init__(self, status: int, message: str, header: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.header = header


def status_of(outcome: Outcome) -> int:
    if isinstance(outcome, Refusal):
        return outcome.status
    if isinstance(outcome, Error):
        return 400 if isinstance(outcome, FormatError) else 422
    return 200


def explain(error: Error) -> str:
    return error.worded(_STEPS)


class HttpResponse(NamedTuple):
    status: int
    body: bytes
    headers: str = "Content-Type: application/json\r\n"
    """Whole lines, to which the connection adds those that every response has."""


def _as_json(outcome: Outcome) -> Mapping[str, object]:
    if isinstance(outcome, Error):
        return {"error": {"status": status_of(outcome), "message": explain(outcome)}}
    return outcome


def respond(outcome: Outcome) -> HttpResponse:
    response = HttpResponse(status_of(outcome), _ENCODER.encode(_as_json(outcome)).encode())
    if isinstance(outcome, Refusal) and outcome.header:
        return response._replace(headers=f"{response.headers}{outcome.header}\r\n")
    return response


def respond_to_items(outcomes: Sequence[Outcome], is_batch: bool) -> HttpResponse:
    return respond({"results": [*map(_as_json, outcomes)]} if is_batch else outcomes[0])
