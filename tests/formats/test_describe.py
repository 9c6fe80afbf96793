"""Saying what a file is, and changing a message's layout, without a key."""

import base64
import itertools
import json

import pytest

from sm9 import Error, FormatError, PasswordError, sm3
from sm9.formats.conversion import convert
from sm9.formats.descriptions import describe
from sm9.formats.keyfiles.records import SHORT_NAMES
from sm9.formats.recognise import LONGEST
from sm9.formats.recognise import MESSAGES as TABLES
from tests.formats.damage import damaged_copies
from tests.interop.corpus import BY_NAME, CASES, KINDS, content, each, select

TYPES = {"verify": "signature", "decrypt": "ciphertext", "decapsulate": "capsule"}
PACKAGES = select(format="der-keypackage")
MESSAGES = [case for case in CASES if case["operation"] in TYPES and case not in PACKAGES]
KEYS = select(operation="load_key", expected="accept")
ENCRYPTED = BY_NAME["gmssl-3.2.0/sm9-sign-user-private-pkcs8-encrypted-pem-cli"]


def format_of(case):
    return "der" if case["format"] == "der-bitstring" else case["format"]


def test_every_message_of_the_peers_is_recognised():
    for case in MESSAGES:
        found = describe(content(case))
        expected = (case["scheme"].upper(), TYPES[case["operation"]], format_of(case))
        assert expected in [(d["scheme"], d["type"], d["format"]) for d in found], case["name"]
        if case["format"] == "der":
            assert len(found) == 1
            assert found[0].get("mode") == case["mode"]


def test_every_key_is_described_and_its_secret_shown_only_on_request():
    for case in KEYS:
        if case["password"] and case["peer"] == "gmssl":
            continue  # The same layouts as gmsm's, with 32 times the iterations.
        found = describe(content(case), case["password"], show_secrets=True)
        (ours,) = [d for d in found if d.get("kind") == SHORT_NAMES[KINDS[case["key_kind"]]]]
        field = "private_key" if case["private_key"] else "public_key"
        assert ours[field] == case[field], case["name"]
        if case["private_key"]:
            shown = json.dumps(describe(content(case), case["password"]))
            assert case["private_key"][4:36] not in shown, case["name"]


def test_an_encrypted_key_without_its_password():
    data = content(ENCRYPTED) + b"SM9-Identity: %E5%BC%A0%FF\nSM9-Hid: 1\n"
    assert describe(data) == [
        {
            "type": "key",
            "summary": "encrypted private key",
            "private": True,
            "identity": "张\\xff",
            "identity_hex": "e5bca0ff",
            "hid": 1,
            "format": "pkcs8-encrypted",
            "encoding": "pem",
            "label": "ENCRYPTED PRIVATE KEY",
            "encryption": {"cipher": "sm4-cbc", "kdf": "pbkdf2-hmac-sm3", "iterations": 65536},
        }
    ]


def test_an_encrypted_key_with_its_password():
    (found,) = describe(content(ENCRYPTED), ENCRYPTED["password"])
    assert found["summary"] == "SM9 signing user key"
    assert found["fingerprint"] == sm3.new(bytes.fromhex(ENCRYPTED["public_key"])).hexdigest()
    with pytest.raises(PasswordError):
        describe(content(ENCRYPTED), "wrong")


def test_a_scalar_in_hex_is_not_taken_for_a_raw_signature():
    found = describe(bytes(range(1, 33)).hex().encode())
    assert [(d["type"], d["encoding"]) for d in found] == [("key", "hex")] * 3


@pytest.mark.parametrize("data", [b"", b"Dear Bob,\n", b"\xff" * 5000, b"\x30\x03\x02\x01\x01"])
def test_other_files_are_refused(data):
    with pytest.raises(FormatError, match="not an SM9 or SM2 key, signature"):
        describe(data)
    with pytest.raises(FormatError, match="not an SM9 or SM2 signature"):
        convert(data, "der")


def test_an_input_past_the_limit_is_refused():
    with pytest.raises(FormatError, match="too long"):
        describe(bytes(LONGEST + 1))


def test_every_message_converts_to_every_format_and_back():
    for case in MESSAGES:
        _, formats = TABLES[case["scheme"].upper(), TYPES[case["operation"]]]
        if format_of(case) not in formats:
            continue
        known = {"scheme": case["scheme"], "mode": case["mode"]}
        for format in formats:
            there = convert(content(case), format, order=order_of(case, case["format"]), **known)
            back = convert(there, format_of(case), order=order_of(case, format), **known)
            assert back == content(case), (case["name"], format)


def order_of(case, format):
    if (case["scheme"], case["operation"]) != ("sm2", "decrypt") or format == "der":
        return None
    return "c1c2c3" if format.endswith("c1c2c3") else "c1c3c2"


@each(PACKAGES)
def test_a_key_package_is_a_capsule_unless_it_has_the_shape_of_a_signature(case):
    (found,) = describe(content(case))
    assert case["extra"]["key"] not in json.dumps(found)
    if case["extra"]["klen"] == 32:
        assert found["type"] == "signature"
    else:
        assert convert(content(case), "raw") == content(case)[-65:]


def test_convert_reads_hex_and_base64():
    data = content("gmssl-3.2.0/sm9-sig-der-cli")
    for text in (data.hex().upper().encode() + b"\r\n", base64.encodebytes(data)):
        assert convert(text, "der") == data


def test_convert_asks_for_what_it_cannot_know():
    with pytest.raises(FormatError, match="give the order"):
        convert(content(select(scheme="sm2", format="04-c1c2c3")[0]), "der")
    on_both_curves = b"\x02" + (7).to_bytes(32, "big") + b"\xee" * 40
    with pytest.raises(FormatError, match="give the scheme"):
        convert(on_both_curves, "der")


def test_convert_refuses_what_cannot_be_done():
    ciphertext = content(select(scheme="sm9", format="der", mode="xor")[0])
    with pytest.raises(FormatError, match="mode is xor"):
        convert(ciphertext, "raw", mode="sm4-cbc")
    with pytest.raises(FormatError, match="unknown SM9 ciphertext format 'r-s'"):
        convert(ciphertext, "r-s")
    with pytest.raises(FormatError, match="not an SM2 signature"):
        convert(ciphertext, "raw", scheme="sm2")


def test_damaged_files_give_plain_data_or_our_errors():
    calls = [
        lambda data: json.dumps(describe(data)),
        lambda data: convert(data, "der"),
        lambda data: convert(data, "der", order="c1c3c2"),
    ]
    files = damaged_copies([content(case) for case in MESSAGES + KEYS], 300)
    for data, call in itertools.product(files, calls):
        try:
            assert call(data)
        except Error as error:
            assert str(error)
