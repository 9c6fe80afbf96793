"""The JSON Lines file of `sm9 extract --ids`. See docs/commands.md.

Each line stands alone and holds an ordinary PEM key file. The keys of one run share a PBKDF2 salt,
so the password is stretched once, and each has its own random IV.
"""

import itertools
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

from sm9.arguments import show_identity
from sm9.cli.files import inputs
from sm9.errors import FormatError
from sm9.formats.keyfiles import armour
from sm9.formats.streams import Writable

VERSION = 1


def write(keys: Iterator[Any], file: Writable, password: str | None, dialect: str | None) -> int:
    """Write one or more keys of the same master key, and return their number."""
    first = next(keys)
    to_pem = _pem_writer(first, password, dialect)
    quote = json.JSONEncoder(ensure_ascii=False).encode
    count = 0
    for key in itertools.chain([first], keys):
        identity, pem = quote(key.identity.decode()), quote(to_pem(key).decode())
        line = f'{{"version":{VERSION},"identity":{identity},"hid":{key.hid},"pem":{pem}}}\n'
        file.write(line.encode())
        count += 1
    return count


def _pem_writer(sample: Any, password: str | None, dialect: str | None) -> Callable[[Any], bytes]:
    """Return a fast `to_pem` for the keys that share the master key of `sample`.

    Their DER differs only in the point and the IV, which have fixed lengths and places. So the
    general encoder runs on the sample alone, and each key is a copy with those two replaced.
    """
    (block,) = armour.decode(sample.to_pem(dialect=dialect))
    before, _, after = block.body.partition(sample.to_bytes())
    seal: Callable[[bytes], bytes] = bytes
    if password is not None:
        (block,) = armour.decode(sample.to_pem(password, dialect=dialect))
        seal = _sealer(block.body, password)
    label = str(block.label)
    return lambda key: armour.encode_pem(
        label, seal(before + key.to_bytes() + after), key.identity, key.hid
    )


def _sealer(sample: bytes, password: str) -> Callable[[bytes], bytes]:
    """Return a function that encrypts a PKCS#8 key as `sample` was, but under a fresh IV."""
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

    from sm9.formats.keyfiles import pbes2
    from sm9.primitives.padding import BLOCK, pad

    protection, sealed = pbes2.parse(sample)
    before, _, after = sample[: -len(sealed)].rpartition(protection.iv)
    algorithm = protection.start(password.encode(errors="surrogateescape")).algorithm

    def seal(key_info: bytes) -> bytes:
        iv = os.urandom(BLOCK)
        encryptor = Cipher(algorithm, modes.CBC(iv)).encryptor()
        return before + iv + after + encryptor.update(pad(key_info)) + encryptor.finalize()

    return seal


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
