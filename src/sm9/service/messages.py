"""The JSON of each item and result. These classes also make the OpenAPI description."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema

from sm9.formats.messages.sm9_messages import (
    CAPSULE_FORMATS,
    CIPHERTEXT_FORMATS,
    MODES,
    SIGNATURE_FORMATS,
)
from sm9.limits import IDENTITY_BYTES
from sm9.protocols.sm9.encryption import MACS
from sm9.service import limits
from sm9.service.values import read_bytes, read_identity

_BASE64 = {"type": "string", "contentEncoding": "base64"}
_IDENTITY = {
    "description": f"Exact text, or bytes: 1 to {IDENTITY_BYTES} bytes in either form.",
    "oneOf": [
        {"type": "string", "minLength": 1},
        {
            "type": "object",
            "properties": {"base64": _BASE64},
            "required": ["base64"],
            "additionalProperties": False,
        },
    ],
}


def _one_of(words: Iterable[str]) -> Any:
    return Literal[tuple(words)]


Bytes = Annotated[bytes, PlainValidator(read_bytes), WithJsonSchema(_BASE64)]
Identity = Annotated[bytes, PlainValidator(read_identity), WithJsonSchema(_IDENTITY)]
Length = Annotated[int, Field(ge=1, le=limits.KEY_BYTES, description="The key's size in bytes.")]
Base64 = Annotated[str, WithJsonSchema(_BASE64)]
SignatureFormat: Any = _one_of(SIGNATURE_FORMATS)
CiphertextFormat: Any = _one_of(CIPHERTEXT_FORMATS)
CapsuleFormat: Any = _one_of(CAPSULE_FORMATS)
Mode: Any = _one_of(MODES)
Mac: Any = _one_of(MACS)


class Item(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", hide_input_in_errors=True)

    identity: Identity

    def __repr_args__(self) -> tuple[()]:
        return ()


class Extract(Item):
    pass


class Sign(Item):
    message: Bytes
    format: SignatureFormat = "der"


class Verify(Item):
    message: Bytes
    signature: Bytes


class Encrypt(Item):
    message: Bytes
    mode: Mode = "xor"
    format: CiphertextFormat = "der"
    mac: Mac = "standard"


class Decrypt(Item):
    ciphertext: Bytes
    mode: Mode | None = Field(None, description="Names a raw ciphertext's mode; pins a DER one's.")


class Encapsulate(Item):
    length: Length
    format: CapsuleFormat = "raw"


class Decapsulate(Item):
    capsule: Bytes
    length: Length


class Initiate(Item):
    peer: Identity
    length: Length = 16


class Respond(Initiate):
    message: Bytes


class Confirm(Item):
    state: Bytes
    confirmation: Bytes | None = Field(description="The peer's confirmation; null skips the check.")


class Finish(Confirm):
    message: Bytes


class Result(BaseModel):
    def __repr_args__(self) -> tuple[()]:
        return ()


class UserKey(Result):
    pem: str = Field(description="Unencrypted, with the identity, hid and master public key.")
    raw: Base64


class Signature(Result):
    signature: Base64


class Verified(Result):
    valid: Literal[True]


class Ciphertext(Result):
    ciphertext: Base64


class Plaintext(Result):
    message: Base64


class SharedKey(Result):
    key: Base64


class Encapsulated(SharedKey):
    capsule: Base64


class Initiated(Result):
    message: Base64
    state: Base64


class Responded(Initiated):
    confirmation: Base64


class Finished(SharedKey):
    confirmation: Base64


class Cause(BaseModel):
    status: int = Field(description="The HTTP status; in a batch, that of this item alone.")
    message: str


class Failure(Result):
    error: Cause


class MasterPublicKey(Result):
    pem: str
    raw: Base64
    fingerprint: str
    hid: int


class Health(Result):
    status: Literal["ok"]
