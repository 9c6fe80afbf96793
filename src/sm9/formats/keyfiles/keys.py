"""Reading a key file in any layout, and writing one in the dialect of a chosen peer.

pyasn1 and `cryptography` take longer to import than a signature takes to make, so the modules
that need them are imported where they are used.
"""

import dataclasses

from sm9 import limits
from sm9.arguments import Bytes, as_choice
from sm9.errors import FormatError, PasswordError
from sm9.formats import der
from sm9.formats.keyfiles import armour, bare_keys
from sm9.formats.keyfiles.kinds import PUBLIC_KINDS, SM2_KINDS, USER_KINDS, wrong_kind
from sm9.formats.keyfiles.records import KeyRecord, Kind

DIALECTS = ("gmssl", "gmssl-3.1", "gmsm", "bouncycastle", "openssl")

# GmSSL's PEM labels. Those of private keys are used by 3.1 only, and only when encrypted.
_GMSSL_LABELS = {
    Kind.SIGN_MASTER: "ENCRYPTED SM9 SIGN MASTER KEY",
    Kind.SIGN_PUBLIC: "SM9 SIGN MASTER PUBLIC KEY",
    Kind.SIGN_USER: "ENCRYPTED SM9 SIGN PRIVATE KEY",
    Kind.ENCRYPT_MASTER: "ENCRYPTED SM9 ENC MASTER KEY",
    Kind.ENCRYPT_PUBLIC: "SM9 ENC MASTER PUBLIC KEY",
    Kind.ENCRYPT_USER: "ENCRYPTED SM9 ENC PRIVATE KEY",
}


def read_key(data: Bytes | str, password: str | Bytes | None, kind: Kind | None) -> KeyRecord:
    """Read a key of the given kind, or of whatever kind the file says if that is None."""
    secret = _as_password(password)
    block = find_block(data, kind)
    if bare_keys.is_bare(block.body):
        record = bare_keys.read(block.body, kind)
    else:
        record = _read_der(block.body, secret, kind)
    if kind is not None and record.kind is not kind:
        raise wrong_kind(record.kind, kind)
    if record.kind in USER_KINDS:
        return dataclasses.replace(record, identity=block.identity, hid=block.hid)
    return record


def find_block(data: Bytes | str, kind: Kind | None) -> armour.Block:
    """Return the key in a file, passing over curve parameters and the other half of a key pair."""
    content = _as_bytes(data, "a key", "replace")
    if len(content) > limits.KEY_FILE_BYTES:
        raise FormatError(
            f"the key is over {limits.KEY_FILE_BYTES} bytes long; check which file was given"
        )
    blocks = armour.decode(content)
    private, public, certificates = [], [], []
    for block in dict.fromkeys(blocks):
        if block.label == "CERTIFICATE":
            certificates.append(block)
        elif block.label is None or block.label.endswith("PUBLIC KEY"):
            public.append(block)
        elif block.label.endswith("KEY"):
            private.append(block)
    public = public or certificates[:1]  # A chain starts with its subject's certificate.
    found = (public or private) if kind in PUBLIC_KINDS else (private or public)
    if not found:
        raise FormatError(f"the PEM block {blocks[0].label} is not a key or a certificate")
    if len(found) > 1:
        raise FormatError(f"the file holds {len(found)} keys; give each a file of its own")
    return found[0]


def _read_der(data: bytes, password: bytes | None, kind: Kind | None) -> KeyRecord:
    from sm9.formats.keyfiles import containers

    layout = containers.layout_of(data)
    if layout != "pkcs8-encrypted":
        return containers.read(data, layout)
    if kind is not None and kind in PUBLIC_KINDS:
        raise FormatError(
            f"this is an encrypted private key, but an {kind.value} is needed; "
            "use the public key's file, or export the public key from this one"
        )
    from sm9.formats.keyfiles import pbes2

    return containers.read(pbes2.decrypt(data, password), "pkcs8")


def write_der(record: KeyRecord, password: str | Bytes | None, dialect: str | None) -> bytes:
    """Write a key as DER. The default dialect is GmSSL 3.2's."""
    from sm9.formats.keyfiles import sm9_keys

    dialect = _as_dialect(dialect, record.kind)
    if password is None and record.kind not in SM2_KINDS:
        # GmSSL reads PKCS#8 around an SM9 key only when it is encrypted.
        if dialect.startswith("gmssl"):
            return sm9_keys.write_sequence(record)
        if dialect == "gmsm" and record.kind in PUBLIC_KINDS:
            return der.encode(der.BIT_STRING, b"\0\x04" + record.value)
    return _write_block(record, password, dialect)[1]


def write_pem(record: KeyRecord, password: str | Bytes | None, dialect: str | None) -> bytes:
    """Write a key as PEM, with a user key's identity and hid below the block."""
    label, body = _write_block(record, password, _as_dialect(dialect, record.kind))
    return armour.encode_pem(label, body, record.identity, record.hid)


def _write_block(record: KeyRecord, password: object, dialect: str) -> tuple[str, bytes]:
    from sm9.formats.keyfiles import containers, sm9_keys

    secret, is_sm9 = _as_password(password), record.kind not in SM2_KINDS
    if record.kind in PUBLIC_KINDS:
        if secret is not None:
            raise FormatError("a public key is not encrypted; save it without a password")
        if is_sm9 and dialect != "bouncycastle":
            return _GMSSL_LABELS[record.kind], sm9_keys.write_sequence(record)
        return "PUBLIC KEY", containers.write_spki(record)
    key_info = containers.write_pkcs8(record, dialect)
    if secret is None:
        return "PRIVATE KEY", key_info
    if not secret:
        raise PasswordError("the password is empty; choose one, or save the key without any")
    from sm9.formats.keyfiles import pbes2

    old_label = is_sm9 and dialect == "gmssl-3.1"
    label = _GMSSL_LABELS[record.kind] if old_label else "ENCRYPTED PRIVATE KEY"
    return label, pbes2.encrypt(key_info, secret, gmssl=dialect.startswith("gmssl"))


def _as_dialect(value: object, kind: Kind) -> str:
    dialect = "gmssl" if value is None else as_choice(value, "dialect", DIALECTS)
    if dialect == "openssl" and kind not in SM2_KINDS:
        raise FormatError("OpenSSL has no SM9; choose another dialect for this key")
    return dialect


def _as_password(value: object) -> bytes | None:
    try:
        # Python turns the environment's undecodable bytes into surrogates; this turns them back.
        return None if value is None else _as_bytes(value, "a password", "surrogateescape")
    except UnicodeEncodeError:
        raise PasswordError("the password is not valid Unicode text; pass it as bytes") from None


def _as_bytes(value: object, name: str, errors: str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors=errors)
    if isinstance(value, Bytes):
        return bytes(value)
    raise TypeError(f"{name} must be str or bytes, not {type(value).__name__}")
