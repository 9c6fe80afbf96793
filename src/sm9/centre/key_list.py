"""Key lists: the JSON Lines that `sm9 extract --ids` writes. See docs/key-centre-formats.md.

Each line stands alone and holds an ordinary key file. Keys under a password share a PBKDF2 salt, so
that it is stretched once, and each has its own random IV.
"""

import contextlib
import json
from collections.abc import Callable, Iterator

from sm9.arguments import as_identity, show_identity
from sm9.centre.issuing import IssuedKey
from sm9.errors import FormatError
from sm9.formats import TextFile, armour, parsed_lines, read_fields, user_pem_writer
from sm9.keys import record_of

KEY_LIST_VERSION = 1
_MOST_MATCHES = 32

_quote = json.JSONEncoder(ensure_ascii=False).encode


class KeyListEncoder:
    """Makes the lines of one key list, whose keys all come from one master key."""

    def __init__(self, password: str | None, dialect: str | None) -> None:
        self._password, self._dialect = password, dialect
        self._to_pem: Callable[[bytes, bytes, int], bytes] | None = None

    def line(self, issued: IssuedKey) -> bytes:
        key, pem = issued
        identity = key.identity or b""
        if pem is None:
            record = record_of(key)
            self._to_pem = self._to_pem or user_pem_writer(record, self._password, self._dialect)
            pem = self._to_pem(record.value, identity, key.hid)
        return (
            f'{{"version":{KEY_LIST_VERSION},"identity":{_quote(identity.decode())},'
            f'"hid":{key.hid},"pem":{_quote(pem.decode())}}}\n'
        ).encode()


def _read_line(line: str) -> tuple[bytes, bytes]:
    match read_fields(line):
        case {"version": 1, "identity": str(name), "pem": str(pem)}:
            with contextlib.suppress(UnicodeError):  # JSON can hold half of a surrogate pair.
                return as_identity(name), pem.encode()
        case {"version": int(version)} if version != KEY_LIST_VERSION:
            raise FormatError(
                f"this release reads key lists of version {KEY_LIST_VERSION} only; upgrade sm9"
            )
    raise FormatError("this is not a whole entry of a key list; each takes one line, unchanged")


def read_key_list(file: TextFile) -> Iterator[tuple[bytes, bytes]]:
    """Yield each identity with its PEM file."""
    return (entry for _, entry in parsed_lines(file, _read_line))


def _differ(noted: object, wanted: object) -> bool:
    return None not in (noted, wanted) and noted != wanted


def find_in_key_list(
    file: TextFile, identity: bytes | None, hid: int | None, holder: str | None
) -> list[bytes]:
    """Return the files of one identity, which need not be named if no other could be meant.

    Joined lists can hold several. Those with another `hid`, or wrapped to another SM2 key than the
    one with the fingerprint `holder`, are passed over.
    """
    found: dict[bytes, bytes] = {}
    for name, pem in read_key_list(file):
        if identity not in (None, name):
            continue
        _, noted_hid, wrapped_to = armour.decode_notes(pem.decode())
        if _differ(noted_hid, hid) or _differ(wrapped_to, holder):
            continue
        found[pem] = name
        if len(set(found.values())) > 1:
            raise FormatError("this is a list of several users' keys; pick one with --id")
        if len(found) > _MOST_MATCHES:
            raise FormatError(
                f"the list has over {_MOST_MATCHES} keys for {show_identity(name)}; give the one "
                "that is meant a file of its own"
            )
    if not found:
        whose = "" if identity is None else f" for {show_identity(identity)}"
        purpose = "" if hid is None else f" with hid {hid}"
        wrapped = "" if holder is None else " that is wrapped to the SM2 key given"
        raise FormatError(
            f"the list has no key{whose}{purpose}{wrapped}; check the spelling and case"
        )
    return list(found)
