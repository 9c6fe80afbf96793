"""Key files that were changed: what their refusal may say, and that none loads as another key."""

import hashlib
import itertools
import random

import pytest

import sm9
from sm9 import Error, FormatError, PasswordError, sm2
from sm9.curves.encoding import decode_point
from sm9.curves.parameters import G1, SM2
from sm9.formats import der
from sm9.formats.descriptions import describe
from sm9.formats.keyfiles import armour, pbes2
from tests.formats.keyfiles.support import PKCS8, join, split
from tests.interop.corpus import content, select
from tests.support import VECTORS

REFUSAL = "the password is wrong, or the key file is damaged or holds no SM9 or SM2 key"
PRIVATE_CLASSES = [sm9.SignMasterKey, sm9.EncryptMasterKey, sm2.PrivateKey]


def assert_says_nothing(error):
    assert (type(error), error.args, error.step) == (PasswordError, (REFUSAL,), None)
    assert (error.__cause__, error.__context__) == (None, None)


@pytest.mark.parametrize("load", [sm9.load_key, describe, *(cls.load for cls in PRIVATE_CLASSES)])
def test_the_edited_sample_reveals_nothing(load):
    with pytest.raises(Error) as raised:
        load((VECTORS / "field" / "edited-key-a.der").read_bytes(), "sample")
    assert_says_nothing(raised.value)


@pytest.mark.parametrize("name", PKCS8)
def test_whatever_is_decrypted_loads_the_same_key_or_gets_one_refusal(name, monkeypatch):
    monkeypatch.setattr(pbes2, "_derive", lambda password, *_: hashlib.md5(password).digest())
    encrypt, plain = pbes2.encryptor(b"password", gmssl=True), content(name)
    key = sm9.load_key(plain)
    assert sm9.load_key(encrypt(plain), "password") == key
    for offset, mask in itertools.product(range(len(plain)), (0x02, 0x80)):
        edited = encrypt(plain[:offset] + bytes([plain[offset] ^ mask]) + plain[offset + 1 :])
        try:
            assert type(key).load(edited, "password") == key
        except Error as error:
            assert_says_nothing(error)


def test_no_error_keeps_a_password_or_a_parser_s_complaint_as_its_context():
    certificate = armour.decode(content(select(format="x509-pem")[0]))[0].body
    broken = certificate.replace(b"\xa0\x03\x02", b"\xa0\x03\x04", 1)
    for data, password in [(content(PKCS8[0]), "secret\ud800"), (broken, None)]:
        with pytest.raises(Error) as raised:
            sm9.load_key(data, password)
        assert raised.value.__context__ is None


@pytest.mark.parametrize("cls", PRIVATE_CLASSES)
@pytest.mark.parametrize(
    "data",
    [b"\0" + bytes(range(130, 161)) + b"\n", b"\0" + bytes(range(1, 32)) + b"\r"]
    + [bytes(range(130, 159)) + ending for ending in (b"\n", b"\r\n")],
)
def test_a_raw_scalar_with_a_line_end_is_not_another_key(cls, data):
    with pytest.raises(FormatError, match="line end after it"):
        cls.load(data)
    assert cls.load(data.hex()).to_bytes() == data[-32:].rjust(32, b"\0")


@pytest.mark.parametrize("cls", PRIVATE_CLASSES)
@pytest.mark.parametrize(("start", "ending"), [(b"\x02\x1f", b"\n"), (b"\x02\x20", b"\r\n")])
def test_a_raw_scalar_with_a_line_end_is_not_a_der_integer(cls, start, ending):
    for low in range(8):
        with pytest.raises(FormatError, match="line end after it"):
            cls.load(start + b"\x55" + low.to_bytes(29, "big") + ending)
    integer = bytes(range(1, 32)) + b"\n"
    assert cls.load(b"\x02\x20" + integer).to_bytes() == integer
    assert cls.load(b"\x02\x14" + integer[12:]).to_bytes() == bytes(12) + integer[12:]


def test_a_name_is_not_a_short_scalar_in_base64url():
    with pytest.raises(FormatError, match="must end in"):
        sm2.PrivateKey.load("SM2_PRIVATE_KEY_FOR_PRODUCTION_SIGNING_1")
    from_java = sm2.PrivateKey.load("AO_9abcd" + "A" * 36)
    assert from_java.to_bytes() == bytes.fromhex("effd69b71d") + bytes(27)


def test_a_whole_scalar_may_end_like_a_line():
    scalar = bytes(range(130, 161)) + b"\n"
    assert sm2.PrivateKey.load(scalar).to_bytes() == scalar


def test_base64_that_is_cut_short_is_not_another_key():
    whole = "gYKDhIWGh4iJiouMjY6PkJGSk5SVlpeYmZqbnJ2enwA"
    assert sm2.PrivateKey.load(whole + "=").to_bytes() == bytes([*range(129, 160), 0])
    for end in (38, 39, 41, 42):
        with pytest.raises(FormatError, match="copied whole"):
            sm2.PrivateKey.load(whole[:end])


@pytest.mark.parametrize(("cls", "curve"), [(sm2.PrivateKey, SM2), (sm9.EncryptMasterKey, G1)])
def test_a_compressed_public_key_is_not_a_der_integer(cls, curve):
    outcomes = set()
    for low in range(20, 40):
        data = b"\x02\x1f\x55" + low.to_bytes(30, "big")
        try:
            decode_point(curve, data)
        except FormatError:
            outcomes.add(cls.load(data).to_bytes() == b"\0" + data[2:])
        else:
            with pytest.raises(FormatError, match="could be a compressed public key"):
                cls.load(data)
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def every_node(nodes):
    for node in nodes:
        yield node
        if isinstance(node[1], list):
            yield from every_node(node[1])


ODD_CONTENTS = [b"", b"\0", b"\x07", b"\x80", b"\x09\xff", b"\xff" * 40, b"\x05\x00"]
TAGS = [0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x09, 0x1F, 0x23, 0x24, 0x30, 0x31, 0x81, 0xA0, 0xA1]
FILES = [content(case) for case in select(operation="load_key")]
FILES += [path.read_bytes() for path in sorted((VECTORS / "field").glob("*[rcqi]-a.pem"))]
BODIES = [armour.decode(data)[-1].body for data in FILES]
SEQUENCES = [body for body in BODIES if body[0] == der.SEQUENCE and len(body) > 64]


def loads_or_raises_our_error(data):
    for call in (sm9.load_key, describe):
        try:
            assert call(data)
        except Error as error:
            assert str(error)


def test_every_short_field_in_a_sequence_gets_our_error():
    """Lengths that are consistent get past the first checks, which flipped bits rarely do."""
    for tag, body in itertools.product(TAGS, ODD_CONTENTS):
        with pytest.raises(FormatError):
            sm9.load_key(der.encode_sequence(der.encode(tag, body)))


def test_any_field_of_a_key_may_be_replaced():
    choose = random.Random(0)
    for body in choose.choices(SEQUENCES, k=300):
        tree = split(body)
        node = choose.choice(list(every_node(tree)))
        node[0] = choose.choice([node[0]] * len(TAGS) + TAGS)
        odd, short = choose.choice(ODD_CONTENTS), choose.randbytes(choose.randrange(7))
        node[1] = choose.choice([odd, node[1], short])
        loads_or_raises_our_error(join(tree))
