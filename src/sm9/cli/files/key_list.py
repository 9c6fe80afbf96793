"""The JSON Lines file of `sm9 extract --ids`. See docs/commands.md.

Each line stands alone and holds an ordinary key file. Keys under a password share a PBKDF2 salt, so
that it is stretched once, and each has its own random IV.
"""

import json
from collections.abc import Callable, Iterator

import sm9
from sm9.arguments import show_identity
from sm9.cli.files import inputs
from sm9.errors import FormatError
from sm9.formats.keyfiles.keys import find_block, user_pem_writer
from sm9.keys.base import record_of

UserKey = sm9.SignKey | sm9.EncryptKey

VERSION = 1
_MOST_MATCHES = 32

_quote = json.JSONEncoder(ensure_ascii=False).encode


def pem_writer(
    sample: UserKey, password: str | None, dialect: str | None
) -> Callable[[UserKey], bytes]:
    """Return a quick `to_pem` for the keys that share the master key of `sample`."""
    write = user_pem_writer(record_of(sample), password, dialect)
    return lambda key: write(record_of(key).value, key.identity or b"", key.hid)


def line(key: UserKey, pem: bytes) -> bytes:
    identity, file = _quote((key.identity or b"").decode()), _quote(pem.decode())
    return f'{{"version":{VERSION},"identity":{identity},"hid":{key.hid},"pem":{file}}}\n'.encode()


def entries(source: inputs.Source, path: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield each identity with its PEM file."""
    for number, text in inputs.lines(source, path):
        if not text.strip():
            continue
        try:
            entry = json.loads(text)
            if entry["version"] != VERSION:
                problem = f"this release reads key lists of version {VERSION} only; upgrade sm9"
                raise inputs.line_failure(path, number, problem)
            yield entry["identity"].encode(), entry["pem"].encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = "this is not a whole entry of a key list; each takes one line, unchanged"
            raise inputs.line_failure(path, number, problem) from None


def find(
    source: inputs.Source, path: str, identity: bytes | None, hid: int | None, holder: str | None
) -> list[bytes]:
    """Return the files of one identity, which need not be named if no other could be meant.

    Joined lists can hold several. Those with another `hid`, or wrapped to another SM2 key than the
    one with the fingerprint `holder`, are passed over.
    """
    mark = b"\nSM9-Wrapped-To: "
    found: dict[bytes, bytes] = {}
    for name, pem in entries(source, path):
        is_anothers = holder is not None and mark in pem and mark + holder.encode() not in pem
        if identity not in (None, name) or is_anothers:
            continue
        if hid is not None and find_block(pem, None).hid not in (None, hid):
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
