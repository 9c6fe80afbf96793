"""Groups for the tests, and members that lie."""

import functools

import sm9
from sm9.groups import G1, G2, h1
from tests.joint import algebra
from tests.support import number, scalar

MASTERS = {"sign": sm9.SignMasterKey.generate(), "encrypt": sm9.EncryptMasterKey.generate()}
HIDS = {"sign": 1, "encrypt": 3}
BASES = {"sign": G1.generator(), "encrypt": G2.generator()}
DEVICE, THIEF = sm9.sm2.PrivateKey.generate(), sm9.sm2.PrivateKey.generate()
TO = DEVICE.public_key()


@functools.cache
def dealt(scheme="sign", t=1, n=4):
    return sm9.joint.deal(MASTERS[scheme], n, tolerate=t)


def ask(members, identity="alice", to=TO, **options):
    return [member.answer(identity, to, **options) for member in members]


def opened(answer, device=DEVICE):
    """Return the u and R in an answer."""
    content = device.decrypt(answer[5 + 1 + 8 + 64 :])
    return number(content[:32]), (G1 if len(content) == 97 else G2).from_bytes(content[32:])


def plain_values(member, identity, hid, to=TO):
    key = member._secrets
    base = BASES[
        "sign" if isinstance(member.group.public_key(), sm9.SignMasterPublicKey) else "encrypt"
    ]
    secrets = key.index, number(key.share), key.seeds
    return algebra.answer(
        base, key.committee.tolerate, *secrets, key.epoch, h1(identity, hid), to.to_bytes()
    )


def signed(member, ciphertext, identity="alice", hid=1, to=TO):
    """Return an answer that a member has signed, by the documented steps, whatever it holds."""
    key = member._secrets
    request = key.epoch + scalar(h1(identity, hid)) + to.to_bytes()
    message = sm9.sm3.new(b"sm9 joint 1" + request).digest() + bytes([key.index]) + ciphertext
    signature = sm9.sm2.PrivateKey.load(key.signer.d.hex()).sign(message, format="raw")
    return b"SM9J\1" + bytes([key.index]) + key.epoch[:8] + signature + ciphertext
