"""The keys and points of vectors/invalid.json, in every container that can hold them."""

import pytest

import sm9
from sm9 import sm2
from sm9.formats import der
from tests.interop.corpus import each
from tests.support import INVALID

CLASSES = {
    "sm9_g1_point": (sm9.EncryptMasterPublicKey, sm9.SignKey),
    "sm9_g2_point": (sm9.SignMasterPublicKey, sm9.EncryptKey),
    "sm2_point": (sm2.PublicKey,),
    "sm9_sign_master_private": (sm9.SignMasterKey,),
    "sm9_enc_user_private": (sm9.EncryptKey,),
    "sm2_private": (sm2.PrivateKey,),
}
ALGORITHMS = {
    "sm9_g1_point": "300b06092a811ccf5501822e03",
    "sm9_g2_point": "300b06092a811ccf5501822e01",
    "sm2_point": "301306072a8648ce3d020106082a811ccf5501822d",
}


def attempts(case):
    """Yield each class with each file in which it could meet the case's bytes."""
    data, classes = bytes.fromhex(case["data"]), CLASSES[case["type"]]
    for cls in classes:
        yield cls, data
        yield cls, data.hex()
    if case["type"] in ALGORITHMS:
        bits = der.encode(der.BIT_STRING, b"\0" + data)
        yield classes[0], bits
        yield classes[0], der.encode(der.SEQUENCE, bytes.fromhex(ALGORITHMS[case["type"]]) + bits)
        if case["type"] != "sm2_point":
            yield classes[0], der.encode(der.SEQUENCE, bits)


@each([case for case in INVALID["cases"] if case["type"] in CLASSES])
def test_invalid_keys_are_refused(case):
    for cls, data in attempts(case):
        with pytest.raises(sm9.FormatError):
            cls.load(data)


@each([case for case in INVALID["controls"] if case["type"] in CLASSES])
def test_their_controls_load(case):
    for cls, data in attempts(case):
        assert isinstance(cls.load(data), cls)
