"""Reading a key file in any layout, and writing one in the dialect of a chosen peer."""

import dataclasses
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import get_args

from sm9 import limits
from sm9.arguments import Bytes, as_choice
from sm9.choices import Dialect
from sm9.errors import FormatError, PasswordError, Step
from sm9.formats import der, refusals
from sm9.formats.keyfiles import armour, bare_keys, containers, jwk, pbes2, records
from sm9.formats.keyfiles.records import PUBLIC_KINDS, SM2_KINDS, KeyRecord, Kind, wrong_kind

DIALECTS = get_args(Dialect)


def read_key(data: Bytes | str, password: str | Bytes | None, kind: Kind | None) -> KeyRecord:
    """Read a key of the given kind, or of whatever kind the file says if that is None."""
    secret = as_password(password)
    block = find_block(data, kind)
    if wrapped := records.WRAPPED_KINDS.get(block.label or ""):
        if kind is not None and kind is not wrapped:
            raise wrong_kind(wrapped, kind)
        raise FormatError("the key is wrapped to an SM2 key", step=Step.GIVE_UNWRAP)
    if bare_keys.is_bare(block.body):
        layout, record = None, bare_keys.read(block, kind)
    else:
        layout, body = containers.recognise(block.body)
        read = containers.READERS.get(layout)
        record = read(body) if read else _decrypt(body, secret, kind)
    if kind is not None and record.kind is not kind:
        raise wrong_kind(record.kind, kind)
    if record.kind not in records.labelled_kinds(block.label):
        raise FormatError(
            f"the PEM label {block.label} is not that of an {record.kind.value}; check which file "
            "was given, or correct the label if it is wrong"
        )
    if secret is not None and layout != containers.ENCRYPTED:
        raise needless_password("the key")
    if record.kind not in records.USER_KINDS:
        return record
    if record.identity and block.identity not in (None, record.identity):
        raise FormatError("the SM9-Identity line contradicts the identity in the key; remove it")
    hid = record.hid if block.hid is None else block.hid
    return dataclasses.replace(record, identity=block.identity or record.identity, hid=hid)


def is_encrypted(data: Bytes | str) -> bool:
    """Say whether a key file needs a password."""
    return containers.layout_of(find_block(data, None).body) == containers.ENCRYPTED


def needless_password(name: str) -> PasswordError:
    """Return the error for a password that opens nothing: anyone could have written that file."""
    return PasswordError(
        f"a password was given, but {name} is not encrypted; check that its file was not "
        "replaced, and if it is the right one, load it without a password"
    )


def wrong_password(password: str | Bytes | None, cause: str) -> PasswordError:
    """Return the error for a password that failed: `cause`, unless its spelling is suspect."""
    if unicodedata.is_normalized("NFC", (as_password(password) or b"").decode(errors="replace")):
        return PasswordError(cause)
    return PasswordError(
        "the password does not work, and is not in Unicode's usual form, NFC; if it looks right, "
        "enter it again with each accented letter as one character"
    )


def find_block(data: Bytes | str, kind: Kind | None) -> armour.Block:
    """Return the key in a file, passing over curve parameters and the other half of a key pair."""
    content = _as_bytes(data, "a key", "replace")
    if len(content) > limits.KEY_FILE_BYTES:
        raise FormatError(
            f"the key is over {limits.KEY_FILE_BYTES} bytes long; check which file was given"
        )
    # A search of a raw key would stop at its first zero byte, and the time would show that.
    if not armour.is_short_binary(content) and jwk.is_jwk(content):
        return jwk.as_block(content)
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
    if len(found) > 1:
        raise FormatError(f"the file holds {len(found)} keys; give each a file of its own")
    if found:
        return found[0]
    if (label := blocks[0].label or "") in records.SHARE_KINDS:
        raise FormatError("this is a share of a master key, not a key", step=Step.COMBINE)
    if label.startswith("SM9 JOINT "):
        raise FormatError(
            "this is a joint centre's file, not a key; give it to `sm9 joint`, or take the master "
            "public key from a group file with `sm9 convert --public-only`"
        )
    cause = f"the PEM block {label} is not a key or a certificate"
    raise refusals.named(blocks[0].body) or FormatError(cause)


def _decrypt(data: bytes, password: bytes | None, kind: Kind | None) -> KeyRecord:
    if kind is not None and kind in PUBLIC_KINDS:
        raise FormatError(
            f"this is an encrypted private key, but an {kind.value} is needed",
            step=Step.EXPORT_PUBLIC,
        )
    protection, sealed = pbes2.parse(data)
    if password is None:
        raise PasswordError("the key is encrypted; give its password")
    # CBC authenticates nothing, so someone who edits the file could learn the key from which error
    # comes out, or from what it quotes. So all errors become one, with no exception as its context.
    with suppress(FormatError):
        record = containers.read_pkcs8(der.from_ber(protection.decrypt(password, sealed)))
        if record.kind in records.SCALAR_LIMITS:
            records.public_of(record)  # Its checks would otherwise fail later, in other words.
        return record
    raise wrong_password(
        password, "the password is wrong, or the key file is damaged or holds no SM9 or SM2 key"
    )


def write_der(record: KeyRecord, password: str | Bytes | None, dialect: str | None) -> bytes:
    """Write a key as DER."""
    _, body, protect = _prepare(record, password, dialect, as_pem=False)
    return protect(body)


def write_pem(record: KeyRecord, password: str | Bytes | None, dialect: str | None) -> bytes:
    """Write a key as PEM, with a user key's identity and hid below the block."""
    label, body, protect = _prepare(record, password, dialect, as_pem=True)
    return armour.encode_pem(label, protect(body), record.identity, record.hid)


def user_pem_writer(
    sample: KeyRecord, password: str | Bytes | None, dialect: str | None
) -> Callable[[bytes, bytes, int], bytes]:
    """Return a function of (point, identity, hid) that writes many user keys of one centre quickly.

    It puts each point into the PKCS#8 of `sample`. The keys share a salt, and each has its own IV.
    """
    label, body, protect = _prepare(sample, password, dialect, as_pem=True)
    before, _, after = body.partition(sample.value)
    return lambda point, identity, hid: armour.encode_pem(
        label, protect(before + point + after), identity, hid
    )


def _prepare(
    record: KeyRecord, password: object, dialect: str | None, as_pem: bool
) -> tuple[str, bytes, Callable[[bytes], bytes]]:
    """Return a key's PEM label, its DER, and the function that encrypts that.

    The label is empty if only DER has this layout, and without a password the function is `bytes`.
    """
    dialect = "gmssl" if dialect is None else as_choice(dialect, "dialect", DIALECTS)
    is_sm9, is_gmssl = record.kind not in SM2_KINDS, dialect.startswith("gmssl")
    if is_sm9 and dialect == "openssl":
        raise FormatError("OpenSSL has no SM9; choose another dialect for this key")
    if (secret := as_password(password)) is not None:
        if record.kind in PUBLIC_KINDS:
            raise FormatError("a public key is not encrypted; save it without a password")
        has_own_label = is_sm9 and dialect == "gmssl-3.1"
        label = records.GMSSL_LABELS[record.kind] if has_own_label else "ENCRYPTED PRIVATE KEY"
        key_info = containers.write_pkcs8(record, dialect)
        return label, key_info, pbes2.encryptor(secret, gmssl=is_gmssl)
    if record.kind not in PUBLIC_KINDS:
        # GmSSL reads PKCS#8 around an SM9 key only when it is encrypted.
        if is_sm9 and is_gmssl and not as_pem:
            return "", containers.write_sequence(record), bytes
        return "PRIVATE KEY", containers.write_pkcs8(record, dialect), bytes
    if not is_sm9 or dialect == "bouncycastle":
        return "PUBLIC KEY", containers.write_spki(record), bytes
    if dialect == "gmsm" and not as_pem:
        return "", der.encode_bits(b"\x04" + record.value), bytes
    return records.GMSSL_LABELS[record.kind], containers.write_sequence(record), bytes


def as_password(value: object) -> bytes | None:
    """Return a password as bytes, in UTF-8 if it is text."""
    with suppress(UnicodeEncodeError):  # That error holds the password, so it must not be chained.
        # Python turns the environment's undecodable bytes into surrogates; this turns them back.
        return None if value is None else _as_bytes(value, "a password", "surrogateescape")
    raise PasswordError("the password is not valid Unicode text; pass it as bytes")


def _as_bytes(value: object, name: str, errors: str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors=errors)
    if isinstance(value, Bytes):
        return bytes(value)
    raise TypeError(f"{name} must be str or bytes, not {type(value).__name__}")
