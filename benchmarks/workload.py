"""The library's operations as a user calls them, under the names that the peers know them by."""

import functools
import itertools

from sm9.engines.gmp.signers import SIGHTINGS_TO_PAY

import sm9
from benchmarks.harness.timing import Contender, fed, on_engine
from sm9 import sm2

MESSAGE = bytes(range(32))
ALICE, BOB = b"alice@example.com", b"bob@example.com"

LABELS = {
    "extract-sign": "Extract a signing key",
    "extract-encrypt": "Extract an encryption key",
    "sign": "Sign",
    "verify": "Verify, known signer",
    "verify-new": "Verify, new signer",
    "encrypt": "Encrypt to a new identity",
    "decrypt": "Decrypt",
    "encapsulate": "Encapsulate",
    "decapsulate": "Decapsulate",
    "exchange": "Key exchange, both sides",
    "sm2-sign": "SM2 sign",
    "sm2-verify": "SM2 verify, precomputed key",
    "sm2-verify-new": "SM2 verify, new key",
    "sm2-encrypt": "SM2 encrypt",
    "sm2-decrypt": "SM2 decrypt",
}

_serials = itertools.count()


def stranger() -> bytes:
    """Return an identity that this process has not used before."""
    return b"user%d@example.com" % next(_serials)


class Keys:
    """One key of every kind, with no tables yet."""

    def __init__(self) -> None:
        self.sign_master = sm9.SignMasterKey.generate()
        self.sign_public = self.sign_master.public_key()
        self.signer = self.sign_master.extract(ALICE)
        self.master = sm9.EncryptMasterKey.generate()
        self.public = self.master.public_key()
        self.alice, self.bob = self.master.extract(ALICE), self.master.extract(BOB)
        self.sm2_key = sm2.PrivateKey.generate()
        self.sm2_public = self.sm2_key.public_key()

    def exchange(self) -> tuple[bytes, bytes]:
        """Run a key exchange with both confirmations, and return each side's key."""
        a = self.alice.initiate(BOB)
        b = self.bob.respond(a.message, ALICE)
        return a.finish(b.message, b.confirmation), b.finish(a.confirmation)


@functools.cache
def shared_keys() -> Keys:
    return Keys()


@functools.cache
def warm_keys(engine: str) -> Keys:
    """Return the same keys for every engine, with all their tables built for this one."""
    sm9.use_engine(engine)
    keys = shared_keys()
    for key in vars(keys).values():
        key.precompute()
    signature = keys.signer.sign(MESSAGE)
    for _ in range(SIGHTINGS_TO_PAY):  # Makes Alice a known signer.
        keys.sign_public.verify(ALICE, MESSAGE, signature)
    return keys


def operations(engine: str) -> dict[str, Contender]:
    """Return the warm operations, with DER signatures and ciphertexts."""
    k = warm_keys(engine)
    signature, ciphertext = k.signer.sign(MESSAGE), k.public.encrypt(BOB, MESSAGE)
    _, capsule = k.public.encapsulate(BOB, 32)
    sm2_signature, sm2_ciphertext = k.sm2_key.sign(MESSAGE), k.sm2_public.encrypt(MESSAGE)

    def signed_by_stranger() -> tuple[bytes, bytes, bytes]:
        identity = stranger()
        return identity, MESSAGE, k.sign_master.extract(identity).sign(MESSAGE)

    def answered() -> tuple[sm9.Initiator, bytes, bytes]:
        a = k.alice.initiate(BOB)
        b = k.bob.respond(a.message, ALICE)
        return a, b.message, b.confirmation

    contenders = {
        "extract-sign": lambda: k.sign_master.extract(stranger()),
        "extract-encrypt": lambda: k.master.extract(stranger()),
        "extract-exchange": lambda: k.master.extract(stranger(), hid=2),
        "sign": lambda: k.signer.sign(MESSAGE),
        "verify": lambda: k.sign_public.verify(ALICE, MESSAGE, signature),
        "verify-new": fed(signed_by_stranger, lambda item: k.sign_public.verify(*item)),
        "encrypt": lambda: k.public.encrypt(stranger(), MESSAGE),
        "decrypt": lambda: k.bob.decrypt(ciphertext),
        "encapsulate": lambda: k.public.encapsulate(stranger(), 32),
        "decapsulate": lambda: k.bob.decapsulate(capsule, 32),
        "exchange": k.exchange,
        "initiate": lambda: k.alice.initiate(stranger()),
        "finish": fed(answered, lambda item: sm9.Initiator.finish(*item)),
        "sm2-sign": lambda: k.sm2_key.sign(MESSAGE),
        "sm2-verify": lambda: k.sm2_public.verify(MESSAGE, sm2_signature),
        "sm2-verify-new": fed(
            lambda: sm2.PublicKey.load(k.sm2_public.to_bytes()),
            lambda public: public.verify(MESSAGE, sm2_signature),
        ),
        "sm2-encrypt": lambda: k.sm2_public.encrypt(MESSAGE),
        "sm2-decrypt": lambda: k.sm2_key.decrypt(sm2_ciphertext),
    }
    return {name: on_engine(engine, contender) for name, contender in contenders.items()}
