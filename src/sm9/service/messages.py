"""The JSON of each item and result, from which the OpenAPI description is also made.

An item is a class that validates it, with its fields in the order in which the library takes them.
A result needs no validating, so it has only a schema.
"""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from sm9.choices import CapsuleFormat, CiphertextFormat, Mac, SignatureFormat, Sm9Mode
from sm9.errors import Error, FormatError
from sm9.formats import read_bytes, read_identity
from sm9.limits import IDENTITY_BYTES
from sm9.service import limits
from sm9.service.wire import explain
from sm9.sm2 import PublicKey

_TEXT = {"type": "string"}
_BASE64 = {"type": "string", "contentEncoding": "base64"}


def object_schema(*in_base64: str, **others: object) -> dict[str, object]:
    """Return the schema of an object that has all of these fields."""
    fields = dict.fromkeys(in_base64, _BASE64) | others
    return {"type": "object", "properties": fields, "required": list(fields)}


def reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


_IDENTITY = {
    "description": f"Exact text, or bytes: 1 to {IDENTITY_BYTES} bytes in either form.",
    "oneOf": [
        {**_TEXT, "minLength": 1},
        {**object_schema("base64"), "additionalProperties": False},
    ],
}


def _read_public_key(value: object) -> PublicKey:
    if not isinstance(value, str):
        raise FormatError("expected an SM2 public key as text: PEM, hex or base64")
    try:
        return PublicKey.load(value)
    except Error as error:
        raise FormatError(explain(error)) from None


Base64 = Annotated[bytes, PlainValidator(read_bytes), WithJsonSchema(_BASE64)]
AnyIdentity = Annotated[bytes, PlainValidator(read_identity), WithJsonSchema(_IDENTITY)]
Recipient = Annotated[PublicKey, PlainValidator(_read_public_key), WithJsonSchema(_TEXT)]
Length = Annotated[int, Field(ge=1, le=limits.KEY_BYTES, description="The key's size in bytes.")]


class Item(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", hide_input_in_errors=True)

    identity: AnyIdentity
    master: str | None = Field(
        None, description="A master key's fingerprint. An earlier key only verifies and opens."
    )

    def __repr_args__(self) -> tuple[()]:
        return ()  # A traceback must show nothing of an item.


class Extract(Item):
    """Issue an identity's key, or a member's part of it, in clear or wrapped to an SM2 key."""

    to: Recipient | None = Field(None, description="An SM2 public key: PEM, hex or base64.")


class Sign(Item):
    """Sign a message as an identity."""

    message: Base64
    format: SignatureFormat = "der"


class Verify(Item):
    """Check that an identity signed a message. A bad signature is a 422."""

    message: Base64
    signature: Base64


class Seal(Item):
    """Encrypt a value to an identity, bound to its associated data."""

    message: Base64
    associated_data: Base64 = b""


class Unseal(Item):
    """Open a sealed value as an identity."""

    sealed: Base64
    associated_data: Base64 = b""


class Encrypt(Item):
    """Encrypt a message to an identity, as the standard does. Prefer seal where you can."""

    message: Base64
    mode: Sm9Mode | None = Field(
        None, description="By default sm4-cbc for der with the standard MAC, else xor."
    )
    format: CiphertextFormat = "der"
    mac: Mac = "standard"


class Decrypt(Item):
    """Decrypt as an identity. The standard's MAC covers neither mode nor length, so pin both."""

    ciphertext: Base64
    mode: Sm9Mode | None = Field(None, description="Needed unless it is sm4-cbc in der.")
    length: int | None = Field(
        None, ge=0, le=limits.BODY_BYTES, description="Pins the message's size in bytes."
    )
    iv: Base64 | None = Field(None, description="For a sender that leaves the IV out of C2.")


class Encapsulate(Item):
    """Make a fresh key, and the capsule from which an identity gets it."""

    length: Length
    format: CapsuleFormat = "raw"


class Decapsulate(Item):
    """Open a capsule as an identity. One meant for another yields an unrelated key."""

    capsule: Base64
    length: Length


class Initiate(Item):
    """Start a key exchange as an identity. Send the message, and keep the state for finish."""

    peer: AnyIdentity
    length: Length = 16


class Respond(Item):
    """Answer a key exchange as an identity. Keep the state for confirm, and send the rest."""

    message: Base64
    peer: AnyIdentity
    length: Length = 16


class Confirm(Item):
    """Get the responder's key, given the initiator's confirmation."""

    state: Base64
    confirmation: Base64 | None = Field(description="The peer's; null skips the check.")


class Finish(Confirm):
    """Get the initiator's key from the responder's reply. Send the confirmation."""

    message: Base64


_INTEGER = {"type": "integer"}
_STATUS = {**_INTEGER, "description": "The HTTP status; in a batch, that of this item alone."}
_PUBLIC_KEY = {"pem": _TEXT, "raw": _BASE64, "fingerprint": _TEXT, "hid": _INTEGER}

RESULTS: dict[str, dict[str, object]] = {
    "IssuedKey": {"anyOf": [reference("UserKey"), reference("WrappedKey")]},
    "UserKey": object_schema(
        "raw",
        pem={**_TEXT, "description": "Unencrypted, with the identity, hid and master public key."},
    ),
    "WrappedKey": object_schema(
        wrapped={**_TEXT, "description": "A file's text, which only the receiver's SM2 key opens."}
    ),
    "Answer": object_schema(
        version={"const": 1},
        identity=_IDENTITY,
        hid=_INTEGER,
        to={**_TEXT, "description": "The device's SM2 public key, uncompressed, in hex."},
        answers={"type": "array", "items": _BASE64, "description": "This member's one answer."},
    ),
    "Sealed": object_schema("sealed"),
    "Signature": object_schema("signature"),
    "Verified": object_schema(valid={"const": True}),
    "Ciphertext": object_schema("ciphertext"),
    "Plaintext": object_schema("message"),
    "SharedKey": object_schema("key"),
    "Encapsulated": object_schema("key", "capsule"),
    "Initiated": object_schema("message", "state"),
    "Responded": object_schema("message", "state", "confirmation"),
    "Finished": object_schema("key", "confirmation"),
    "Failure": object_schema(error=object_schema(status=_STATUS, message=_TEXT)),
    "MasterPublicKeys": object_schema(
        **_PUBLIC_KEY, earlier={"type": "array", "items": object_schema(**_PUBLIC_KEY)}
    ),
    "Health": object_schema(status={"const": "ok"}),
}
