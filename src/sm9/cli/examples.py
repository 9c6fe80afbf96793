"""Checks against the standards' worked examples.

No caller can set a nonce, so these run the deterministic side of each scheme.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace

import sm9
from sm9 import engines
from sm9.cli import example_values as values
from sm9.protocols.sessions import Agreement, Opening
from sm9.protocols.sm9 import exchange


def _extraction() -> bool:
    signing, kem = values.SIGNATURE, values.KEM
    ds = sm9.SignMasterKey.load(signing.ks).extract(signing.id).to_bytes()
    return ds == signing.ds and _recipient(kem).to_bytes() == kem.de


def _recipient(example: SimpleNamespace) -> sm9.EncryptKey:
    return sm9.EncryptMasterKey.load(example.ke).extract(example.id)


def _signature(example: SimpleNamespace = values.SIGNATURE) -> bool:
    public = sm9.SignMasterKey.load(example.ks).public_key()
    public.verify(example.id, example.message, example.h + example.S)
    return True


def _exchange(example: SimpleNamespace = values.EXCHANGE) -> bool:
    master = sm9.EncryptMasterKey.load(example.ke)
    sides = [
        (example.id_A, example.id_B, Opening(example.rA, example.RA[1:]), example.RB, True),
        (example.id_B, example.id_A, Opening(example.rB, example.RB[1:]), example.RA, False),
    ]
    for own, peer, opening, received, is_initiator in sides:
        party = master.extract(own, hid=2)._party()
        item = exchange.Terms(peer, len(example.SK)), opening, received
        (agreed,) = exchange.agree(engines.current(), party, [item], is_initiator)
        if agreed != Agreement(example.SK, example.SB, example.SA):
            return False
    return True


def _encapsulation(example: SimpleNamespace = values.KEM) -> bool:
    return _recipient(example).decapsulate(example.C, len(example.K)) == example.K


def _encryption(example: SimpleNamespace, mode: str) -> bool:
    ciphertext = example.C1 + example.C3 + example.C2
    return _recipient(example).decrypt(ciphertext, mode=mode) == example.message


def _sm2_signature(example: SimpleNamespace = values.SM2_SIGNATURE) -> bool:
    sm9.sm2.PrivateKey.load(example.d).public_key().verify(example.message, example.r + example.s)
    return True


def _sm2_encryption(example: SimpleNamespace = values.SM2_ENCRYPTION) -> bool:
    ciphertext = example.C1 + example.C3 + example.C2
    return sm9.sm2.PrivateKey.load(example.d).decrypt(ciphertext) == example.message


CHECKS: dict[str, Callable[[], bool]] = {
    "SM3": lambda: sm9.sm3.new(values.SM3.message).digest() == values.SM3.digest,
    "SM9 key extraction": _extraction,
    "SM9 signature verification": _signature,
    "SM9 key exchange, both sides with confirmations": _exchange,
    "SM9 key decapsulation": _encapsulation,
    "SM9 decryption, XOR": partial(_encryption, values.ENCRYPTION, "xor"),
    "SM9 decryption, SM4": partial(_encryption, values.ENCRYPTION_SM4, "sm4-ecb"),
    "SM2 signature verification": _sm2_signature,
    "SM2 decryption": _sm2_encryption,
}
"""Each returns True, or else returns False or raises `sm9.Error`."""
