"""Sealed values across a change of master key."""

import gc
import pickle
import tracemalloc

import pytest

import sm9
from sm9 import DecryptionError, FormatError, KeyRing
from sm9.batch.adapting import _ITEMS_TO_EXTRACT

NEW, OLD, OTHER = (sm9.EncryptMasterKey.generate() for _ in range(3))
RING = KeyRing([NEW, OLD])


@pytest.mark.parametrize("hid", [3, 2])
def test_it_seals_ordinary_values_under_the_first_key(hid):
    sealed = RING.seal("bob", b"hello", b"row 7", hid=hid)
    assert NEW.extract("bob", hid=hid).unseal(sealed, b"row 7") == b"hello"
    assert RING.unseal(b"bob", sealed, b"row 7", hid=hid) == b"hello"


@pytest.mark.parametrize("master", [NEW, OLD])
@pytest.mark.parametrize("message", [b"", b"hello"])
def test_it_opens_under_any_key_and_reseals_under_the_first(master, message):
    sealed = master.public_key().seal("张三", message, b"row 7")
    assert RING.unseal("张三", sealed, b"row 7") == message
    resealed = RING.reseal("张三", sealed, b"row 7")
    assert NEW.extract("张三").unseal(resealed, b"row 7") == message
    with pytest.raises(DecryptionError):
        KeyRing([OLD]).unseal("张三", resealed, b"row 7")


@pytest.mark.parametrize("call", [RING.unseal, RING.reseal])
def test_what_no_key_opens_is_refused(call):
    sealed = OLD.public_key().seal("bob", b"hello", b"row 7")
    foreign = OTHER.public_key().seal("bob", b"hello", b"row 7")
    for case in [
        ("eve", sealed, b"row 7"),
        ("bob", sealed, b"row 8"),
        ("bob", sealed[:-1], b"row 7"),
        ("bob", foreign, b"row 7"),
        ("bob", b""),
    ]:
        with pytest.raises(DecryptionError, match="no key of the ring"):
            call(*case)
    with pytest.raises(DecryptionError, match="hex or base64"):
        call("bob", sealed.hex().encode())


def test_it_takes_only_a_list_of_encryption_master_keys():
    with pytest.raises(FormatError, match="at least one"):
        KeyRing([])
    for wrong in NEW, [NEW.public_key()], [NEW, sm9.SignMasterKey.generate()], b"key":
        with pytest.raises(TypeError, match="ring"):
            KeyRing(wrong)
    with pytest.raises(TypeError, match="no order"):
        KeyRing({NEW, OLD})


def test_it_is_picklable_and_shows_only_fingerprints():
    assert pickle.loads(pickle.dumps(RING)).unseal("bob", RING.seal("bob", b"hi")) == b"hi"
    assert repr(RING) == f"<KeyRing of {NEW.fingerprint()[:16]}, {OLD.fingerprint()[:16]}>"


def test_it_keeps_nothing_for_an_identity():
    names = [f"{i:08000}" for i in range(30)]
    ring = KeyRing([NEW])
    ring.reseal("bob", ring.seal("bob", b""))
    previous = sm9.set_table_budget(0)
    try:
        ring.reseal("bob", ring.seal("bob", b""))
        tracemalloc.start()
        for name in names:
            ring.reseal(name, ring.seal(name, b""))
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        sm9.set_table_budget(previous)
    assert kept < 8000 * len(names) / 4


def test_resealing_keeps_the_hid():
    resealed = RING.reseal("bob", OLD.public_key().seal("bob", b"hello", hid=2), hid=2)
    assert NEW.extract("bob", hid=2).unseal(resealed) == b"hello"


@pytest.mark.parametrize("hid", [{}, {"hid": 2}])
def test_a_batch_gives_what_the_ring_s_own_calls_give(hid, engine):
    plain = [(f"user {i}", b"value %d" % i, b"row %d" % i) for i in range(20)]
    sealed = sm9.batch.seal(RING, plain, **hid)
    assert KeyRing([NEW]).unseal("user 7", sealed[7], b"row 7", **hid) == b"value 7"
    for place, master in (1, OLD), (2, OTHER), (19, OLD):
        sealed[place] = master.public_key().seal(*plain[place], **hid)
    items = [(name, value, row) for (name, _, row), value in zip(plain, sealed)]
    items += [("bob", RING.seal("bob", b"plain", **hid)), ("", sealed[0]), sealed[0], ("bob", "x")]
    *opened, pair, empty, bare, text = sm9.batch.unseal(RING, items, **hid)
    with pytest.raises(DecryptionError) as foreign:
        RING.unseal(*items[2], **hid)
    assert (type(opened[2]), str(opened.pop(2))) == (DecryptionError, str(foreign.value))
    assert [*opened, pair] == [value for _, value, _ in plain[:2] + plain[3:]] + [b"plain"]
    assert {type(empty), type(bare), type(text)} == {FormatError}
    assert sm9.batch.unseal(RING, []) == []


@pytest.mark.parametrize("count", [_ITEMS_TO_EXTRACT - 1, _ITEMS_TO_EXTRACT])
def test_a_long_batch_of_one_identity_opens_as_a_short_one_does(count, engine):
    sealed = [master.public_key().seal("bob", b"m", hid=2) for master in (OTHER, OLD, NEW)]
    items = [("bob", value) for value in sealed + sealed[-1:] * (count - 3)]
    foreign, *opened = sm9.batch.unseal(RING, items, hid=2)
    assert type(foreign) is DecryptionError and opened == [b"m"] * (count - 1)


def test_a_batch_refuses_what_it_would_ignore():
    with pytest.raises(TypeError, match="hid= does not apply"):
        sm9.batch.unseal(NEW.extract("bob"), [], hid=2)
    with pytest.raises(TypeError, match="list of items"):
        sm9.batch.unseal(RING, b"one value")
