"""Signing and verifying in batches, with SM9 or SM2."""

from collections.abc import Iterable
from concurrent.futures import Executor

from sm9.arguments import Bytes, Identity, Readable, as_fields, as_hid, as_identity, as_message
from sm9.batch.dispatch import Plan
from sm9.batch.rows import Keyed, Keys, class_of, refuse_options
from sm9.choices import EngineName, SignatureFormat, Sm2SignatureFormat
from sm9.errors import Error
from sm9.keys import signing, sm2
from sm9.keys.base import point_of
from sm9.keys.signing import SignKey, SignMasterPublicKey
from sm9.protocols.sm2 import signature as sm2_signature
from sm9.protocols.sm9.signature import SIGN, VERIFY

Message = Bytes | Readable


def _sm2_identity(identity: Identity | None) -> bytes:
    return sm2.DEFAULT_IDENTITY if identity is None else as_identity(identity, may_be_empty=True)


def sign(
    key: Keys[SignKey] | Keys[sm2.PrivateKey],
    messages: Iterable[Message],
    *,
    format: SignatureFormat | Sm2SignatureFormat = "der",
    engine: EngineName = "auto",
    executor: Executor | None = None,
    identity: Identity | None = None,
) -> list[bytes | Error]:
    """Sign each message. `identity` is for SM2 keys."""
    plan, cls = Plan(engine, executor), class_of(key, messages, SignKey, sm2.PrivateKey)
    if cls is None:
        return []
    if cls is SignKey:
        refuse_options(identity=identity is not None)
        signing.as_signature_format(format)
        return plan.run(
            SIGN, Keyed(SignKey, key, messages).rows(signing.signer_of, SIGN.check), format
        )

    name = _sm2_identity(identity)
    sm2.as_signature_format(format)
    rows = Keyed(sm2.PrivateKey, key, messages).rows_by_key(
        sm2.signer_of,
        lambda private, message: private.public_key().digest(message, identity=name),
    )
    return plan.run(sm2_signature.SIGN, rows, format)


def verify(
    public: Keys[SignMasterPublicKey] | Keys[sm2.PublicKey],
    triples: Iterable[tuple[Identity, Message, Bytes]] | Iterable[tuple[Message, Bytes]],
    *,
    hid: int = 1,
    engine: EngineName = "auto",
    executor: Executor | None = None,
    identity: Identity | None = None,
    lenient: bool = False,
) -> list[bool]:
    """Say for each (identity, message, signature), in SM2 (message, signature), if it is valid.

    A malformed item is False. An error in its place would pass an `if`.
    """

    def check_sm2(key: sm2.PublicKey, item: object) -> sm2_signature.Signed:
        message, signature = as_fields(item, "message", "signature")
        digest = key.digest(as_message(message), identity=name)
        return sm2_signature.VERIFY.check((digest, signature))

    plan, cls = (
        Plan(engine, executor),
        class_of(public, triples, SignMasterPublicKey, sm2.PublicKey),
    )
    if cls is None:
        return []
    if cls is SignMasterPublicKey:
        refuse_options(identity=identity is not None, lenient=lenient)
        rows = Keyed(SignMasterPublicKey, public, triples).rows(point_of, VERIFY.check)
        results = plan.run(VERIFY, rows, as_hid(hid))
    else:
        refuse_options(hid=hid != 1)
        name = _sm2_identity(identity)
        signed = Keyed(sm2.PublicKey, public, triples).rows_by_key(point_of, check_sm2)
        results = plan.run(sm2_signature.VERIFY, signed, lenient)
    return [result is True for result in results]
