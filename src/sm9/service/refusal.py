"""Why a request, or one item of it, gets no result."""

from sm9.errors import Error, FormatError, Step

# The library's advice names its own calls. These are the same steps for a client.
_STEPS = {
    Step.OPEN_ENVELOPE: "the service opens none, so extract the key and use `sm9 decrypt`",
    Step.DECODE_TEXT: "decode it, and send the base64 of the bytes themselves",
    Step.EXPORT_PUBLIC: "send only the public key, and replace this private one",
}


class Refusal(Error):
    """An HTTP status, and a message that holds no secret."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def status_of(outcome: object) -> int:
    if isinstance(outcome, Refusal):
        return outcome.status
    if isinstance(outcome, Error):
        return 400 if isinstance(outcome, FormatError) else 422
    return 200


def explain(error: Error) -> str:
    return f"{error.cause}; {_STEPS[error.step]}" if error.step in _STEPS else str(error)
