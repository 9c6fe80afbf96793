"""Loading the keys that a command names."""

from collections.abc import Callable
from typing import Any, TypeVar

from sm9 import limits
from sm9.cli import errors
from sm9.cli.files import inputs
from sm9.cli.files.passwords import Passwords
from sm9.errors import FormatError

K = TypeVar("K")


def is_key_list(source: inputs.Source) -> bool:
    """Say whether a file was written by `sm9 extract --ids`, or holds some lines of such a file."""
    # An envelope's recipients may hold any text, but a zero byte comes before them.
    return b'"pem":' in source.peek(1 << 17).partition(b"\0")[0]


def read(source: inputs.Source, path: str, identity: bytes | None = None) -> bytes:
    """Return the content of a key file, or the PEM of one identity in a key list."""
    if is_key_list(source):
        from sm9.cli.files import key_list

        return key_list.find(source, path, identity)
    limit = limits.KEY_FILE_BYTES
    return source.read_within(
        limit, FormatError(f"a key file has at most {limit} bytes; check which file was given")
    )


def load(
    loader: Callable[..., K], path: str, passwords: Passwords | None = None, **known: Any
) -> K:
    """Load a key by a class's `load`, or by `sm9.load_key`, passing on the `known` keywords.

    A password is asked for only if the file is encrypted. A public key needs no `passwords`.
    """
    with errors.about(path):
        with inputs.source(path) as source:
            if "identity" not in known and is_key_list(source):
                raise FormatError(
                    "this is a key list, which holds only SM9 users' keys; "
                    "check which file was given"
                )
            data = read(source, path, known.get("identity"))
        if passwords is None:
            return loader(data)
        return passwords.unlock(path, lambda password: loader(data, password, **known))


def user_key_options(identity: bytes | None, hid: int | None, public: str | None) -> dict[str, Any]:
    """Turn --id, --hid and --public into the keywords with which a user key is loaded."""
    master_public = None if public is None else load(bytes, public)
    return {"identity": identity, "hid": hid, "master_public": master_public}
