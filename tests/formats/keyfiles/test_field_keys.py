"""Keys as the RFCs allow them, and as deployments store them."""

import base64
import dataclasses
import hashlib

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from pyasn1.codec.der import encoder
from pyasn1.type import univ

import sm9
from sm9 import FormatError, engines
from sm9.formats import der
from sm9.formats.der import Algorithm
from sm9.formats.keyfiles import armour
from sm9.formats.keyfiles.keys import read_key, write_pem
from sm9.formats.keyfiles.records import Kind
from sm9.primitives.sm4 import pad
from tests.formats.keyfiles.support import PKCS8, join, split
from tests.interop.corpus import content, select
from tests.support import VECTORS

SM2_KEY = content(PKCS8[0])
USER = dataclasses.replace(read_key(content(PKCS8[2]), None, None), identity=b"CORP\\nick", hid=1)
PEM = write_pem(USER, None, None).decode()


def field(name):
    return (VECTORS / "field" / name).read_bytes()


@pytest.mark.parametrize(
    "text",
    [
        PEM.replace("\n", "\\n"),
        PEM.replace("\n", "\\r\\n"),
        PEM.strip().replace("\n", "\\n").join('""') + "\n",
        PEM.strip().join("''"),
        PEM.replace("\n", " ").replace("%5C", "\\"),
        PEM.replace("%5C", "\\"),
        base64.b64encode(PEM.encode()),
        base64.encodebytes(PEM.replace("\n", "\r\n").encode()),
        base64.urlsafe_b64encode(PEM.encode() + b"\n").rstrip(b"="),
    ],
    ids=range(9),
)
def test_pem_out_of_an_environment_variable(text):
    assert read_key(text, None, None) == USER


@given(st.binary(min_size=48, max_size=60), st.booleans(), st.booleans())
def test_every_spelling_of_base64(data, url_safe, padded):
    data = b"\xfb\xff" + data
    text = (base64.urlsafe_b64encode if url_safe else base64.b64encode)(data)
    assert armour.decode(text if padded else text.rstrip(b"="))[0].body == data


def test_a_path_is_not_base64():
    with pytest.raises(FormatError, match="not PEM, hex or base64"):
        sm9.sm2.PrivateKey.load("/home/user/keys/production/signing/main_kew")


def as_ber(nodes, draw):
    """Write a tree from `split` with any of BER's lengths, and its strings in pieces."""
    result = b""
    for tag, body in nodes:
        body = as_ber(body, draw) if isinstance(body, list) else body
        if tag in (der.OCTET_STRING, der.BIT_STRING) and draw(st.booleans()):
            cut = draw(st.integers(1, len(body)))
            second = b"\0" * (tag == der.BIT_STRING) + body[cut:]
            tag, body = tag | 0x20, der.encode(tag, body[:cut]) + der.encode(tag, second)
        if tag & 0x20 and draw(st.booleans()):
            result += bytes([tag, 0x80]) + body + b"\0\0"
        else:
            width = draw(st.integers(2, 4))
            result += bytes([tag, 0x80 + width]) + len(body).to_bytes(width, "big") + body
    return result


SAMPLES = [content(name) for name in PKCS8] + [content(case) for case in select(format="spki-der")]


@given(st.sampled_from(SAMPLES), st.data())
def test_ber_gives_the_same_key(sample, data):
    assert der.from_ber(sample) == sample
    assert read_key(as_ber(split(sample), data.draw), None, None) == read_key(sample, None, None)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("30800201000400", "cut short"),
        ("3004048000 00", "cut short"),
        ("30800000 0000", "after the end"),
        ("3005 2403 020100", "of another type"),
        ("3006 2304 030201fe", "whole number of bytes"),
        ("3080" * 17 + "0000" * 17, "nested over 16"),
    ],
)
def test_bad_ber(data, cause):
    with pytest.raises(FormatError, match=cause):
        der.from_ber(bytes.fromhex(data))


@given(st.integers(0, 2), st.integers(0, 39), st.lists(st.integers(0, 2**40) | st.integers(0, 130)))
def test_oids_match_pyasn1(first, second, others):
    oid = ".".join(map(str, [first, second, *others]))
    theirs = encoder.encode(univ.ObjectIdentifier(oid))
    assert der.encode_oid(oid) == theirs
    assert der.decode_oid(der.decode(theirs, der.OID)) == oid


def pkcs8(plain, version, *ending):
    ((tag, fields),) = split(plain)
    return join([[tag, [[der.INTEGER, bytes([version])], *fields[1:3], *ending]]])


@pytest.mark.parametrize("name", PKCS8)
def test_pkcs8_version_2(name):
    record = read_key(content(name), None, None)
    attributes, public = [0xA0, b""], [0x81, b"\0\x04" + record.public]
    for ending in ([], [attributes], [public], [attributes, public]):
        assert read_key(pkcs8(content(name), 1, *ending), None, None) == record
    for version, ending in [(0, [public]), (1, [public, attributes]), (2, [])]:
        with pytest.raises(FormatError, match="unknown version or field"):
            read_key(pkcs8(content(name), version, *ending), None, None)


def test_the_public_key_of_version_2_must_be_the_key_s_own():
    other = [0x81, b"\0" + sm9.sm2.PrivateKey.generate().public_key().to_bytes()]
    with pytest.raises(FormatError, match="two different public keys"):
        sm9.load_key(pkcs8(SM2_KEY, 1, other))
    alone = sm9.EncryptMasterKey.generate().to_der(dialect="bouncycastle")
    other = [0x81, b"\0" + sm9.EncryptMasterKey.generate().public_key().to_bytes()]
    with pytest.raises(FormatError, match="does not match its secret"):
        sm9.load_key(pkcs8(alone, 1, other))


@pytest.mark.parametrize(
    ("arc", "hash"),
    [(8, "sha224"), (10, "sha384"), (11, "sha512"), (12, "sha512_224"), (13, "sha512_256")],
)
def test_pbkdf2_with_each_sha_2(arc, hash):
    salt, iv = b"saltsalt", bytes(16)
    cipher = Cipher(algorithms.AES(hashlib.pbkdf2_hmac(hash, b"pw", salt, 3, 16)), modes.CBC(iv))
    prf = Algorithm(f"1.2.840.113549.2.{arc}", der.NULL).encode()
    kdf = der.encode_sequence(der.encode(der.OCTET_STRING, salt), b"\x02\x01\x03", prf)
    scheme = der.encode_sequence(
        Algorithm("1.2.840.113549.1.5.12", kdf).encode(),
        Algorithm("2.16.840.1.101.3.4.1.2", der.encode(der.OCTET_STRING, iv)).encode(),
    )
    sealed = der.encode(der.OCTET_STRING, cipher.encryptor().update(pad(SM2_KEY)))
    data = der.encode_sequence(Algorithm("1.2.840.113549.1.5.13", scheme).encode(), sealed)
    assert sm9.load_key(data, "pw") == sm9.load_key(SM2_KEY)


def test_a_gmssl_2_user_key_knows_its_identity_and_centre():
    key = sm9.load_key(field("gmssl2-user-a.pem"))
    assert (key.identity, key.hid) == (b"user", 1)
    assert key == sm9.load_key(field("gmssl2-master-a.pem")).extract("user")
    assert key.master_public_key() == sm9.load_key(field("gmssl2-master-public-a.pem"))
    with pytest.raises(FormatError, match="contradicts the identity"):
        sm9.load_key(field("gmssl2-user-a.pem") + b"SM9-Identity: other\n")


@pytest.mark.parametrize("hid", [2, 3])
def test_gmssl_2_s_scheme_gives_the_hid(hid):
    key = sm9.EncryptMasterKey.generate().extract("bob", hid=hid)
    public = key.master_public_key().to_bytes()

    def file(hash):
        oids = [der.encode_oid(f"1.2.156.10197.1.302.{end}") for end in ("6.1", hid, hash)]
        values = [public, b"bob", public, key.to_bytes()]
        return der.encode_sequence(*oids, *(der.encode(der.OCTET_STRING, v) for v in values))

    loaded = sm9.EncryptKey.load(file("4.1"))
    assert (loaded, loaded.identity, loaded.hid) == (key, b"bob", hid)
    with pytest.raises(FormatError, match="pairing, scheme or hash"):
        sm9.load_key(file("4.2"))


def test_a_blob_names_its_kind_and_is_read_strictly():
    private, public = field("skf-private-blob-a.bin"), field("skf-public-blob-a.bin")
    assert sm9.load_key(private).public_key() == sm9.load_key(public.hex())
    for data in (private[:9] + b"\1" + private[10:], b"\0\2" + private[2:], public[:-1] + b"\0"):
        with pytest.raises(FormatError):
            sm9.load_key(data)


def test_only_public_points_are_remembered(monkeypatch):
    signing, encrypting = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
    tested, engine = [], type(engines.current())
    real = engine.in_g2
    monkeypatch.setattr(engine, "in_g2", lambda e, point: tested.append(point) or real(e, point))
    for name in "abc":
        read_key(signing.extract(name).to_pem(), None, None)
    read_key(signing.public_key().to_bytes(), None, Kind.SIGN_PUBLIC)
    assert tested == [signing.public_key().to_bytes()[1:]]
    private = encrypting.extract("a")
    for _ in range(2):
        tested.clear()
        read_key(private.to_pem(), None, None)
        with pytest.raises(FormatError, match="could be"):
            read_key(private.to_bytes(), None, None)  # It is tried as a public key too.
        assert tested == [private.to_bytes()[1:]] * 3
