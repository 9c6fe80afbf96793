"""The package gmalg, in both directions, and the table for those who move from it."""

import functools

import pytest

import sm9
from sm9 import sm2
from tests.interop.page import Sm2Recipe, replacements
from tests.support import nonces, scalar

gmalg = pytest.importorskip("gmalg")

ALICE, BOB, MESSAGE = b"alice@example.com", "张三".encode(), bytes(range(256)) * 2
SIGN, ENCRYPT = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
SM2 = sm2.PrivateKey.generate()
NONCE = 7**90


@pytest.fixture(autouse=True, scope="module")
def computing_once():
    """Remember gmalg's pairings and powers, which are slow. With one nonce, most are repeats."""
    curve, field = gmalg.ellipticcurve.SM9BNBP, gmalg.primefield.PrimeField12
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(curve, "e", functools.cache(curve.e))
        patch.setattr(field, "pow", functools.cache(field.pow))
        yield


def our_nonce():
    return nonces(scalar(NONCE))


def peer(identity, **options):
    return gmalg.SM9(
        hid_s=b"\x01",
        mpk_s=SIGN.public_key().to_bytes(),
        sk_s=SIGN.extract(identity).to_bytes(),
        hid_e=b"\x03",
        mpk_e=ENCRYPT.public_key().to_bytes(),
        sk_e=ENCRYPT.extract(identity).to_bytes(),
        uid=identity,
        rnd_fn=lambda bits: NONCE,
        **options,
    )


def padded(number):
    """Put back the leading zero bytes that gmalg drops."""
    return number.rjust(32, b"\0")


def test_keys():
    secret, public = gmalg.SM9KGC().generate_keypair_encrypt()
    master = sm9.EncryptMasterKey.load(secret)
    assert master.public_key() == sm9.EncryptMasterPublicKey.load(public)
    centre = gmalg.SM9KGC(hid_e=b"\x03", msk_e=master.to_bytes(), mpk_e=public)
    assert centre.generate_sk_encrypt(BOB) == master.extract(BOB).to_bytes()


def test_sm9_signatures():
    h, s = peer(ALICE).sign(MESSAGE)
    SIGN.public_key().verify(ALICE, MESSAGE, padded(h) + s)
    with our_nonce():
        ours = SIGN.extract(ALICE).sign(MESSAGE, format="raw")
    assert peer(ALICE).verify(MESSAGE, ours[:32], ours[32:])


@pytest.mark.parametrize(
    ("pc_mode", "format"),
    [(gmalg.PC_MODE.RAW, "04-c1c3c2"), (gmalg.PC_MODE.COMPRESS, "compressed-c1c3c2")],
)
def test_sm9_ciphertexts(pc_mode, format):
    theirs = peer(ALICE, pc_mode=pc_mode).encrypt(MESSAGE, BOB)
    assert ENCRYPT.extract(BOB).decrypt(theirs, mode="xor") == MESSAGE
    with our_nonce():
        ours = ENCRYPT.public_key().encrypt(BOB, MESSAGE, format=format)
    assert peer(BOB).decrypt(ours) == MESSAGE


def test_sm9_capsules():
    key, capsule = peer(ALICE).encapsulate(48, BOB)
    assert ENCRYPT.extract(BOB).decapsulate(capsule, 48) == key
    with our_nonce():
        key, capsule = ENCRYPT.public_key().encapsulate(BOB, 48)
    assert peer(BOB).decapsulate(capsule, 48) == key


def test_sm9_exchange():
    bob = peer(BOB)
    r, point = bob.begin_key_exchange(ALICE)
    ours = ENCRYPT.extract(ALICE).initiate(BOB)
    theirs = bob.end_key_exchange(16, r, point, ALICE, ours.message, gmalg.KEYXCHG_MODE.RESPONDER)
    assert ours.finish(point, None) == theirs
    ours = ENCRYPT.extract(ALICE).respond(point, BOB)
    theirs = bob.end_key_exchange(16, r, point, ALICE, ours.message, gmalg.KEYXCHG_MODE.INITIATOR)
    assert ours.finish(None) == theirs


def test_sm2_signatures_and_ciphertexts():
    public, recipe = SM2.public_key(), Sm2Recipe("gmalg", SM2)
    theirs = gmalg.SM2(recipe.private, ALICE, recipe.public)
    public.verify(MESSAGE, b"".join(map(padded, theirs.sign(MESSAGE))), identity=ALICE)
    ours = recipe.sign(MESSAGE, identity=ALICE)
    assert theirs.verify(MESSAGE, ours[:32], ours[32:])
    assert SM2.decrypt(theirs.encrypt(MESSAGE)) == MESSAGE
    assert theirs.decrypt(recipe.encrypt(MESSAGE)) == MESSAGE


@replacements("Moving from gmalg")
def test_moving(call, old, new):
    g, master = peer(BOB), SIGN if call.endswith(("sign", "verify")) else ENCRYPT
    centre = gmalg.SM9KGC(b"\x01", SIGN.to_bytes(), None, b"\x03", ENCRYPT.to_bytes())
    raw = centre.generate_sk_sign(BOB) if master is SIGN else centre.generate_sk_encrypt(BOB)
    kind, public = type(master.extract(BOB)), master.public_key()
    key = kind.load(raw, identity=BOB, master_public=public.to_bytes())
    names = {"centre": centre, "g": g, "master": master, "public": public, "key": key}
    names |= {"name": BOB, "m": MESSAGE}
    if call == "verify":
        names["h"], names["s"] = g.sign(MESSAGE)
    elif call.startswith("de"):
        names["x"] = g.encrypt(MESSAGE, BOB) if call == "decrypt" else g.encapsulate(16, BOB)[1]

    with our_nonce() if call in ("sign", "encrypt", "encapsulate") else nonces():
        theirs, ours = eval(old, names), eval(new, names)
    if call == "sign":
        assert g.verify(MESSAGE, *theirs) and g.verify(MESSAGE, ours[:32], ours[32:])
    elif call == "verify":
        assert (theirs, ours) == (True, None)
    elif call == "encrypt":
        assert g.decrypt(theirs) == g.decrypt(ours) == MESSAGE
    elif call == "encapsulate":
        assert all(g.decapsulate(capsule, 16) == secret for secret, capsule in (theirs, ours))
    else:
        assert theirs == ours
