"""Files of any size, for SM9 identities and for SM2 keys."""

import io
import itertools
import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9 import DecryptionError, FormatError, limits, sm2
from sm9.envelope import chunks, describe_envelope, streams
from sm9.envelope import header as envelope_header
from sm9.formats import magic
from sm9.formats.conversion import convert
from tests.formats.damage import flipped, thorough
from tests.support import damaged

CHUNK, TAG = 65536, 16
MASTER = sm9.EncryptMasterKey.generate()
PUBLIC = MASTER.public_key()
NAMES = ["bob@example.com", "张三", b"\xff\x00\n"]
KEYS = {
    "sm9": [MASTER.extract(name) for name in NAMES],
    "sm2": [sm2.PrivateKey.generate() for _ in NAMES],
}
BOB = KEYS["sm9"][0]
both_schemes = pytest.mark.parametrize("scheme", KEYS)


def encrypt(scheme, source, target, count=1):
    if scheme == "sm9":
        sm9.encrypt_stream(PUBLIC, NAMES[:count], source, target)
    else:
        sm9.sm2.encrypt_stream([key.public_key() for key in KEYS["sm2"][:count]], source, target)


def seal(message, scheme="sm9", count=1):
    target = io.BytesIO()
    encrypt(scheme, io.BytesIO(message), target, count)
    return target.getvalue()


def seal_to(identities, **options):
    target = io.BytesIO()
    sm9.encrypt_stream(PUBLIC, identities, io.BytesIO(b"hello"), target, **options)
    return target.getvalue()


def unseal(envelope, key=BOB):
    target = io.BytesIO()
    sm9.decrypt_stream(key, io.BytesIO(envelope), target)
    return target.getvalue()


def released_before_refusal(envelope, key=BOB):
    target = io.BytesIO()
    with pytest.raises(DecryptionError):
        sm9.decrypt_stream(key, io.BytesIO(envelope), target)
    return target.getvalue()


def text(size):
    return random.Random(size).randbytes(size)


HEADER = len(seal(b"")) - TAG


def split(envelope):
    starts = range(HEADER, len(envelope), CHUNK + TAG)
    return envelope[:HEADER], [envelope[start : start + CHUNK + TAG] for start in starts]


@pytest.mark.parametrize(
    "size", [0, 1] + [n * CHUNK + d for n in (1, 2) for d in (-TAG - 1, -TAG, -1, 0, 1, TAG)]
)
def test_sizes_around_each_chunk_boundary(size):
    envelope = seal(text(size))
    assert len(envelope) == HEADER + size + TAG * (size // CHUNK + 1)
    assert unseal(envelope) == text(size)
    for changed in (envelope[:-1], envelope[:-TAG], envelope + b"\0", envelope + envelope[-TAG:]):
        assert text(size).startswith(released_before_refusal(changed))


@both_schemes
def test_every_recipient_and_nobody_else_opens_it(scheme, engine):
    envelope = seal(b"hello", scheme, 2)
    first, second, other = KEYS[scheme]
    assert unseal(envelope, first) == unseal(envelope, second) == b"hello"
    with pytest.raises(DecryptionError, match="use a recipient's key"):
        unseal(envelope, other)


def test_no_two_envelopes_share_a_key():
    assert seal(b"hello")[HEADER:] != seal(b"hello")[HEADER:]


def test_recipients_may_be_one_or_any_iterable_and_repeats_count_once():
    name = NAMES[0]
    for identities in (name, name.encode(), iter([name]), {name}, [name, name.encode()]):
        envelope = seal_to(identities)
        assert len(envelope) == HEADER + 5 + TAG
        assert unseal(envelope) == b"hello"
    key, target = KEYS["sm2"][0], io.BytesIO()
    sm9.sm2.encrypt_stream(key.public_key(), io.BytesIO(b"hello"), target)
    assert unseal(target.getvalue(), key) == b"hello"


@both_schemes
def test_a_flipped_bit_in_any_byte_is_detected(scheme):
    envelope = seal(b"hello", scheme, 2)
    for offset in range(len(envelope)):
        changed = flipped(envelope, 8 * offset + offset % 8)
        assert released_before_refusal(changed, KEYS[scheme][0]) == b""


def test_every_truncation_is_detected():
    envelope = seal(b"hello")
    for length in range(len(envelope)):
        assert released_before_refusal(envelope[:length]) == b""


@pytest.mark.parametrize(
    ("order", "good"),
    [("1023", 0), ("0213", 1), ("013", 2), ("00123", 1), ("012", 3), ("3", 0), ("01233", 3)],
)
def test_only_chunks_in_their_places_are_released(order, good):
    message = text(3 * CHUNK + 100)
    header, chunks = split(seal(message))
    changed = header + b"".join(chunks[int(number)] for number in order)
    assert released_before_refusal(changed) == message[: good * CHUNK]


@pytest.mark.parametrize(
    "good",
    [1, chunks.CHUNKS_BEFORE_THREAD, chunks.CHUNKS_BEFORE_THREAD + chunks.CHUNKS_AHEAD + 1],
)
def test_a_damaged_or_missing_chunk_ends_the_output(good):
    message = text((good + 2) * CHUNK)
    envelope, start = seal(message), HEADER + good * (CHUNK + TAG)
    assert unseal(envelope) == message
    for changed in (flipped(envelope, 8 * (start + 1000)), envelope[:start]):
        assert released_before_refusal(changed) == message[: good * CHUNK]


def test_parts_of_two_envelopes_do_not_mix():
    assert released_before_refusal(seal(b"hello")[:HEADER] + seal(b"hello")[HEADER:]) == b""


def test_a_recipient_cannot_be_removed():
    source = io.BytesIO(seal(b"hello", count=2))
    header = envelope_header.read(source)
    header.recipients.popitem()
    assert (
        released_before_refusal(
            envelope_header.encode(header) + header.encoded[-32:] + source.read()
        )
        == b""
    )


SAMPLES = {scheme: seal(b"hello", scheme, 2) for scheme in KEYS}


@both_schemes
@thorough
@given(data=st.data())
def test_damaged_envelopes_raise_only_our_errors(scheme, data):
    envelope = data.draw(damaged(SAMPLES[scheme]))
    assert released_before_refusal(envelope, KEYS[scheme][0]) == b""
    try:
        header = envelope_header.read(io.BytesIO(envelope))
    except FormatError:
        return
    assert envelope.startswith(envelope_header.encode(header) + header.encoded[-32:])


class Trickle(io.RawIOBase):
    """An unbuffered file that moves fewer bytes than it is asked to."""

    def __init__(self, data=b""):
        self.file, self.sizes = io.BytesIO(data), itertools.cycle([1, 7, 5000])

    def read(self, size):
        return self.file.read(min(size, next(self.sizes)))

    def write(self, data):
        return self.file.write(data[: next(self.sizes)])


def test_short_reads_and_writes():
    message, sealed, opened = text(2 * CHUNK + 5), Trickle(), Trickle()
    encrypt("sm9", Trickle(message), sealed)
    sm9.decrypt_stream(BOB, Trickle(sealed.file.getvalue()), opened)
    assert opened.file.getvalue() == message


def test_a_file_that_would_block_is_not_taken_for_finished():
    class Blocked(io.RawIOBase):
        read = write = lambda self, _: None

    for source, target in [(Blocked(), io.BytesIO()), (io.BytesIO(), Blocked())]:
        with pytest.raises(TypeError, match="blocking"):
            encrypt("sm9", source, target)


def test_memory_does_not_grow_with_the_file(tmp_path):
    plain, sealed, opened = (tmp_path / name for name in ("plain", "sealed", "opened"))
    plain.write_bytes(text(8 << 20))
    key = KEYS["sm2"][0].precompute()
    key.public_key().precompute()
    tracemalloc.start()
    try:
        with plain.open("rb") as source, sealed.open("wb") as target:
            encrypt("sm2", source, target)
        with sealed.open("rb") as source, opened.open("wb") as target:
            sm9.decrypt_stream(key, source, target)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1 << 20
    assert opened.read_bytes() == plain.read_bytes()


def foreign(key, **known):
    return sm9.EncryptKey.load(key.to_bytes(), **known)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (MASTER.extract("eve"), "for 'bob@example.com', '张三', not for 'eve'"),
        (MASTER.extract(NAMES[0], hid=2), "issued with hid 3, and this one has 2"),
        (sm9.EncryptMasterKey.generate().extract(NAMES[0]), PUBLIC.fingerprint()),
        (foreign(BOB, identity="张三", master_public=PUBLIC), "not issued to '张三'"),
        (foreign(BOB, identity="Bob", master_public=PUBLIC), "not issued to 'Bob'"),
        (foreign(BOB, identity="张三"), "check that the key is the recipient's"),
        (KEYS["sm2"][0], "for SM9 identities, and this is an SM2 key"),
    ],
    ids=["identity", "hid", "centre", "misnamed", "misspelt", "uncheckable", "scheme"],
)
def test_a_wrong_key_is_explained(key, cause):
    with pytest.raises(DecryptionError, match=cause):
        unseal(SAMPLES["sm9"], key)


def test_other_files_are_explained():
    with pytest.raises(DecryptionError, match="for SM2 keys, and this is an SM9 key"):
        unseal(SAMPLES["sm2"])
    with pytest.raises(DecryptionError, match="not an envelope"):
        unseal(PUBLIC.encrypt(NAMES[0], b"hello"))
    with pytest.raises(DecryptionError, match=r"version 3 .* upgrade"):
        unseal(magic.ENVELOPE + b"\x03" + SAMPLES["sm9"][9:])


def test_a_foreign_key_needs_only_its_identity():
    assert unseal(SAMPLES["sm9"], foreign(BOB, identity=NAMES[0])) == b"hello"
    with pytest.raises(FormatError, match="does not hold its identity"):
        unseal(SAMPLES["sm9"], foreign(BOB))


def test_another_hid():
    assert unseal(seal_to("bob", hid=2), MASTER.extract("bob", hid=2)) == b"hello"


@pytest.mark.parametrize(
    ("identities", "cause"),
    [
        ([], "between 1 and 10000 recipients"),
        (map(str, itertools.count()), "between 1 and 10000 recipients"),
        ([f"{number:8000}" for number in range(1100)], "header of over"),
        (["bob", ""], "identity is empty"),
    ],
)
def test_bad_recipients_are_refused_before_anything_is_written(identities, cause):
    target = io.BytesIO()
    with pytest.raises(FormatError, match=cause):
        sm9.encrypt_stream(PUBLIC, identities, io.BytesIO(), target)
    assert target.getvalue() == b""


def test_limits_on_a_header_that_is_read():
    def with_recipients(count):
        recipients = {b"%d" % number: bytes(82) for number in range(count)}
        header = envelope_header.Header(envelope_header.Scheme.SM9_SEALED, recipients, 3, bytes(32))
        return envelope_header.encode(header) + bytes(32)

    with pytest.raises(DecryptionError, match="'4' and 9995 more"):
        unseal(with_recipients(limits.RECIPIENTS))
    with pytest.raises(DecryptionError, match="over 10000 recipients"):
        unseal(with_recipients(limits.RECIPIENTS + 1))
    with pytest.raises(DecryptionError, match="header is over"):
        unseal(SAMPLES["sm9"][:10] + b"\xff" * 4)


@pytest.mark.parametrize(
    "call",
    [
        lambda file: sm9.encrypt_stream(MASTER, "bob", file, file),
        lambda file: sm9.encrypt_stream(PUBLIC, 7, file, file),
        lambda file: sm9.encrypt_stream(PUBLIC, "bob", b"hello", file),
        lambda file: sm9.encrypt_stream(PUBLIC, "bob", io.StringIO(), file),
        lambda file: sm9.encrypt_stream(PUBLIC, "bob", file, "path"),
        lambda file: sm9.sm2.encrypt_stream([PUBLIC], file, file),
        lambda file: sm9.decrypt_stream(MASTER, file, file),
        lambda file: sm9.decrypt_stream(BOB, file, io.StringIO()),
    ],
)
def test_wrong_argument_types(call):
    file = io.BytesIO()
    with pytest.raises(TypeError, match="must be"):
        call(file)
    assert file.getvalue() == b""


def test_the_header_is_described_without_a_key_or_the_payload():
    source = io.BytesIO(seal(b"hello", count=3))
    found = json.loads(json.dumps(describe_envelope(source)))
    assert len(source.read()) == 5 + TAG
    assert (found["summary"], found["version"], found["hid"]) == ("SM9 envelope", 1, 3)
    assert found["fingerprint"] == PUBLIC.fingerprint()
    assert [entry["identity"] for entry in found["recipients"]] == [*NAMES[:2], "\\xff\0\n"]
    fingerprints = [{"fingerprint": key.fingerprint()} for key in KEYS["sm2"][:2]]
    assert describe_envelope(io.BytesIO(SAMPLES["sm2"]))["recipients"] == fingerprints
    with pytest.raises(FormatError, match="envelope has no other layout"):
        convert(SAMPLES["sm9"], "der")


@pytest.mark.parametrize(("size", "format"), [(32, "c1c3c2"), (63, "compressed-c1c3c2")])
def test_an_sm2_file_key_has_32_bytes(size, format):
    key, file_key, target = KEYS["sm2"][0], bytes(range(size)), io.BytesIO()
    wrapped = {bytes.fromhex(key.fingerprint()): key.public_key().encrypt(file_key, format=format)}
    header = envelope_header.Header(envelope_header.Scheme.SM2, wrapped)
    target.writelines(streams._envelope(header, file_key, io.BytesIO(b"hello"), None, False))
    if size == 32:
        assert unseal(target.getvalue(), key) == b"hello"
    else:
        assert released_before_refusal(target.getvalue(), key) == b""
