"""The JSON Lines file of `sm9 extract --ids`. See docs/commands.md.

Each line stands alone and holds an ordinary PEM key file. The keys of one run share a PBKDF2 salt,
so the password is stretched once, and each has its own random IV.
"""

import itertools
import json
from collections.abc import Iterator

import sm9
from sm9.arguments import show_identity
from sm9.cli.files import inputs
from sm9.errors import FormatError
from sm9.formats.keyfiles.keys import user_pem_writer
from sm9.formats.keyfiles.records import KeyRecord, Kind
from sm9.formats.streams import Writable

VERSION = 1


def write(
    keys: "Iterator[sm9.SignKey | sm9.EncryptKey]",
    file: Writable,
    password: str | None,
    dialect: str | None,
) -> int:
    """Write one or more keys of the same master key, and return their number."""
    first = next(keys)
    kind = Kind.SIGN_USER if isinstance(first, sm9.SignKey) else Kind.ENCRYPT_USER
    point, public = first.to_bytes()[1:], first.master_public_key().to_bytes()[1:]
    to_pem = user_pem_writer(KeyRecord(kind, point, public), password, dialect)
    quote = json.JSONEncoder(ensure_ascii=False).encode
    count = 0
    for key in itertools.chain([first], keys):
        name, hid = key.identity or b"", key.hid
        identity, pem = quote(name.decode()), quote(to_pem(key.to_bytes()[1:], name, hid).decode())
        line = f'{{"version":{VERSION},"identity":{identity},"hid":{hid},"pem":{pem}}}\n'
        file.write(line.encode())
        count += 1
    return count


def entries(source: inputs.Source, path: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield each identity with its PEM file."""
    for number, line in inputs.lines(source, path):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            if entry["version"] != VERSION:
                problem = f"this release reads key lists of version {VERSION} only; upgrade sm9"
                raise inputs.line_failure(path, number, problem)
            yield entry["identity"].encode(), entry["pem"].encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = "this is not a whole entry of a key list; each takes one line, unchanged"
            raise inputs.line_failure(path, number, problem) from None


def find(source: inputs.Source, path: str, identity: bytes | None) -> bytes:
    """Return the PEM file of an identity, which need not be named if the list has no other."""
    if identity is None:
        found = list(itertools.islice(entries(source, path), 2))
        if len(found) != 1:
            raise FormatError("this is a list of several users' keys; pick one with --id")
        return found[0][1]
    for name, pem in entries(source, path):
        if name == identity:
            return pem
    raise FormatError(
        f"the list has no key for {show_identity(identity)}; check the spelling and case"
    )
