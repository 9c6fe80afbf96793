"""Opening the lists of identities, tables of devices and deny lists that keys are issued by."""

import contextlib
from collections.abc import Iterator

from sm9 import centre
from sm9.arguments import show_identity
from sm9.centre import DenyList
from sm9.cli import options
from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs
from sm9.cli.terminal import note

_WARNINGS_SHOWN = 10


def read_deny_list(path: str | None, charset: str, into: DenyList | None = None) -> DenyList:
    """Return the list that --deny names, or an empty one. It may be added `into` another."""
    deny_list = into or DenyList()
    if path is not None:
        with inputs.parsing(path, None) as file:
            centre.extend_deny_list(deny_list, file, charset)
    return deny_list


def read_devices(path: str, charset: str) -> dict[bytes, bytes]:
    with inputs.parsing(path, None) as file:
        return centre.read_devices(file, charset)


@contextlib.contextmanager
def checked(
    path: str, charset: str, period: str | None, with_keys: bool, deny_list: DenyList
) -> Iterator[centre.CheckedList]:
    """Check a whole list for issuing. Report who is denied, and deny lines that match nobody."""
    options.warn_of_period(period)
    denials = 0

    def on_denied(identity: bytes) -> None:
        nonlocal denials
        if (denials := denials + 1) <= _WARNINGS_SHOWN:
            note(f"Warning: {show_identity(identity)} is on the deny list, and gets no key.")

    with contextlib.closing(centre.CheckedList(deny_list)) as listed:
        with inputs.parsing(path, "Checking") as file:
            listed.fill(centre.read_list(file, charset, period, with_keys), on_denied)
        if denials > _WARNINGS_SHOWN:
            note(f"Warning: {denials - _WARNINGS_SHOWN} more identities are on the deny list.")
        if (earlier := len(listed.unmatched) - _WARNINGS_SHOWN) > 0:
            note(f"Warning: {earlier} of the deny list's earlier lines matched nobody.")
        # The newest lines are the likeliest to hold a slip that nobody has seen yet.
        for number, line in list(listed.unmatched.items())[-_WARNINGS_SHOWN:]:
            note(f"Warning: line {number} of the deny list, {line[:60]!r}, matched nobody.")
        if not listed.count:
            advice = " that is not on the deny list" if denials else "; put one on each line"
            raise Failure(f"{show_path(path)} holds no identity{advice}")
        yield listed
