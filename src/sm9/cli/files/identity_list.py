"""Reading the lists of identities that a command names."""

from collections.abc import Iterator

from sm9.cli.errors import Failure, show_path
from sm9.cli.files import inputs
from sm9.formats.centre import identities


def read(source: inputs.Source, path: str) -> Iterator[bytes]:
    """Yield the identities of a list, which must have one."""
    identity = None
    with inputs.about_lines(path):
        for _, identity in identities.read_list(source):
            yield identity
    if identity is None:
        raise Failure(f"{show_path(path)} holds no identity; put one on each line")


def read_deny_list(path: str | None) -> identities.DenyList:
    """Return the list that --deny names, or an empty one."""
    if path is None:
        return identities.DenyList()
    with inputs.about_lines(path), inputs.opened(path) as file:
        return identities.DenyList.read(inputs.Source(file))
