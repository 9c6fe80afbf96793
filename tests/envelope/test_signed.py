"""Signed envelopes, read and forged by the steps of docs/formats.md."""

import io
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import sm9
from sm9 import DecryptionError, FormatError, sm3, sm4
from tests.envelope.support import CHUNK, MIB, Opened
from tests.support import VECTORS, Example

SIGN = sm9.SignMasterKey.load(Example("sm9", "signature").ks)
ENCRYPT = sm9.EncryptMasterKey.load(Example("sm9", "kem").ke)
ALICE, BOB, CAROL = SIGN.extract("Alice"), ENCRYPT.extract("Bob"), ENCRYPT.extract("Carol")
FROM_ALICE = {"sender": "Alice", "sender_public": SIGN.public_key()}
LONG = random.Random(1).randbytes(2 * MIB + 5)


def seal(message, signer=ALICE, to="Bob", **options):
    target = io.BytesIO()
    sm9.encrypt_stream(
        ENCRYPT.public_key(), to, io.BytesIO(message), target, signer=signer, **options
    )
    return target.getvalue()


def unseal(envelope, key=BOB, **options):
    sm9.decrypt_stream(key, io.BytesIO(envelope), target := io.BytesIO(), **options)
    return target.getvalue()


def released(envelope, words, key=BOB, **options):
    target = io.BytesIO()
    with pytest.raises(DecryptionError, match=words):
        sm9.decrypt_stream(key, io.BytesIO(envelope), target, **{**FROM_ALICE, **options})
    return target.getvalue()


@pytest.mark.parametrize(
    "size", [0, 1, CHUNK - 353, CHUNK - 256, CHUNK, MIB - 97, MIB - 1, MIB, MIB + 1, 2 * MIB]
)
def test_round_trip(size):
    envelope = seal(LONG[:size], to=["Bob", "Carol"])
    assert unseal(envelope, **FROM_ALICE) == unseal(envelope, CAROL) == LONG[:size]


def test_the_frozen_sample_is_as_documented():
    envelope = (VECTORS / "formats/envelope-v2-sm9.bin").read_bytes()
    assert unseal(envelope, **FROM_ALICE) == bytes(range(256)) * 4096 + b"the second segment"
    opened = Opened(envelope, BOB)
    assert envelope[8:10] == b"\2\1"
    assert opened.note == (b"\1" + bytes.fromhex(SIGN.fingerprint()) + b"\0\5Alice").ljust(
        256, b"\0"
    )
    start = b"sm9 signed envelope\2" + sm3.new(opened.header + opened.note).digest()
    for place, segment in zip([bytes(9), bytes(7) + b"\1\1"], opened.segments, strict=True):
        message = start + place + sm3.new(segment[:-97]).digest()
        SIGN.public_key().verify("Alice", message, segment[-97:])


def test_an_unsigned_envelope_is_version_1_and_refused_when_a_sender_is_expected():
    envelope = seal(LONG, None)
    assert envelope[8] == 1
    assert released(envelope, "not signed") == b""


@pytest.mark.parametrize(
    ("signer", "words"),
    [
        (SIGN.extract("Mallory"), "by 'Mallory', not by 'Alice'"),
        (sm9.SignMasterKey.generate().extract("Alice"), "under the key centre"),
        (SIGN.extract("Alice", hid=7), "hid 7, not 1"),
    ],
)
def test_another_signer_is_refused(signer, words):
    envelope = seal(LONG, signer)
    assert released(envelope, words) == b""
    own = {"sender": signer.identity, "sender_public": signer.master_public_key()}
    assert unseal(envelope, **own, sender_hid=signer.hid) == LONG


def test_a_false_note_does_not_pass():
    mallory = sm9.SignKey.load(SIGN.extract("Mallory").to_pem().replace(b"Mallory", b"Alice"))
    with pytest.raises(FormatError, match="not issued to 'Alice'"):
        seal(LONG, mallory)
    mallory._issued = True  # A forger would not ask this library.
    assert released(seal(LONG, mallory), "not theirs") == b""


class Trickle(io.BytesIO):
    def read(self, size=-1):
        return super().read(size if size < 0 else 7)


def test_no_public_call_signs_a_statement():
    opened = Opened(seal(b"pay 1"), BOB)
    statement = b"sm9 signed envelope\2" + sm3.new(opened.header + opened.note).digest()
    statement += bytes(8) + b"\1" + sm3.new(b"pay 1").digest()
    SIGN.public_key().verify("Alice", statement, opened.segments[0][-97:])
    for form in bytes, bytearray, io.BytesIO, Trickle:
        with pytest.raises(FormatError, match="forge an envelope"):
            ALICE.sign(form(statement))
        refused, other = sm9.batch.sign(ALICE, [form(statement), form(statement + b".")])
        assert isinstance(refused, FormatError)
        SIGN.public_key().verify("Alice", statement + b".", other)


def test_no_public_call_opens_a_file_key():
    opened = Opened(seal(b"for Bob"), BOB)
    with pytest.raises(DecryptionError):
        BOB.unseal(opened.wrapped)
    both = BOB.decapsulate(opened.wrapped[1:34], 28)
    with pytest.raises(DecryptionError):
        sm4.decrypt(both[:16], opened.wrapped[34:], iv=both[16:])


def test_the_frozen_samples_with_sealed_file_keys():
    signed = (VECTORS / "formats/envelope-v2-scheme3.bin").read_bytes()
    assert signed[8:10] == seal(b"")[8:10] == b"\2\3"
    assert unseal(signed, **FROM_ALICE) == Opened(signed, BOB).segments[0][:-97] == b"signed"
    unsigned = (VECTORS / "formats/envelope-v1-scheme3.bin").read_bytes()
    assert unsigned[8:10] == seal(b"", None)[8:10] == b"\1\3"
    assert unseal(unsigned, ENCRYPT.extract("张三")) == Opened(unsigned, BOB).payload == b"unsigned"


def test_a_recipient_cannot_change_the_content():
    opened = Opened(seal(LONG), BOB)
    note, (first, second, last) = opened.note, opened.segments
    assert unseal(opened.holding(note, first, second, last), **FROM_ALICE) == LONG
    foreign = Opened(seal(LONG), BOB).segments[1]
    for parts, good in [
        ([b"x" + first[:-1], second, last], 0),
        ([first, bytes([second[0] ^ 1]) + second[1:], last], MIB),
        ([second, first, last], 0),
        ([first, first, last], MIB),
        ([first, foreign, last], MIB),
        ([first, last], MIB),
        ([first, second], 2 * MIB),
        ([first, second, last, b"x"], 2 * MIB),
        ([], 0),
    ]:
        assert released(opened.holding(note, *parts), "discard") == LONG[:good]
    for payload in b"", note[:100], note[:-1] + b"x" + first + second + last:
        assert released(opened.holding(payload), "discard") == b""


def test_a_recipient_cannot_address_it_to_another():
    to_bob = Opened(seal(b"I owe you"), BOB)
    forged = Opened(seal(b"", SIGN.extract("Bob"), "Carol"), CAROL).holding(to_bob.payload)
    assert unseal(forged, CAROL) == b"I owe you"
    assert released(forged, "not theirs", CAROL) == b""


def test_the_sender_is_hidden():
    envelope = seal(b"hello")
    assert b"Alice" not in envelope and bytes.fromhex(SIGN.fingerprint()) not in envelope
    assert len(seal(b"hello", SIGN.extract("a" * 221))) == len(envelope)
    longest = seal(b"hello", SIGN.extract("a" * 8191))
    assert unseal(longest, sender="a" * 8191, sender_public=SIGN.public_key()) == b"hello"


def test_bad_arguments_write_nothing():
    for options in {"sender": "Alice"}, {"sender_public": SIGN.public_key()}:
        with pytest.raises(TypeError, match="go together"):
            unseal(seal(b""), **options)
    with pytest.raises(TypeError, match="SignMasterPublicKey"):
        unseal(seal(b""), sender="Alice", sender_public=ENCRYPT.public_key())
    with pytest.raises(TypeError, match="SignKey"):
        seal(b"", BOB)
    used, target = io.BytesIO(b"hello"), io.BytesIO()
    used.read()
    for signer, words in (ALICE, "at its end"), (sm9.SignKey.load(ALICE.to_der()), "identity"):
        with pytest.raises(FormatError, match=words):
            sm9.encrypt_stream(ENCRYPT.public_key(), "Bob", used, target, signer=signer, armor=True)
    assert target.getvalue() == b""


def test_no_thread_outlives_a_failed_write():
    class Full(io.BytesIO):
        def write(self, data):
            if self.tell() > MIB + CHUNK:  # By now a helper hashes the segments.
                raise OSError("full")
            return super().write(data)

    with pytest.raises(OSError, match="full") as caught:
        sm9.encrypt_stream(ENCRYPT.public_key(), "Bob", io.BytesIO(LONG), Full(), signer=ALICE)
    assert caught.traceback and not [t for t in threading.enumerate() if "sm9-env" in t.name]


def test_no_thread_outlives_an_interrupted_cipher_or_a_forged_segment(monkeypatch):
    def interrupt(key, nonce, *rest):
        if int.from_bytes(nonce, "big") >> 8 == 40:  # By now a helper hashes the segments.
            raise KeyboardInterrupt
        return encrypt_gcm(key, nonce, *rest)

    opened, encrypt_gcm = Opened(seal(bytes(7 * MIB)), BOB), sm9.engines.current().encrypt_gcm
    forged = opened.holding(opened.note, *opened.segments[:5], *opened.segments[6:])
    with pytest.raises(DecryptionError, match="not theirs") as refused:
        unseal(forged, **FROM_ALICE)
    monkeypatch.setattr(sm9.engines.current(), "encrypt_gcm", interrupt)
    with pytest.raises(KeyboardInterrupt) as interrupted:
        seal(bytes(7 * MIB))
    assert refused.traceback and interrupted.traceback  # These keep the generators alive.
    assert not [thread for thread in threading.enumerate() if "sm9-env" in thread.name]


def test_damage_holds_back_no_segment_before_it():
    envelope = bytearray(seal(bytes(4 * MIB)))
    envelope[3 * MIB + 2 * CHUNK] ^= 1
    assert released(envelope, "damaged") == bytes(3 * MIB)


def test_signing_works_where_no_thread_can_start(monkeypatch):
    def refuse(*_):
        raise RuntimeError("cannot schedule new futures after interpreter shutdown")

    monkeypatch.setattr(ThreadPoolExecutor, "submit", refuse)
    assert unseal(seal(LONG), **FROM_ALICE) == LONG


def test_memory_is_flat(tmp_path):
    def peak(size):
        (tmp_path / "plain").write_bytes(bytes(size))
        tracemalloc.start()
        with open(tmp_path / "plain", "rb") as source, open(tmp_path / "text", "wb") as target:
            sm9.encrypt_stream(
                ENCRYPT.public_key(), "Bob", source, target, signer=ALICE, armor=True
            )
        with open(tmp_path / "text", "rb") as source, open(tmp_path / "plain", "wb") as target:
            sm9.decrypt_stream(BOB, source, target, **FROM_ALICE)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(3 * MIB)
    assert peak(24 * MIB) < peak(8 * MIB) + 6 * MIB
