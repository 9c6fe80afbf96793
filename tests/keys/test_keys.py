import copy
import io
import pickle
import pickletools
import sys

import pytest

import sm9

pytestmark = pytest.mark.usefixtures("engine")

SIGN_MASTER, MASTER = sm9.SignMasterKey.generate(), sm9.EncryptMasterKey.generate()
SM2_KEY = sm9.sm2.PrivateKey.generate()
SIGNER, BOB = SIGN_MASTER.extract("张三"), MASTER.extract("Bob", hid=2)
PRIVATE = [SIGN_MASTER, MASTER, SM2_KEY, SIGNER, BOB]
KEYS = [*PRIVATE, *(key.public_key() for key in PRIVATE[:3])]
every_key = pytest.mark.parametrize("key", KEYS, ids=lambda key: type(key).__name__)


@every_key
def test_keys_compare_pickle_and_load(key):
    copies = [
        pickle.loads(pickle.dumps(key)),
        copy.deepcopy(key),
        sm9.load_key(key.to_pem()),
        *(type(key).load(data) for data in (key.to_der(), key.to_bytes(), key.to_bytes().hex())),
    ]
    assert {key, *copies} == {key}
    assert [type(c) for c in copies] == [type(key)] * 6
    assert [other for other in [*KEYS, key.to_bytes()] if other == key] == [key]
    assert copies[0].fingerprint() == copies[2].fingerprint() == key.fingerprint()


@every_key
def test_keys_are_immutable_and_made_only_by_their_constructors(key):
    for name in ("identity", "hid", "secret"):
        with pytest.raises(AttributeError):
            setattr(key, name, 1)
    with pytest.raises(TypeError, match="load"):
        type(key)(key.to_bytes())


@pytest.mark.parametrize("key", PRIVATE, ids=lambda key: type(key).__name__)
def test_repr_shows_no_secret(key):
    assert type(key).__name__ in repr(key)
    assert key.to_bytes()[1:9].hex() not in repr(key) + repr(key._record())


def names_in(data):
    """The modules that a pickle of protocol 2 names."""
    return {name.split()[0] for op, name, _ in pickletools.genops(data) if op.name == "GLOBAL"}


@pytest.mark.parametrize(
    "value",
    [
        *KEYS,
        sm9.EncryptKey.load(BOB.to_bytes(), hid=2),
        *(group.random() for group in (sm9.groups.G1, sm9.groups.G2, sm9.groups.GT)),
        sm9.groups.G1.identity(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_pickle_names_only_public_things(value):
    data = pickle.dumps(value, 2, fix_imports=False)
    assert names_in(data) <= {"builtins", "_codecs", "sm9", "sm9.sm2", "sm9.groups"}
    assert pickle.loads(data) == value
    assert getattr(pickle.loads(data), "hid", None) == getattr(value, "hid", None)


def test_so_does_an_errors_which_keeps_its_next_step():
    (error,) = sm9.batch.decrypt(BOB, [b"junk"])
    pickler = pickle.Pickler(file := io.BytesIO(), 2)
    pickler.dispatch_table = {}  # Importing Dask changes how every exception is pickled.
    pickler.dump(error)
    data = file.getvalue()
    assert names_in(data) == {"sm9"}
    assert str(pickle.loads(data)) == str(error) != error.cause


def test_tables_are_never_pickled():
    key = SIGN_MASTER.extract("Alice")
    before = pickle.dumps(key)
    assert key.precompute() is key
    assert pickle.dumps(key) == before


def test_a_user_key_remembers_its_identity_and_centre():
    for loaded in (sm9.load_key(BOB.to_pem()), pickle.loads(pickle.dumps(BOB))):
        assert (loaded.identity, loaded.hid) == (b"Bob", 2)
        assert loaded.master_public_key() == MASTER.public_key()
    assert BOB.fingerprint() == sm9.sm3.new(MASTER.public_key().to_bytes()).hexdigest()


def test_a_bare_key_says_what_it_lacks():
    with pytest.raises(sm9.FormatError, match="identity="):
        sm9.EncryptKey.load(BOB.to_bytes()).decrypt(b"")
    with pytest.raises(sm9.FormatError, match="master_public="):
        sm9.SignKey.load(SIGNER.to_bytes()).sign(b"")
    key = sm9.SignKey.load(SIGNER.to_bytes(), master_public=SIGN_MASTER.public_key().to_pem())
    assert SIGN_MASTER.public_key().verify("张三", b"", key.sign(b"")) is None


@pytest.mark.parametrize("key", [SIGNER, BOB], ids=["sign", "encrypt"])
def test_an_identity_is_checked_by_a_pairing(key):
    load = type(key).load
    assert load(key.to_der(), identity=key.identity, hid=key.hid).check_identity() is None
    for wrong in ({"identity": "Eve", "hid": key.hid}, {"identity": key.identity, "hid": 9}):
        with pytest.raises(sm9.FormatError, match="not issued to"):
            load(key.to_der(), **wrong).check_identity()
        with pytest.raises(sm9.FormatError, match="not issued to"):
            load(key.to_pem(), **wrong)


def test_a_failure_with_the_wrong_identity_says_so():
    key = sm9.EncryptKey.load(BOB.to_der(), identity="bob", hid=2)
    with pytest.raises(sm9.DecryptionError, match="not issued to 'bob'"):
        key.decrypt(MASTER.public_key().encrypt("Bob", b"x", hid=2))


def test_a_master_public_key_must_fit():
    with pytest.raises(sm9.FormatError, match="another master key"):
        sm9.load_key(BOB.to_pem(), master_public=sm9.EncryptMasterKey.generate().public_key())
    with pytest.raises(sm9.FormatError, match="needs an SM9 encryption master public key"):
        sm9.load_key(BOB.to_pem(), master_public=SIGN_MASTER.public_key())


@pytest.mark.parametrize("master", [SIGN_MASTER, MASTER], ids=["sign", "encrypt"])
def test_extraction_does_not_touch_the_element_that_equal_master_keys_share(master):
    # Whether that element is in the CPU's cache would show that the master key was used before.
    shared = master.public_key()._point
    before = sys.getrefcount(shared)
    keys = [master.extract("Alice"), *sm9.batch.extract(master, ["Bob", "Carol"])]
    assert (len(keys), sys.getrefcount(shared)) == (3, before)
