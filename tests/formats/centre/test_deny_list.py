import base64
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sm9.formats.centre import deny_list
from tests.support import VECTORS


def read(content, charset="UTF-8", warn=lambda *_: pytest.fail("there was a warning")):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return deny_list.read(file, charset, warn)


@pytest.mark.parametrize("sample", ["deny-v1.txt", "deny-v2.csv"])
def test_a_name_is_denied_in_every_period(sample):
    denied = read((VECTORS / "formats" / "lists" / sample).read_bytes())
    for identity in ["dev-1", "dev-1|1999", "张三|2027-03-15", "dev-2|2027", "CN=a,O=b", "*", "#7"]:
        assert identity.encode() in denied
    for identity in ["dev-10", "Dev-1", "dev-1|x", "dev-2", "dev-2|2028", "x|dev-1", "stolen"]:
        assert identity.encode() not in denied
    assert (b"\xff\0" in denied) == ("v2" in sample)


def test_an_empty_list_denies_nobody():
    assert b"a" not in read("\n")


@pytest.mark.parametrize(
    "content",
    [
        *["dev-2,stolen", "stolen; dev-2", "x\tdev-2", "dev-2，被盗", "dev-2 # stolen", '"dev-2"'],
        *["'dev-2", '"dev-2","a, b"', "dev-2\u200d", " dev-2\xa0", "dev\u200b-2"],
        *["ｄｅｖ-2\ufe0f", "\ufeffa\r\n\r\ndev-2\r\n", '"a\ndev-2', "dev-2\nidentity\nz"],
        *["n,identity\n1,a\ndev-2", "identity,replaced_by\ndev-2 ,dev-3"],
        'identity\n"dev-1\ndev-2"',
    ],
)
def test_a_line_as_people_write_it_denies_its_name(content):
    denied = read(content)
    assert b"dev-2" in denied and b"dev-2|2026-12" in denied
    assert b"dev-3" not in denied


@pytest.mark.parametrize("name", ["dev-2 ", " dev-2", "dev-2\u200d", "dev-2\n", "dev-\x002"])
def test_a_name_that_looks_like_a_denied_one_is_denied(name):
    for identity in name, f"{name}|2026-12", f"{name}| 2026-12 ":
        assert identity.encode() in read("dev-2")


@given(st.binary(min_size=1) | st.text(min_size=1).map(str.encode))
def test_every_identity_can_be_denied(identity):
    line = json.dumps({"base64": base64.b64encode(identity).decode()})
    denied = read(line, warn=lambda *_: None)
    assert identity in denied and identity + b"|2027" in denied


@pytest.mark.parametrize("name", [b" ", b"\0"])
def test_even_an_invisible_name_can_be_denied(name):
    denied = read(json.dumps(name.decode()))
    assert name in denied and name + b"|2027" in denied


def test_an_identity_can_be_copied_from_a_log():
    assert "张三".encode() in read(json.dumps("张三"))


@pytest.mark.parametrize(
    ("line", "number", "other"),
    [
        ("8.61234E+14", "861234467890123", "861236000000000"),
        ("8,61235e+14", "861234567890123", "86123456789012"),
        ("8.61234E+14,stolen", "861233999999999", "861232999999999"),
        ("89860012345678900000", "89860012345678912345", "89860012345679012345"),
    ],
)
def test_a_rounded_number_denies_all_that_it_could_have_been(line, number, other):
    warned = []
    denied = read(f"a\n{line}", warn=lambda row, _: warned.append(row))
    assert number.encode() in denied and f"{number}|2027".encode() in denied
    assert other.encode() not in denied
    assert warned == [2]


@pytest.mark.parametrize("line", ["861234567.0", "861,234,567", '="861234567"'])
def test_a_reformatted_number_is_denied(line):
    assert b"861234567" in read(line)


@pytest.mark.parametrize("lost", ["#N/A,", ",stolen"])
def test_a_lost_name_gets_a_warning_and_holds_up_no_other(lost):
    warned = []
    assert b"a" in read(
        f",Title\nidentity,note\n{lost}\na,", warn=lambda row, _: warned.append(row)
    )
    assert warned == [3]


@pytest.mark.parametrize("saved_as", ["gbk", "utf-8"])
def test_the_charset_of_a_table_does_not_hide_a_denied_name(saved_as):
    assert "张三".encode() in read("张三".encode(saved_as), "gbk")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('"Zhang San" stolen', "Zhang San"),
        ("dev-2（丢失）", "dev-2"),
        ("dev-2: stolen", "dev-2"),
        ("dev-1、dev-2", "dev-2"),
        ("dev-1 dev-2", "dev-2"),
        ("urn:dev:2 stolen", "urn:dev:2"),
        ("123456", "00123456"),
        ("8.61234E+14|2026-12", "861234000000001"),
        ("郑伟".encode("gbk"), "郑伟"),
    ],
    ids=ascii,
)
def test_a_name_is_denied_whatever_stands_beside_it(content, name):
    assert f"{name}|2026-12".encode() in read(content, warn=lambda *_: None)
