"""Other people's signatures and ciphertexts through the library's calls, and named refusals."""

import base64
import io
import itertools

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given

import sm9
from sm9 import DecryptionError, FormatError, InvalidSignature, sm2
from sm9.errors import Step
from sm9.formats import der
from sm9.formats.conversion import convert
from sm9.formats.descriptions import describe
from sm9.formats.messages import layouts, sm2_messages, sm9_messages
from tests.formats.damage import damaged_copies, scalars, seeds
from tests.interop.corpus import content, select
from tests.support import VECTORS

TEXT = b"sample text f95957"
SM2_KEY = sm2.PrivateKey.generate()
SIGNER = sm9.SignMasterKey.generate().extract("alice")
BOB = sm9.EncryptMasterKey.generate().extract("bob")


def field(name):
    return (VECTORS / "field" / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("gmssl2-ciphertext-a.der", "gmssl2"),
        ("gmssl2-signature-a.der", "gmssl2"),
        ("sm9-signature-96-a.sig", "h-s"),
        ("skf-cipher-blob-a.bin", "skf"),
        ("skf-signature-blob-a.bin", "skf"),
        ("sm2-der-c1c2c3-a.hex", "der-c1c2c3"),
        ("sm2-signature-unsigned-der-a.der", "der-lenient"),
    ],
)
def test_each_layout_is_named_and_converts_to_the_standard_s(name, format):
    (found,) = describe(field(name))
    assert found["format"] == format
    standard, stem = convert(field(name), "der"), name.rpartition(".")[0]
    assert describe(standard)[0]["format"] == "der"
    if found["type"] == "ciphertext":
        mode = {"mode": "xor"} if found["scheme"] == "SM9" else {}
        assert sm9.load_key(field(f"{stem}.key")).decrypt(standard, **mode) == TEXT
    else:
        signer = ["user"] if found["scheme"] == "SM9" else []
        sm9.load_key(field(f"{stem}.pub")).verify(*signer, field(f"{stem}.msg"), standard)


def test_a_signature_can_be_written_as_h_and_a_bare_s():
    signature = SIGNER.sign(b"m", format="h-s")
    assert convert(signature, "raw") == signature[:32] + b"\4" + signature[32:]
    SIGNER.master_public_key().verify("alice", b"m", signature)


@pytest.mark.parametrize("size", [1, 31, 32, 33])
def test_only_the_key_chooses_between_the_orders_of_der(size):
    standard = SM2_KEY.public_key().encrypt(b"m" * size)
    tags = der.field_tags(standard)
    x, y, c3, c2 = map(der.encode, tags, der.decode_sequence(standard, *tags))
    for data in (standard, der.encode_sequence(x, y, c2, c3)):
        assert SM2_KEY.decrypt(data) == b"m" * size


def test_a_blob_may_end_in_zeros_only():
    key, blob = sm9.load_key(field("skf-cipher-blob-a.key")), field("skf-cipher-blob-a.bin")
    assert key.decrypt(blob + bytes(118)) == TEXT
    for data in (blob + b"\1", blob[:-1], blob[:160], b"\1" + blob[1:]):
        with pytest.raises(DecryptionError):
            key.decrypt(data)


@given(scalars, scalars)
def test_lenient_reading_finds_each_sloppy_spelling(r, s):
    spellings = [
        der.encode_sequence(*(der.encode(der.INTEGER, spell(n)) for n in (r, s)))
        for spell in (bytes, lambda n: b"\0" + n, lambda n: n.lstrip(b"\0"))
    ]
    if len(short := r.lstrip(b"\0") + s.lstrip(b"\0")) >= 62:
        spellings.append(short)
    for data in spellings:
        assert (r, s) in sm2_messages.decode_signature(data, lenient=True)
        if len(data) != 64 and data != sm2_messages.encode_signature(r, s, "der"):
            with pytest.raises(FormatError, match="lenient=True"):
                sm2_messages.decode_signature(data)


@pytest.mark.parametrize(
    "data", [bytes(61), bytes(65), b"\x30\x26\x02\x01\x01\x02\x21" + b"\1" * 33]
)
def test_lenient_is_named_only_where_it_would_help(data):
    for lenient in (False, True):
        with pytest.raises(FormatError) as raised:
            sm2_messages.decode_signature(data, lenient)
        assert raised.value.step is None


@pytest.mark.parametrize(
    ("decode", "table", "case"),
    [
        (sm9_messages.decode_signature, sm9_messages.SIGNATURES, ("sm9", "verify")),
        (sm9_messages.decode_ciphertext, sm9_messages.CIPHERTEXTS, ("sm9", "decrypt")),
        (sm2_messages.decode_signature, sm2_messages.SIGNATURES, ("sm2", "verify")),
        (sm2_messages.decode_ciphertext, sm2_messages.CIPHERTEXTS, ("sm2", "decrypt")),
    ],
    ids=itertools.count(),
)
def test_the_short_cuts_agree_with_the_tables(decode, table, case):
    samples = [content(c) for c in select(scheme=case[0], operation=case[1], format="der")]
    # These sizes have each form of DER's lengths, and a C2 that may pass for C3.
    samples += [SM2_KEY.public_key().encrypt(bytes(size)) for size in (1, 32, 128, 300)]

    def agree(data):
        try:
            plain = [value for _, value in layouts.readings(table, data, "")]
        except FormatError:
            with pytest.raises(FormatError):
                decode(data)
        else:
            assert decode(data) == (plain if case[0] == "sm2" else plain[0])

    @given(seeds)
    def agree_when_damaged(seed):
        for data in damaged_copies(samples, 20, seed):
            agree(data)

    for sample in samples:
        agree(sample)
    agree_when_damaged()


def request(encoding):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "alice")])
    builder = x509.CertificateSigningRequestBuilder().subject_name(name)
    signed = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return signed.public_bytes(encoding)


PFX = field("sm2-pfx-a.pfx")
FOREIGN = {
    "PKCS#12": PFX,
    "PKCS#12 ": b"\x30\x80" + PFX[4:] + b"\0\0",
    "PKCS#7": PFX[7:973],
    "CFCA": base64.b64decode(field("sm2-cfca-a.sm2")),
    "SM2EnvelopedKey": field("sm2-enveloped-key-a.der"),
    "certificate request": request(serialization.Encoding.DER),
    "an envelope": (VECTORS / "formats" / "envelope-v1-sm2.bin").read_bytes(),
}
READERS = [
    (DecryptionError, BOB.decrypt),
    (DecryptionError, lambda data: BOB.decapsulate(data, 16)),
    (DecryptionError, SM2_KEY.decrypt),
    (InvalidSignature, lambda data: SIGNER.master_public_key().verify("alice", b"m", data)),
    (InvalidSignature, lambda data: SM2_KEY.public_key().verify(b"m", data)),
]


def assert_named(error, call, data, name):
    with pytest.raises(error, match=name.strip()) as raised:
        call(data)
    assert raised.value.step not in (None, Step.CHECK_CIPHERTEXT)
    assert "damaged" not in str(raised.value)
    assert "malformed" not in str(raised.value)


@pytest.mark.parametrize("name", FOREIGN)
def test_every_call_names_what_it_does_not_read(name):
    loaders = [(FormatError, call) for call in (sm9.load_key, sm2.PublicKey.load, describe)]
    for error, call in READERS + loaders:
        assert_named(error, call, FOREIGN[name], name)


def test_a_request_in_pem_is_named():
    for call in (sm9.load_key, describe):
        assert_named(FormatError, call, request(serialization.Encoding.PEM), "certificate request")


def test_an_unknown_entype_is_named():
    data = field("sm9-unknown-entype-a.der")
    assert_named(DecryptionError, BOB.decrypt, data, "EnType")
    assert_named(FormatError, describe, data, "EnType")


@pytest.mark.parametrize(
    "spell",
    [
        lambda data: data.hex().encode(),
        lambda data: f"{data.hex()}\r\n".encode("utf-8-sig"),
        base64.b64encode,
        base64.encodebytes,
    ],
)
def test_text_given_for_bytes_is_named(spell):
    public = BOB.master_public_key()
    values = [
        public.encrypt("bob", bytes(9000)),
        public.encapsulate("bob", 16)[1],
        SM2_KEY.public_key().encrypt(b"m", format="raw"),
        SIGNER.sign(b"m"),
        SM2_KEY.sign(b"m", format="raw"),
    ]
    for (error, call), value in zip(READERS, values):
        assert_named(error, call, spell(value), "hex or base64 text")
        with pytest.raises(TypeError, match="decode hex or base64"):
            call(spell(value).decode())


@pytest.mark.parametrize(("key", "peer"), [(BOB, "bob"), (SM2_KEY, SM2_KEY.public_key())])
def test_text_in_a_key_exchange_is_named(key, peer):
    first, second = key.initiate(peer), key.initiate(peer)
    answer = key.respond(second.message, peer)
    for call, value in [
        (lambda text: key.respond(text, peer), first.message),
        (lambda text: first.finish(text, None), answer.message),
        (lambda text: second.finish(answer.message, text), answer.confirmation),
        (answer.finish, answer.confirmation),
    ]:
        assert_named(sm9.KeyExchangeError, call, value.hex().encode(), "hex or base64 text")


def test_a_digest_left_in_hex_is_named():
    digest = SM2_KEY.public_key().digest(b"m").hex().encode()
    assert_named(sm9.FormatError, SM2_KEY.sign_digest, digest, "hex or base64 text")


def test_a_batch_names_an_envelope_too():
    envelope = io.BytesIO()
    sm9.encrypt_stream(BOB.master_public_key(), "bob", io.BytesIO(b"m"), envelope)
    (error,) = sm9.batch.decrypt(BOB, [envelope.getvalue()])
    assert error.step is Step.OPEN_ENVELOPE
