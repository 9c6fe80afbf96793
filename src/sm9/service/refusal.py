"""Why a request, or one item of it, gets no result."""

from sm9.errors import Error, FormatError


class Refusal(Error):
    """An HTTP status, and a message that holds no secret."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


def status_of(error: Error) -> int:
    if isinstance(error, Refusal):
        return error.status
    return 400 if isinstance(error, FormatError) else 422
