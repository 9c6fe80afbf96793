"""The dialects in which keys are saved."""

import dataclasses

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from sm9 import FormatError, PasswordError
from sm9.formats.keyfiles import armour, pbes2
from sm9.formats.keyfiles.keys import read_key, write_der, write_pem
from tests.interop.corpus import KINDS, content, each, select

USER = read_key(content("gmssl-3.2.0/sm9-sign-user-private-der-sequence"), None, None)
PUBLIC = read_key(content("gmssl-3.2.0/sm9-sign-master-public-der-sequence"), None, None)


def dialect_of(case):
    return {"3.2.0": None, "3.1.1": "gmssl-3.1"}.get(case["version"], case["peer"])


def is_layout_we_write(case):
    if case["key_kind"] == "private":  # We always add the curve that gmsm and OpenSSL leave out.
        return case["format"] in ("pkcs8-der", "pkcs8-pem") and case["peer"] not in (
            "gmsm",
            "openssl",
        )
    if case["format"] == "der-bare":
        return case["key_kind"].endswith("public")
    layouts = ("der-sequence", "pem-sequence", "pkcs8-der", "spki-der", "spki-pem")
    return case["format"] in layouts and "compressed" not in case["name"]


@each([case for case in select(operation="load_key") if is_layout_we_write(case)])
def test_plain_keys_are_written_as_the_peer_writes_them(case):
    record = read_key(content(case), None, KINDS[case["key_kind"]])
    write = write_pem if "pem" in case["format"] else write_der
    assert write(record, None, dialect_of(case)) == content(case)


@each([case for case in select(peer="gmssl", operation="load_key") if case["password"]])
def test_given_its_salt_and_iv_we_write_gmssl_s_encrypted_file(case, monkeypatch):
    record = read_key(content(case), case["password"], None)
    protection, _ = pbes2.parse(armour.decode(content(case))[0].body)
    monkeypatch.setattr(pbes2, "ITERATIONS", protection.iterations)
    randomness = iter([protection.salt, protection.iv])
    monkeypatch.setattr(pbes2.secrets, "token_bytes", lambda size: next(randomness))
    write = write_pem if "pem" in case["format"] else write_der
    assert write(record, case["password"], dialect_of(case)) == content(case)


def test_each_save_has_its_own_salt_and_iv():
    first, second = (pbes2.parse(write_der(USER, "密码", None))[0] for _ in range(2))
    assert first.salt != second.salt
    assert first.iv != second.iv


@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode), st.integers(0, 255))
@example(b"x\nSM9-Hid: 9\n-----BEGIN PRIVATE KEY-----", 1)
@example(b"SM9-Identity:", 1)
@example(b" 100%41 ", 1)
def test_any_identity_is_remembered_below_an_unchanged_block(identity, hid):
    record = dataclasses.replace(USER, identity=identity, hid=hid)
    pem, block = write_pem(record, None, None), write_pem(USER, None, None)
    assert pem.startswith(block)
    assert pem.isascii()
    assert pem.count(b"\n") == block.count(b"\n") + 2
    assert read_key(pem, None, None) == record


def test_a_user_key_without_its_master_public_key_has_only_one_dialect():
    record = dataclasses.replace(USER, public=None)
    assert read_key(write_pem(record, None, "bouncycastle"), None, None) == record
    with pytest.raises(FormatError, match="master public key, which the key came without"):
        write_pem(record, None, None)


@pytest.mark.parametrize("write", [write_der, write_pem])
@pytest.mark.parametrize(
    ("record", "password", "dialect", "error", "cause"),
    [
        (USER, "", None, PasswordError, "password is empty"),
        (USER, 7, None, TypeError, "password must be"),
        (USER, None, "GmSSL", FormatError, "choose from gmssl, "),
        (USER, None, 3.2, TypeError, "dialect must be"),
        (USER, None, "openssl", FormatError, "OpenSSL has no SM9"),
        (PUBLIC, "secret", None, FormatError, "public key is not encrypted"),
    ],
)
def test_bad_options(write, record, password, dialect, error, cause):
    with pytest.raises(error, match=cause):
        write(record, password, dialect)


@pytest.mark.parametrize("dialect", [None, "gmssl-3.1", "gmsm"])
def test_every_dialect_stretches_a_password_600_000_times(dialect, full_stretching, monkeypatch):
    def derive(password, prf, salt, iterations, cipher):
        counts.append(iterations)
        return bytes(cipher.key_length)

    counts = []
    monkeypatch.setattr(pbes2, "_derive", derive)
    assert pbes2.parse(write_der(USER, "a password", dialect))[0].iterations == 600_000
    assert counts == [600_000]
