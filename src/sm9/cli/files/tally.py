"""Going on past a bad file: naming each failure, and ending with the worst exit status."""

import contextlib
from collections.abc import Iterator

from click import ClickException

from sm9.cli.errors import Failure, failure_of, show_path
from sm9.cli.terminal import clear_bar, note
from sm9.errors import Error


class Tally:
    """Counts the files of a run that are done and that failed."""

    def __init__(self) -> None:
        self.done = 0
        self._statuses: list[int] = []  # The exit status of each file that failed.

    @contextlib.contextmanager
    def attempt(self, path: str) -> Iterator[None]:
        """Let an error in the block fail only this file."""
        try:
            yield
        except (Error, OSError, ClickException) as error:
            self.fail(path, error)

    def fail(self, path: str, error: Exception) -> None:
        failure = failure_of(error)
        clear_bar()
        is_named = isinstance(error, OSError) and error.filename == path
        note(failure.message if is_named else f"{show_path(path)}: {failure.message}")
        self._statuses.append(failure.exit_code)

    def conclude(self, wanted: str) -> str:
        """Return the number of files in words, or raise if any failed or there were none."""
        failed = len(self._statuses)
        files = "1 file" if self.done + failed == 1 else f"{self.done + failed} files"
        if failed:
            raise Failure(f"{failed} of {files} failed, as named above", max(self._statuses))
        if not self.done:
            raise Failure(f"there is no {wanted}; check which folder was given")
        return files
