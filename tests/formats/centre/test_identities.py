import io

import pytest

import sm9
from sm9.formats.centre.identities import DenyList


def read(content):
    return DenyList.read(io.BytesIO(content.encode()))


def test_a_name_is_denied_in_every_period():
    denied = read("\ufeffdev-1\r\n\r\n张三\r\ndev-2|2027\r\n")
    for identity in ["dev-1", "dev-1|1999", "dev-1|2027-03", "张三|2027-03-15", "dev-2|2027"]:
        assert identity.encode() in denied
    for identity in ["dev-10", "Dev-1", "dev-1|x", "dev-2", "dev-2|2028", "x|dev-1"]:
        assert identity.encode() not in denied
    assert len(denied) == 3


def test_an_empty_list_denies_nobody():
    assert b"a" not in read("\n")


def test_a_line_that_would_silently_miss_its_name_is_refused():
    with pytest.raises(sm9.FormatError, match="line 2: 'dev-1 ' has white space"):
        read("a\ndev-1 \n")
