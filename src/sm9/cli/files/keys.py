"""Loading the keys that a command names."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypedDict, TypeVar

import sm9
from sm9 import limits
from sm9.cli import errors
from sm9.cli.files import inputs
from sm9.cli.files.passwords import Passwords
from sm9.errors import FormatError

K = TypeVar("K")

if TYPE_CHECKING:
    Master: TypeAlias = sm9.SignMasterKey | sm9.EncryptMasterKey


class Known(TypedDict):
    """The keywords with which a user key is loaded."""

    identity: bytes | None
    hid: int | None
    master_public: bytes | None
    unwrap: "sm9.sm2.PrivateKey | None"


def is_key_list(source: inputs.Source) -> bool:
    """Say whether a file was written by `sm9 extract --ids`, or holds some lines of such a file."""
    # An envelope's recipients may hold any text, but a zero byte comes before them.
    return b'"pem":' in source.peek(1 << 17).partition(b"\0")[0]


def read(source: inputs.Source, path: str, known: Known | None = None) -> bytes:
    """Return the content of a key file, or the PEM of one user in a key list."""
    if not is_key_list(source):
        limit = limits.KEY_FILE_BYTES
        refusal = FormatError(f"a key file has at most {limit} bytes; check which file was given")
        return source.read_within(limit, refusal)
    if known is None:
        raise FormatError(
            "this is a key list, which holds only SM9 users' keys; check which file was given"
        )
    from sm9.cli.files import key_list

    holder = None if known["unwrap"] is None else known["unwrap"].fingerprint()
    return key_list.find(source, path, known["identity"], holder)


def load(
    loader: Callable[..., K],
    path: str,
    passwords: Passwords | None = None,
    known: Known | None = None,
) -> K:
    """Load a key by a class's `load`, or by `sm9.load_key`. Only a user key takes `known`.

    A password is asked for only if the file is encrypted. A public key needs no `passwords`.
    """
    with errors.about(path):
        with inputs.source(path) as source:
            data = read(source, path, known)
        if passwords is None:
            return loader(data)
        keywords = {} if known is None else dict(known)
        return passwords.unlock(path, lambda password: loader(data, password, **keywords))


def load_master(path: str, passwords: Passwords) -> "Master":
    """Load the master key of either scheme."""
    key = load(sm9.load_key, path, passwords)
    if not isinstance(key, sm9.SignMasterKey | sm9.EncryptMasterKey):
        from sm9.keys.base import kind_of

        raise errors.Failure(
            f"{errors.show_path(path)}: this is an {kind_of(key).value}, but a key centre's "
            "private master key is needed; use the file that `sm9 setup` wrote with -o"
        )
    return key


def user_key_options(
    identity: bytes | None,
    hid: int | None,
    public: str | None,
    unwrap: str | None,
    passwords: Passwords,
) -> Known:
    """Read --id, --hid, --public and --unwrap."""
    return Known(
        identity=identity,
        hid=hid,
        master_public=None if public is None else load(bytes, public),
        unwrap=None if unwrap is None else load(sm9.sm2.PrivateKey.load, unwrap, passwords),
    )
