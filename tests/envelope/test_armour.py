"""Envelopes as text."""

import base64
import io
import random
import textwrap

import pytest

import sm9
from sm9 import DecryptionError, limits
from tests.support import VECTORS, Example

MASTER = sm9.EncryptMasterKey.load(Example("sm9", "kem").ke)
BOB = MASTER.extract("Bob")
BEGIN, END = b"-----BEGIN SM9 ENVELOPE-----", b"-----END SM9 ENVELOPE-----"
MESSAGE = random.Random(0).randbytes(150_000)


def seal(message, armor=True):
    target = io.BytesIO()
    sm9.encrypt_stream(MASTER.public_key(), "Bob", io.BytesIO(message), target, armor=armor)
    return target.getvalue()


def unseal(text, key=BOB):
    sm9.decrypt_stream(key, io.BytesIO(text), target := io.BytesIO())
    return target.getvalue()


TEXT, BINARY = seal(MESSAGE), seal(MESSAGE, False)


@pytest.mark.parametrize("size", [*range(38, 47), 0, 65536, 150_000])
def test_armour_is_plain_pem(size):
    text = seal(MESSAGE[:size])
    binary = base64.b64decode(text[len(BEGIN) :].removesuffix(END + b"\n"))
    lines = textwrap.wrap(base64.b64encode(binary).decode(), 64)
    assert text == b"\n".join([BEGIN, *map(str.encode, lines), END, b""])
    assert unseal(text) == unseal(binary) == MESSAGE[:size]


def test_the_frozen_sample():
    assert unseal((VECTORS / "formats/envelope-v1-armour.txt").read_bytes()) == b"for mail and chat"


def test_sm2():
    key, target = sm9.sm2.PrivateKey.generate(), io.BytesIO()
    sm9.sm2.encrypt_stream(key.public_key(), io.BytesIO(b"hello"), target, armor=True)
    assert target.getvalue().startswith(BEGIN) and unseal(target.getvalue(), key) == b"hello"


AS_SAVED = {
    "crlf": TEXT.replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf" + TEXT,
    "indented": b"\t " + TEXT.replace(b"\n", b"  \n\n\t "),
    "quoted": b"> " + TEXT.replace(b"\n", b"\n> "),
    "no-break spaces": TEXT.replace(b"\n", b"\n\xc2\xa0"),
    "full-width spaces": TEXT.replace(b"\n", "\n\N{IDEOGRAPHIC SPACE}".encode()),
    "one line": TEXT.replace(b"\n", b" ").strip(),
    "in a mail": "你好 - see below\n```\n".encode("gbk") + TEXT + b"```\n-- \nAlice\n" * 20_000,
    "after the most text": b"x" * (limits.TEXT_BEFORE_ARMOUR - len(BEGIN)) + TEXT,
    "base64": base64.encodebytes(BINARY),
    "base64 in one line": base64.b64encode(BINARY),
    "base64 from Windows": b"\xef\xbb\xbf\r\n" + base64.encodebytes(BINARY).replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("name", AS_SAVED)
def test_text_as_people_save_it(name):
    assert unseal(AS_SAVED[name]) == MESSAGE


def test_a_boundary_may_lie_across_two_reads():
    text = seal(b"hello")
    for gap in range(65544 - len(text) - 35, 65545, 5):
        assert unseal(b" " * gap + text) == b"hello"
        with pytest.raises(DecryptionError, match="more than one"):
            unseal(b" " * gap + text + text)


REFUSED = {
    "END line": TEXT.partition(END)[0],
    "breaks off": TEXT[:500] + b"-" + TEXT[500:],
    "BEGIN line": TEXT[len(BEGIN) + 70 :],
    "not valid base64": TEXT[:500] + b"!" + TEXT[500:],
    "damaged": TEXT[:679] + TEXT[744:],
    "more than one": TEXT + b"and\n" + TEXT,
    "UTF-8": TEXT.decode().encode("utf-16"),
    "not an envelope": b"x!" * limits.TEXT_BEFORE_ARMOUR + TEXT,
    "hex or base64 text": BINARY.hex().encode(),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_fault_is_named(words):
    with pytest.raises(DecryptionError, match=words):
        unseal(REFUSED[words])


def test_decrypt_names_armour():
    with pytest.raises(DecryptionError, match="decrypt_stream"):
        BOB.decrypt(seal(b"hello"))
