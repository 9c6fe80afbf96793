import codecs
import json
from pathlib import Path

import pytest

import sm9
from sm9.centre import checked_list
from sm9.formats.keyfiles import armour, pbes2
from tests.cli.support import MESSAGE
from tests.support import VECTORS, Example

NAMES = ["alice", 'a "b" \\c', "张　三"]
EXTRACT = "extract --master sign.pem --ids ids --no-password -o keys"


def entries(name="keys"):
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def save(names):
    Path("ids").write_bytes("\n".join(names).encode())


@pytest.mark.parametrize("dialect", ["gmssl", "gmssl-3.1", "gmsm", "bouncycastle"])
@pytest.mark.parametrize("master", ["sign.pem", "enc.pem"])
def test_each_line_holds_the_file_of_a_single_extraction(run, master, dialect):
    save(NAMES)
    run(f"extract --master {master} --ids ids --hid 2 --dialect {dialect} --no-password -o keys")
    centre = sm9.load_key(Path(master).read_bytes())
    pems = {name: centre.extract(name, hid=2).to_pem(dialect=dialect).decode() for name in NAMES}
    assert entries() == [{"version": 1, "identity": n, "hid": 2, "pem": pems[n]} for n in NAMES]


@pytest.mark.parametrize("dialect", ["gmssl", "gmsm"])
def test_encrypted_keys_share_a_salt_but_no_iv(run, dialect):
    save(NAMES[:2])
    run(f"extract --master enc.pem --ids ids --dialect {dialect} -o keys", SM9_PASSWORD="pässe")
    centre = sm9.load_key(Path("enc.pem").read_bytes())
    pems = [entry["pem"].encode() for entry in entries()]
    assert [sm9.load_key(pem, "pässe") for pem in pems] == [centre.extract(n) for n in NAMES[:2]]
    first, second = (pbes2.parse(armour.decode(pem)[0].body)[0] for pem in pems)
    assert first.salt == second.salt
    assert first.iv != second.iv


def test_a_list_streams_in_chunks(run, monkeypatch):
    sizes, real = [], sm9.batch.extract

    def spy(master, identities, **settings):
        sizes.append(len(identities))
        return real(master, identities, **settings)

    monkeypatch.setattr(sm9.batch, "extract", spy)
    monkeypatch.setattr(checked_list, "_FIRST_CHUNK", 2)
    monkeypatch.setattr(checked_list, "_CHUNK", 4)
    names = [str(number % 8) for number in range(11)]
    line = "extract --master sign.pem --ids - --no-password -o keys"
    run(line, says="Issued 11 keys", input="\n".join(names))
    assert sizes == [2, 4, 4, 1]
    assert [entry["identity"] for entry in entries()] == names


def test_a_failed_item_leaves_no_file(run, monkeypatch):
    monkeypatch.setattr(sm9.batch, "extract", lambda *_, **__: [sm9.Error("t1 = 0")])
    save(NAMES)
    run(EXTRACT, 2, "t1 = 0")


@pytest.mark.parametrize(
    "text", ["\ufeff{}\r\n{}\r\n{}\r\n", "\n{}\n \t\n{}\n\n{}", "{}\r{}\r{}\r"]
)
def test_a_list_as_people_save_it(run, text):
    Path("ids").write_bytes(text.format(*NAMES).encode())
    run(EXTRACT)
    assert [entry["identity"] for entry in entries()] == NAMES


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("a\n张三\n".encode("gbk"), "line 2: this is not UTF-8"),
        ("a\n".encode("utf-16"), "line 1: this is not UTF-8"),
        ("a\n".encode("utf-16-le"), "line 1: this is not UTF-8"),
        (b"a\n\nb \n", "line 3: 'b ' has white space"),
        (b"a\x1b[2J", "'a\\x1b[2J'"),
        ("\u202aa@b\u202c".encode(), "an invisible character"),
        ("a\xadb".encode(), "an invisible character"),
        (b"a" * 8192, "line 1: the identity is 8192 bytes long"),
        (b"a" * 200_000, "line 1: the line is over"),
        (b"\r\n", "holds no identity"),
    ],
    ids=range(10),
)
def test_a_bad_list(run, content, says):
    Path("ids").write_bytes(content)
    run(EXTRACT, 2, says)
    run("encrypt --public enc.pub --ids - m -o c", 2, says, input=content)


def test_commands_take_a_list_or_one_line_of_it(run):
    save(["eve", "bob"])
    run("extract --master enc.pem --ids ids -o keys", SM9_PASSWORD="all")
    run("encrypt --public enc.pub --id bob m -o c")
    Path("line").write_bytes(b"\xef\xbb\xbf" + Path("keys").read_bytes().splitlines()[1] + b"\r\n")
    run("convert keys --id bob -o own", SM9_PASSWORD="all", SM9_NEW_PASSWORD="mine")
    for key, password in [("keys --id bob", "all"), ("line", "all"), ("own", "mine")]:
        assert run(f"decrypt --key {key} c", SM9_PASSWORD=password).stdout_bytes == MESSAGE
    run("decrypt --key keys c", 2, "pick one with --id")
    run("decrypt --key keys --id Bob c", 2, "no key for 'Bob'")
    for line in ["encrypt --public keys --id bob m", "extract --master keys --id bob -o k"]:
        run(line, 2, "holds only SM9 users' keys")
    assert json.loads(run("inspect --json keys").stdout)[0]["keys"] == 2


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('{"version":2,"pem":""}', "upgrade sm9"),
        ('{"version":1,"identity":"a","pem":"---', "line 1: this is not a whole entry"),
        ('{"version":1,"identity":5,"pem":""}', "not a whole entry"),
        ('{"pem":' + "[" * 100_000, "not a whole entry"),
        ('[{"version":1,"identity":"a","pem":""}]', "not a whole entry"),
        ('{"version":"1","identity":"a","pem":""}', "not a whole entry"),
        ('{"version":1,"identity":"a","identity":"b","pem":""}', "'identity' appears twice"),
        ('{"version":1,"identity":"a","pem":"\\ud800"}', "not a whole entry"),
    ],
    ids=range(8),
)
def test_a_damaged_list(run, line, says):
    run("sign --key - m", 2, says, input=line)


@pytest.mark.parametrize(
    ("sample", "identity", "value"),
    [
        ("sign-v1.jsonl", "Alice", Example("sm9", "signature").ds),
        ("encrypt-v1-encrypted.jsonl", "Bob", Example("sm9", "kem").de),
    ],
    ids=["plain", "encrypted"],
)
def test_version_1_stays_readable(run, sample, identity, value):
    """The samples were issued under the standard's master keys, with the password "sample"."""
    path = str(VECTORS / "formats" / "key-list" / sample)
    line = ["convert", path, "--id", identity, "--format", "raw", "--no-password"]
    assert run(line, SM9_PASSWORD="sample").stdout_bytes == value


@pytest.fixture
def joined(run):
    """A list with four keys for `a`: of two signing centres, with another hid, and to decrypt."""
    run("setup sign --no-password -o other.pem --public other.pub")
    Path("names").write_text("a\nb\n")
    issues = ["sign.pem", "other.pem --dialect bouncycastle", "sign.pem --hid 9", "enc.pem"]
    for n, issue in enumerate(issues):
        run(f"extract --ids names --no-password -o {n} --master {issue}")
    Path("joined").write_bytes(b"".join(Path(name).read_bytes() for name in "01230"))


@pytest.mark.usefixtures("joined")
@pytest.mark.parametrize(
    "choice", ["--public sign.pub --hid 1", "--public sign.pub --hid 9", "--public other.pub"]
)
def test_the_options_pick_a_key_from_joined_lists(run, choice):
    run(f"sign --key joined --id a {choice} m -o s")
    run(f"verify --id a --signature s {choice} m")


def test_joined_lists_may_each_have_a_byte_order_mark(run):
    save(["a", "b"])
    run(EXTRACT)
    lines = Path("keys").read_bytes().splitlines(keepends=True)
    Path("marked").write_bytes(b"".join(codecs.BOM_UTF8 + line for line in [*lines, b""]))
    run("convert marked --id b --no-password -o b.pem")
    assert Path("b.pem").read_text() == entries()[1]["pem"]


@pytest.mark.usefixtures("joined")
def test_joined_lists_never_give_their_first_match(run):
    run("sign --key joined --id a m -o s", 2, "pick one with --public or --hid")
    run("sign --key joined --id a --public sign.pub m -o s", 2, "2 different keys")
    run("sign --key joined --id a --hid 7 m -o s", 2, "no key for 'a' with hid 7")
    run("encrypt --public enc.pub --id a m -o c")
    run("decrypt --key joined --id a c")


def test_a_key_never_gets_the_password_of_its_list(run):
    Path("names").write_text("a\nb\n")
    run("extract --master sign.pem --ids names -o list", SM9_NEW_PASSWORD="the list's")
    line, opening = "convert list --id a -o k", {"SM9_PASSWORD": "the list's"}
    run(line, 2, "a password of its own; give one with --new-password-file", **opening)
    run(line, 2, "would learn the password of 'list'", SM9_NEW_PASSWORD="the list's", **opening)
    run(line, SM9_NEW_PASSWORD="a's own", **opening)
    assert sm9.load_key(Path("k").read_bytes(), "a's own").identity == b"a"


def test_a_long_list_on_gmp_goes_to_a_pool_of_processes(run, monkeypatch):
    def extract(*arguments, **options):
        executors.append(type(options["executor"]).__name__)
        return real(*arguments, **options)

    executors, real = [], sm9.batch.extract
    monkeypatch.setattr(sm9.batch, "extract", extract)
    monkeypatch.setattr("sm9.cli.issuer._POOL_THRESHOLD", 2)
    monkeypatch.setenv("PYTHON_CPU_COUNT", "2")
    run("extract --engine gmp --master sign.pem --ids - --no-password -o list", input="a\nb\n")
    assert executors == ["ProcessPoolExecutor"]
    run("sign --key list --id b m -o s")
    run("verify --public sign.pub --id b --signature s m")
