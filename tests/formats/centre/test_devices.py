import base64
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sm9
from sm9.formats.centre import devices
from tests.support import damaged

KEYS = [sm9.sm2.PrivateKey.load(bytes([n]) * 32).public_key() for n in (1, 2)]
A, B = (key.to_bytes().hex() for key in KEYS)
FORMS = [
    A,
    A[2:].upper(),
    KEYS[0].to_bytes(compressed=True).hex(),
    KEYS[0].to_pem().decode(),
    KEYS[0].to_der().hex(),
    base64.b64encode(KEYS[0].to_der()).decode(),
    base64.b64encode(KEYS[0].to_bytes()).decode(),
]


def read(table):
    return list(devices.read(io.BytesIO(table.encode() if isinstance(table, str) else table)))


@pytest.mark.parametrize(
    "table",
    [
        f"identity,public_key\na b,{A}\n张三,{B}",
        f"\ufeffIDENTITY;Public Key\r\na b;{A}\r\n张三;{B}\r\n",
        f"public-key\t identity \r{A}\ta b\r {B} \t张三\r",
        f"Devices, March; batch 7\n\n,,\nno,identity,public_key,\n1,a b,{A},\n,,,\n2,张三,{B}\n \n",
        f'sep=;\n"A\ntitle";\n"identity";"public_key";n\n"a b";{A};"x;\ny"\n张三;{B};1,5',
        f'identity,public_key,note\na b,"{KEYS[0].to_pem().decode()}",5" disk\n张三,{B}\n',
    ],
    ids=range(6),
)
def test_a_table_as_spreadsheets_save_it(table):
    expected = [(name.encode(), key.to_bytes()[1:]) for name, key in zip(["a b", "张三"], KEYS)]
    assert [(device.identity, device.point) for device in read(table)] == expected


@pytest.mark.parametrize("cell", FORMS, ids=range(len(FORMS)))
def test_each_form_of_a_key(cell):
    assert devices.read_point(cell) == KEYS[0].to_bytes()[1:]


@pytest.mark.parametrize("cell", [FORMS[0], FORMS[1], FORMS[3], FORMS[5]], ids=range(4))
@given(st.data())
def test_the_short_cuts_agree_with_the_general_reader(cell, data):
    def outcome(reader):
        try:
            return reader()
        except sm9.FormatError:
            return None

    at = data.draw(st.integers(0, len(cell) - 1))
    digit = st.sampled_from("019afAQ").map(lambda new: cell[:at] + new + cell[at + 1 :])
    text = data.draw(digit | damaged(cell.encode()).map(lambda raw: raw.decode("latin-1")))
    general = outcome(lambda: sm9.sm2.PublicKey.load(text).to_bytes()[1:])
    assert outcome(lambda: devices.read_point(text)) == general


@pytest.mark.parametrize("cell", [FORMS[0], FORMS[1], FORMS[3], FORMS[5]], ids=range(4))
def test_the_usual_forms_take_the_short_cuts(cell, monkeypatch):
    monkeypatch.delattr(devices, "read_key")
    assert devices.read_point(cell) == KEYS[0].to_bytes()[1:]


@pytest.mark.parametrize(
    ("row", "says"),
    [
        (f"b,{A[:-1]}{int(A[-1], 16) ^ 1:x}", "not on the curve"),
        (f"b,{FORMS[5][:-8]}AAAAAA==", "not on the curve"),
        (f"b,{'01' * 32}", "its public_key cannot be used"),
        ("b", "its public_key cannot be used"),
        (f",{B}", "the identity is empty"),
        (f"b ,{B}", "white space"),
        (f"8.61234E+14,{B}", "a spreadsheet has rounded"),
        (f"b,{B},note,more", "more cells than the header"),
        (f'b,{B},"note\nc,{B}\n', "a quote is out of place"),
        (f'b,{B},"note\nc,{B},"note\n', "a quote is out of place"),
    ],
    ids=range(10),
)
def test_a_bad_row_is_named_as_a_spreadsheet_numbers_it(row, says):
    with pytest.raises(sm9.FormatError, match=f"row 5: .*{says}") as caught:
        read(f'Title\nidentity,public_key,note\na,{A},"two\nlines"\n\n{row}')
    assert "0101" not in str(caught.value)


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("", "names the columns"),
        (f"a,{A}", "names the columns"),
        ("\n" * 100 + "identity,public_key", "first 100 lines"),
        ("identity,public_key,Identity", "row 1: two columns have one name"),
        ("identity\tpublic_key".encode("utf-16"), "not UTF-8"),
    ],
    ids=range(5),
)
def test_a_bad_table(table, says):
    with pytest.raises(sm9.FormatError, match=says):
        read(table)
