"""Key files as people save them, and what is said about those that cannot be used."""

import base64
import itertools
import textwrap
import time

import pytest

from sm9 import Error, FormatError, PasswordError, limits
from sm9.formats import der
from sm9.formats.keyfiles import armour, keys
from sm9.formats.keyfiles.keys import read_key
from sm9.formats.keyfiles.records import KeyRecord, Kind
from tests.formats.damage import damaged_copies
from tests.formats.keyfiles.support import join, split
from tests.interop.corpus import BY_NAME, KINDS, content, each, select

PLAIN = [case for case in select(operation="load_key") if not case["password"]]
NAMED = [case for case in PLAIN if "raw" not in case["format"] and "bare" not in case["format"]]
ONE_OF_EACH = {KINDS[case["key_kind"]]: content(case) for case in NAMED}

USER_DER = content("gmssl-3.2.0/sm9-enc-user-private-der-sequence")
USER = read_key(USER_DER, None, None)
NAMED_USER = KeyRecord(USER.kind, USER.value, USER.public, "张三@example.com".encode(), 2)
PEM = keys.write_pem(NAMED_USER, None, None).decode()
BLOCK = PEM[: PEM.index("SM9-Identity")]

SM2_PRIVATE = content("openssl-3.0.19/sm2-private-sec1-pem")
SM2_PUBLIC = content("openssl-3.0.19/sm2-public-spki-pem")
ENCRYPTED = BY_NAME["gmsm-0.44.0/sm2-private-pkcs8-encrypted-der-sm4"]
ENCRYPTED_GCM = BY_NAME["gmsm-0.44.0/sm9-enc-master-private-pkcs8-encrypted-der-sm4gcm"]


@pytest.mark.parametrize(
    "text",
    [
        PEM.replace("\n", "\r\n"),
        PEM.replace("\n", "\r"),
        PEM.replace("\n", "\n\n"),
        PEM.replace("\n", " \t\n"),
        PEM.replace("\n", " "),
        PEM.rstrip(),
        PEM + PEM,
        PEM + "Issued in May.\n",
        "\ufeff" + PEM,
        "Bag Attributes\n  friendlyName: 张三\n" + PEM,
        textwrap.indent(PEM, "\u00a0 "),
        BLOCK + "sm9-hid: 2\nsm9-identity:  张三@example.com \n",
    ],
    ids=itertools.count(),
)
def test_pem_as_people_save_it(text):
    for data in (text, text.encode(), bytearray(text.encode()), memoryview(text.encode())):
        assert read_key(data, None, None) == NAMED_USER


def test_text_above_a_block_may_be_in_any_encoding():
    assert read_key("密钥\n".encode("gbk") + PEM.encode(), None, None) == NAMED_USER


@pytest.mark.parametrize(
    "spell",
    [
        bytes.hex,
        lambda data: data.hex().upper() + "\r\n",
        lambda data: "\ufeff0x" + data.hex(),
        lambda data: data.hex(" "),
        lambda data: "\n    ".join(textwrap.wrap(data.hex(":"), 45)),
        base64.b64encode,
        base64.encodebytes,
    ],
    ids=itertools.count(),
)
def test_hex_and_base64(spell):
    assert read_key(spell(USER_DER), None, None) == USER
    for raw in (USER.value, b"\x04" + USER.value):
        assert read_key(spell(raw), None, USER.kind).value == USER.value


@pytest.mark.parametrize("start", ["3000", "301e", "021e", "0400", "0a0d", "0fff", "0001", "ffff"])
def test_a_raw_scalar_may_start_with_anything(start):
    scalar = bytes.fromhex(start) + bytes(range(130, 160))
    number = int.from_bytes(scalar, "big")
    for data in (scalar, scalar.hex(), b"\0" + scalar, scalar.lstrip(b"\0"), hex(number)):
        assert read_key(data, None, Kind.SM2_PRIVATE).value == scalar


@pytest.mark.parametrize("text", ["this is no key, it is only text!", "1234", "ab" * 34, "ab" * 16])
def test_other_text_is_no_scalar(text):
    with pytest.raises(FormatError, match="check that"):
        read_key(text, None, Kind.SM2_PRIVATE)


@each(NAMED)
def test_the_kind_is_found(case):
    assert read_key(content(case), None, None).kind is KINDS[case["key_kind"]]


def test_a_bare_value_says_what_it_could_be():
    with pytest.raises(FormatError, match="signing master public key or an SM9 encryption user"):
        read_key(b"\x04" + USER.value, None, None)
    with pytest.raises(FormatError, match="master key or an SM2 private key"):
        read_key(bytes(range(32)), None, None)


def test_a_bare_sm2_point_is_known_by_its_curve():
    point = read_key(SM2_PUBLIC, None, None).value
    assert read_key(point.hex(), None, None) == KeyRecord(Kind.SM2_PUBLIC, point)
    with pytest.raises(FormatError, match="an SM2 public key, but an SM2 private key"):
        read_key(point.hex(), None, Kind.SM2_PRIVATE)


@pytest.mark.parametrize("found", Kind)
def test_a_wrong_kind_names_both(found):
    for wanted in set(Kind) - {found}:
        with pytest.raises(FormatError, match=f"an {found.value}, but an {wanted.value} is needed"):
            read_key(ONE_OF_EACH[found], None, wanted)


def test_an_encrypted_key_is_not_taken_for_a_public_one():
    with pytest.raises(FormatError, match="encrypted private key, but an SM2 public key"):
        read_key(content(ENCRYPTED), None, Kind.SM2_PUBLIC)


def test_files_of_several_blocks():
    curve = b"-----BEGIN SM2 PARAMETERS-----\nBggqgRzPVQGCLQ==\n-----END SM2 PARAMETERS-----\n"
    for kind in (None, Kind.SM2_PRIVATE, Kind.SM2_PUBLIC):
        alone = SM2_PUBLIC if kind is Kind.SM2_PUBLIC else SM2_PRIVATE
        assert read_key(curve + SM2_PUBLIC + SM2_PRIVATE, None, kind) == read_key(alone, None, kind)
    chain = [content(case) for case in select(format="x509-pem")]
    assert read_key(b"".join(chain), None, None) == read_key(chain[0], None, None)
    with pytest.raises(FormatError, match="holds 2 keys"):
        read_key(SM2_PRIVATE + PEM.encode(), None, None)
    with pytest.raises(FormatError, match="SM2 PARAMETERS is not a key"):
        read_key(curve, None, None)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (" \r\n", "empty"),
        (PEM[:100], "no END line"),
        (PEM[40:], "no BEGIN line"),
        (PEM.replace("END PRIVATE", "END PUBLIC"), "no END line"),
        (PEM[:50] + "*" + PEM[51:], "not valid base64"),
        (PEM[:28] + PEM[93:], "this is not an SM9 or SM2 key"),
        (PEM[:93] + PEM[158:], "cut short; check that the key was copied whole"),
        (PEM[:28] + "Proc-Type: 4,ENCRYPTED\n" + PEM[28:], "openssl pkcs8"),
        (PEM.encode("utf-16"), "saved as UTF-8"),
        (PEM + "SM9-Identity: mallory\n", "two different SM9-Identity lines"),
        (BLOCK + "SM9-Identity:\n", "SM9-Identity line is empty"),
        ((BLOCK + "SM9-Identity: 张三").encode("gbk"), "not UTF-8"),
        (BLOCK + "SM9-Identity: " + "x" * 8192, "the limit is 8191"),
        (BLOCK + "SM9-Hid: three", "number from 0 to 255"),
        (BLOCK + "SM9-Hid: 256", "between 0 and 255"),
        (content("gmssl-3.2.0/sm9-sig-der-cli"), "DER, but not an SM9 or SM2 key"),
        (USER_DER + b"\n", "after the end"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_errors_name_the_cause(data, cause):
    with pytest.raises(FormatError, match=cause):
        read_key(data, None, None)


def test_an_algorithm_that_contradicts_the_content_is_refused():
    data = content("gmsm-0.44.0/sm9-enc-user-private-pkcs8-der")
    with pytest.raises(FormatError, match="contradicts"):
        read_key(data.replace(b"\x82\x2e\x03", b"\x82\x2e\x01"), None, None)


@each([ENCRYPTED, ENCRYPTED_GCM])
def test_passwords(case):
    data = content(case)
    assert read_key(data, case["password"].encode(), None) == read_key(data, case["password"], None)
    with pytest.raises(PasswordError, match="give its password"):
        read_key(data, None, None)
    for password in ("", case["password"] + " ", "\udcff"):
        with pytest.raises(PasswordError, match="password is wrong"):
            read_key(data, password, None)
    with pytest.raises(PasswordError, match="not valid Unicode"):
        read_key(data, "\ud800", None)


def test_a_wrong_password_that_yields_valid_padding_is_still_a_password_error():
    data = with_iterations(1)
    for number in range(1500):
        with pytest.raises(PasswordError):
            read_key(data, str(number), None)


@each(PLAIN)
@pytest.mark.parametrize("password", ["unused", ""])
def test_a_plain_key_refuses_a_password(case, password):
    with pytest.raises(PasswordError, match=r"not encrypted.*without a password"):
        read_key(content(case), password, KINDS[case["key_kind"]])


@pytest.mark.parametrize(("data", "password"), [(None, None), (32, None), (PEM, 1234)])
def test_wrong_argument_types(data, password):
    with pytest.raises(TypeError, match="must be str or bytes"):
        read_key(data, password, None)


def with_iterations(count):
    tree = kdf = split(content(ENCRYPTED))
    for place in 0, 0, 1, 0, 1:
        kdf = kdf[place][1]
    kdf[1] = [der.INTEGER, count.to_bytes(count.bit_length() // 8 + 1, "big")]
    return join(tree)


def public_key_with_algorithm(body):
    return der.encode(der.SEQUENCE, der.encode(der.SEQUENCE, body) + b"\x03\x01\x00")


def nested(depth):
    data = b""
    for _ in range(depth):
        data = der.encode(der.SEQUENCE, data)
    return data


PAST_LIMITS = {
    "over 1048576 bytes": lambda: PEM + " " * limits.KEY_FILE_BYTES,
    "nested over 16 deep": lambda: public_key_with_algorithm(nested(5000)),
    "over 4096 fields": lambda: public_key_with_algorithm(der.NULL * 500_000),
    "OID of over": lambda: public_key_with_algorithm(der.encode(der.OID, b"\x01" * 1_000_000)),
    "iteration count": lambda: with_iterations(limits.PBKDF2_ITERATIONS + 1),
    "iteration count is": lambda: with_iterations(1 << 20_000),
    "iteration count is not": lambda: with_iterations(0),
    "no END line": lambda: "-----BEGIN A-----" * 60_000,
    "not PEM, hex or base64": lambda: "a" * 1_000_000 + "!",
}


@pytest.mark.parametrize("cause", PAST_LIMITS)
def test_input_past_a_limit_is_refused_quickly(cause):
    data = PAST_LIMITS[cause]()
    start = time.process_time()
    with pytest.raises(FormatError, match=cause):
        read_key(data, "password", None)
    assert time.process_time() - start < 1


DER_SAMPLES = [armour.decode(content(case))[0].body for case in PLAIN]
DER_SAMPLES += [content(ENCRYPTED), content(ENCRYPTED_GCM)] * 5


@pytest.mark.parametrize(
    "samples", [DER_SAMPLES, [PEM.encode(), SM2_PUBLIC, USER_DER.hex().encode()]]
)
def test_damaged_keys_load_or_raise_our_errors(samples):
    for data, kind in zip(damaged_copies(samples, 400), itertools.cycle([*Kind, *[None] * 8])):
        try:
            password = ENCRYPTED["password"] if keys.is_encrypted(data) else None
            record = read_key(data, password, kind)
        except Error as error:
            assert len(str(error)) < 1000
        else:
            assert kind in (None, record.kind)


@pytest.mark.parametrize(
    "data",
    [
        content("gmssl-3.2.0/sm2-private-pkcs8-der"),
        content("gmsm-0.44.0/sm9-enc-master-private-pkcs8-der"),
        with_iterations(1),
    ],
    ids=["sm2", "sm9", "encrypted"],
)
def test_no_error_quotes_the_key_whichever_byte_is_damaged(data):
    secrets = [case["private_key"][8:24] for case in PLAIN if case["private_key"]]
    errors = []
    for offset, value in itertools.product(range(len(data)), (0x00, 0x30, 0x80)):
        try:
            read_key(data[:offset] + bytes([value]) + data[offset + 1 :], "password", None)
        except Error as error:
            errors.append(str(error))
    text = "".join(errors)
    assert errors
    assert not any(secret in text for secret in secrets)
