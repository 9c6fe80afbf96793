"""Saying what a key, signature or ciphertext is, as data that JSON can hold."""

from sm9 import limits
from sm9.errors import FormatError
from sm9.formats import recognise
from sm9.formats.keyfiles import bare_keys, containers, jwk, keys, pbes2, records, shares, wrapped
from sm9.formats.keyfiles.armour import Block
from sm9.formats.keyfiles.records import PUBLIC_KINDS, KeyRecord
from sm9.formats.messages import signature_files, sm2_messages, sm9_messages
from sm9.formats.recognise import LONGEST

Description = dict[str, "str | int | Description | list[Description] | None"]

_UNKNOWN = (
    "this is not an SM9 or SM2 key, signature, ciphertext or envelope; "
    "check which file was given, that it is whole, and that a text file is saved as UTF-8"
)


def describe(
    data: bytes, password: str | None = None, *, show_secrets: bool = False
) -> list[Description]:
    """Describe a file's content, once for each thing that it could be.

    Only raw values have several readings. Each description has a "type" and a "summary". An
    encrypted key is opened only if `password` is given.
    """
    if len(data) > LONGEST:
        raise FormatError(f"over {LONGEST} bytes is too long for a key, signature or ciphertext")
    if signature_files.is_signature_file(data):
        return [_signature_file(data)]
    if jwk.is_jwk(data):
        return [{**_key(keys.read_key(data, None, None), show_secrets), "format": "jwk"}]
    if shares.is_share(data[: limits.KEY_FILE_BYTES]):
        return [_share(shares.read(data))]
    is_pem = b"-----BEGIN " in data[: limits.KEY_FILE_BYTES]
    block = keys.find_block(data, None) if is_pem else recognise.unwrap(data)
    if block.label in records.WRAPPED_KINDS and (key := wrapped.read(data)):
        found = _key(KeyRecord(key.kind, b"", key.public, key.identity, key.hid))
        return [{**found, "format": "wrapped", "wrapped_to": key.recipient}]
    return _messages_and_bare_keys(block, show_secrets) or [_key_file(data, password, show_secrets)]


def describe_identity(identity: bytes) -> Description:
    """Describe an identity as text, for people, and in hex, which is exact."""
    return {"identity": identity.decode(errors="backslashreplace"), "identity_hex": identity.hex()}


def _signature_file(data: bytes) -> Description:
    signature = recognise.Reading("SM9", "signature", "pem", sm9_messages.decode_signature(data))
    signer = signature_files.signer_in(data)
    notes = _notes(signer)
    if signer.centre is not None:
        notes["fingerprint"] = signer.centre
    if notes:
        notes["notes"] = "not checked; only verifying shows who signed"
    return {**_message(signature), **notes}


def _share(share: shares.Share) -> Description:
    split = share.split
    return {
        **_key(KeyRecord(split.kind, b"", split.commitments[0])),
        "type": "share",
        "summary": f"share of an {split.kind.value}",
        "version": shares.VERSION,
        "index": share.index,
        "count": split.count,
        "threshold": len(split.commitments),
        "split": split.fingerprint(),
        **({"encryption": describe_encryption(share.container)} if share.is_encrypted else {}),
    }


def _messages_and_bare_keys(block: Block, show_secrets: bool) -> list[Description]:
    readings = recognise.readings(block)
    kinds = records.labelled_kinds(block.label) if bare_keys.is_bare(block.body) else ()
    bare = bare_keys.readings(block, kinds)
    if bare and len(block.body) >= 64:  # An uncompressed point cannot fit a curve by chance.
        readings = [reading for reading in readings if reading.is_certain]
    format = "bare" if bare_keys.versioned_value(block.body) is None else "versioned"
    found: list[Description] = [{**_key(key, show_secrets), "format": format} for key in bare]
    # If the bytes could be a private key, showing them as a public key would reveal it.
    if not show_secrets and any(key.kind not in PUBLIC_KINDS for key in bare):
        for description in found:
            description.pop("public_key", None)
    found += map(_message, readings)
    return [{**description, "encoding": block.encoding} for description in found]


def _message(reading: recognise.Reading) -> Description:
    description: Description = {
        "type": reading.type,
        "summary": f"{reading.scheme} {reading.type}",
        "scheme": reading.scheme,
        "format": reading.format,
    }
    if isinstance(reading.value, sm9_messages.Sm9Ciphertext | sm2_messages.Sm2Ciphertext):
        description["c2_length"] = len(reading.value.c2)
    if isinstance(reading.value, sm9_messages.Sm9Ciphertext):
        description["mode"] = reading.value.mode
    return description


def _key_file(data: bytes, password: str | None, show_secrets: bool) -> Description:
    try:
        block = keys.find_block(data, None)
        layout, _ = containers.recognise(block.body)
    except FormatError:
        if b"-----BEGIN " in data:
            raise
        raise FormatError(_UNKNOWN) from None
    container: Description = {"format": layout, "encoding": block.encoding}
    if block.label is not None:
        container["label"] = block.label
    if layout != containers.ENCRYPTED:
        return {**_key(keys.read_key(data, None, None), show_secrets), **container}
    container["encryption"] = describe_encryption(block.body)
    if password is None:
        summary = "encrypted private key"
        return {"type": "key", "summary": summary, "private": True, **_notes(block), **container}
    return {**_key(keys.read_key(data, password, None), show_secrets), **container}


def describe_encryption(data: bytes) -> Description:
    """Describe the cipher and the key derivation of an EncryptedPrivateKeyInfo."""
    protection, _ = pbes2.parse(data)
    return {
        "cipher": protection.cipher.name,
        "kdf": f"pbkdf2-hmac-{protection.prf.name}",
        "iterations": protection.iterations,
    }


def _notes(holder: Block | KeyRecord | signature_files.SignerInfo) -> Description:
    notes = {} if holder.identity is None else describe_identity(holder.identity)
    return notes if holder.hid is None else {**notes, "hid": holder.hid}


def _key(record: KeyRecord, show_secrets: bool = False) -> Description:
    private = record.kind not in PUBLIC_KINDS
    description: Description = {
        "type": "key",
        "summary": record.kind.value,
        "scheme": "SM2" if record.kind in records.SM2_KINDS else "SM9",
        "kind": records.SHORT_NAMES[record.kind],
        "private": private,
        **_notes(record),
    }
    if public := record.public if private else record.value:
        description["fingerprint"] = records.fingerprint_of(public)
        description["public_key"] = "04" + public.hex()
    if private and show_secrets:
        prefix = "04" if record.kind in records.CURVES else ""
        description["private_key"] = prefix + record.value.hex()
    return description
