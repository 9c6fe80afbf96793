"""Going on past a bad file: naming each failure, and ending with the worst exit status."""

from types import TracebackType

from click import ClickException

from sm9.cli.errors import FAILED, REJECTED, Failure, explain, show_path
from sm9.cli.progress import clear_bar
from sm9.cli.terminal import note
from sm9.errors import DecryptionError, Error, InvalidSignature


class Tally:
    def __init__(self) -> None:
        self.done = 0
        self._failed = 0
        self._status = 0

    def attempt(self, path: str) -> "_Attempt":
        """Return a context in which an error fails only this file."""
        return _Attempt(self, path)

    def fail(self, path: str, error: Error | OSError | ClickException) -> None:
        if isinstance(error, ClickException):
            problem, status = error.message, error.exit_code
        else:
            is_rejected = isinstance(error, InvalidSignature | DecryptionError)
            problem, status = explain(error), REJECTED if is_rejected else FAILED
        place = f"{show_path(path)}: "
        clear_bar()
        note(place + problem.removeprefix(place))
        self._failed += 1
        self._status = max(self._status, status)

    def conclude(self, wanted: str) -> str:
        """Return the number of files in words, or raise if any failed or there were none."""
        if self._failed:
            summary = f"{self._failed} of {_files(self.done + self._failed)} failed, as named above"
            raise Failure(summary, self._status)
        if not self.done:
            raise Failure(f"there is no {wanted}; check which folder was given")
        return _files(self.done)


def _files(count: int) -> str:
    return f"{count} file{'' if count == 1 else 's'}"


class _Attempt:
    def __init__(self, tally: Tally, path: str) -> None:
        self._tally, self._path = tally, path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if not isinstance(error, Error | OSError | ClickException):
            return False
        self._tally.fail(self._path, error)
        return True
