"""Signed envelopes, read and forged by the steps of docs/formats.md."""

import hmac
import io
import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

import sm9
from sm9 import DecryptionError, FormatError, sm3, sm4
from tests.support import VECTORS, Example

MIB, CHUNK = 1 << 20, 1 << 16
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


class Opened:
    """What the only recipient of an envelope knows, and can change."""

    def __init__(self, envelope, key=BOB):
        end = 14 + int.from_bytes(envelope[10:14], "big")
        self.header, body = envelope[: end + 32], envelope[end + 32 :]
        mask = key.decapsulate(envelope[end - 96 : end - 32], 32)
        file_key = bytes(a ^ b for a, b in zip(envelope[end - 32 : end], mask))
        self.key = hmac.new(file_key, b"\2" + self.header[-32:], sm3).digest()[:16]
        self.payload = self.each_chunk(sm4.decrypt, body, CHUNK + 16)
        self.note, rest = self.payload[:256], self.payload[256:]
        self.segments = [rest[at : at + MIB + 97] for at in range(0, len(rest), MIB + 97)]

    def each_chunk(self, step, data, size):
        chunks = [data[at : at + size] for at in range(0, len(data) + 1, size)]
        return b"".join(
            step(self.key, chunk, iv=n.to_bytes(11, "big") + bytes([len(chunk) < size]))
            for n, chunk in enumerate(chunks)
        )

    def holding(self, *parts):
        return self.header + self.each_chunk(sm4.encrypt, b"".join(parts), CHUNK)


@pytest.mark.parametrize(
    "size", [0, 1, CHUNK - 353, CHUNK - 256, CHUNK, MIB - 97, MIB - 1, MIB, MIB + 1, 2 * MIB]
)
def test_round_trip(size):
    envelope = seal(LONG[:size], to=["Bob", "Carol"])
    assert unseal(envelope, **FROM_ALICE) == unseal(envelope, CAROL) == LONG[:size]


def test_the_frozen_sample_is_as_documented():
    envelope = (VECTORS / "formats/envelope-v2-sm9.bin").read_bytes()
    assert unseal(envelope, **FROM_ALICE) == bytes(range(256)) * 4096 + b"the second segment"
    opened = Opened(envelope)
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
    mallory = SIGN.extract("Mallory").to_pem().replace(b"Mallory", b"Alice")
    assert released(seal(LONG, sm9.SignKey.load(mallory)), "not theirs") == b""


def test_a_recipient_cannot_change_the_content():
    opened = Opened(seal(LONG))
    note, (first, second, last) = opened.note, opened.segments
    assert unseal(opened.holding(note, first, second, last), **FROM_ALICE) == LONG
    foreign = Opened(seal(LONG)).segments[1]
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
    to_bob = Opened(seal(b"I owe you"))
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
            if self.tell():
                raise OSError("full")
            return super().write(data)

    with pytest.raises(OSError, match="full") as caught:
        sm9.encrypt_stream(ENCRYPT.public_key(), "Bob", io.BytesIO(LONG), Full(), signer=ALICE)
    assert caught.traceback and not [t for t in threading.enumerate() if "sm9-hash" in t.name]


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
