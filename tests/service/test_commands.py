"""`sm9 serve` and `sm9 token`: what they refuse, TLS, and the choice of engine."""

import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import sm9
from sm9 import sm2
from sm9.cli import main
from sm9.cli.commands.tokens import read_entries
from sm9.engines import notices
from sm9.service import server
from sm9.service.access import tokens
from sm9.service.http import listener
from sm9.service.server import prepare
from sm9.service.wire import Refusal
from tests.service.support import (
    ALICE,
    EVERY_MASTER,
    MASTERS,
    serving,
    statuses,
    unb64,
    write_certificate,
    write_files,
)

SERVE = "serve --port 0 --tokens tokens.jsonl"
SIGNING = f"{SERVE} --sign-master sign.pem --audit-log audit.jsonl"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Work among the key files. A server that gets past its checks in this process is a failure."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "prepare", lambda *_: pytest.fail("the server started"))
    write_files(tmp_path)


def run(line, status=2, says=""):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    assert says in result.stderr
    return result.stdout


@pytest.mark.parametrize(
    ("line", "says"),
    [
        (SERVE, "give --sign-master"),
        (f"{SERVE} --sign-master sign.pem", "'root' may extract keys, so give --audit-log"),
        (f"{SERVE} --sign-master encrypt.pem", "'encrypt.pem'"),
        (f"{SERVE} --sign-master sign.pem --audit-log sign.pem", "a file of its own"),
        (f"{SERVE} --sign-master sign.pem --audit-log tokens.jsonl", "a file of its own"),
        (f"{SERVE} --sign-master sign.pem --audit-log no/audit", "check the path"),
        (f"{SIGNING} --encrypt-master encrypt.pem --exchange-master encrypt.pem", "also decrypt"),
        (f"{SIGNING} --access-log ./audit.jsonl", "--access-log must name a file of its own"),
        (f"{SIGNING} --access-log sign.pem", "--access-log must name a file of its own"),
        (f"{SIGNING} --sign-master ./sign.pem", "'./sign.pem' repeats a master key"),
        (
            f"{SIGNING} --encrypt-master encrypt.pem --encrypt-master exchange.pem "
            "--exchange-master exchange.pem",
            "also decrypt",
        ),
        (f"{SIGNING} --access-log encrypt.pem", "is not an access log"),
        (f"{SIGNING} --deny missing.txt", "'missing.txt'"),
        (f"{SIGNING} --tls-cert sign.pem", "together"),
        (f"{SIGNING} --tls-cert sign.pem --tls-key sign.pem", "a PEM certificate"),
        (f"{SIGNING} --tls-cert missing.pem --tls-key sign.pem", "'missing.pem'"),
        ("serve --sign-master sign.pem", "--tokens"),
    ],
)
def test_serve_refuses(line, says):
    run(line, says=says)


def test_beyond_loopback_takes_tls_or_the_override(monkeypatch):
    def bind(self, address):
        raise OSError(0, "got as far as binding")

    monkeypatch.setattr(socket.socket, "bind", bind)
    monkeypatch.setattr(listener.Tls, "load", lambda self: None)
    line = f"{SIGNING} --host 0.0.0.0"
    run(line, says="--allow-plain-http")
    run(f"{line} --allow-plain-http", says="got as far as binding")
    run(f"{line} --tls-cert sign.pem --tls-key sign.pem", says="got as far as binding")


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run(SIGNING.replace("--port 0", f"--port {taken.getsockname()[1]}"), says="cannot listen")


def test_without_the_extra_serve_says_how_to_get_it_and_token_works():
    missing = "import sys; sys.modules.update(httptools=None, pydantic=None)"
    command = [sys.executable, "-c", f"{missing}; from sm9.cli import main; main()"]
    result = subprocess.run([*command, *SIGNING.split()], capture_output=True, text=True)
    assert result.returncode == 2
    assert 'pip install ".[service]"' in result.stderr
    line = "token new --tokens tokens.jsonl --allow metrics"
    assert subprocess.check_output([*command, *line.split()]).startswith(b"sm9_")


def test_token_prints_a_secret_and_stores_its_hash():
    line = (
        "token 甲 --tokens new.jsonl --allow 'sign,decrypt=*@a=b,c' --allow sign=x --allow metrics"
    )
    secret = run(line, 0).strip()
    entry = tokens.find(read_entries("new.jsonl"), secret.encode())
    assert (entry.name, list(entry.scopes)) == ("甲", ["sign", "decrypt", "metrics"])
    entry.check("sign", b"x")
    entry.check("decrypt", b"me@a=b,c")
    with pytest.raises(Refusal):
        entry.check("decrypt", b"x")
    assert secret not in Path("new.jsonl").read_text()
    assert os.name == "nt" or os.stat("new.jsonl").st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("root --allow sign=a", "has a token of this name"),
        ("'' --allow sign=a", "printable"),
        ("a --allow sign", "needs a pattern"),
        ("a --allow sign=", "empty"),
        ("a --allow 'sign=*a*'", "at most one *"),
        ("a --allow '*=*'", "unknown scope"),
        ("a --allow metrics=a", "takes no pattern"),
        ("a", "give one of"),
        ("--allow metrics", "NAME"),
        ("root --revoke --allow metrics", "give one of"),
        ("root --revoke --period year", "--period goes with --allow"),
        ("root --revoke --json", "--json goes with --list"),
        ("Root --revoke", "no token named 'Root'"),
        ("a --allow sign=a --period 2027", "--period"),
        ("a --allow 'sign=dev-*|2027' --period year", "leave out the date"),
        ("a --allow 'sign=*|2027' --period year", "leave out the date"),
        ("a --allow sign=a --wrapped-only", "limits extraction"),
    ],
)
def test_token_refuses(arguments, says):
    before = Path("tokens.jsonl").read_bytes()
    assert run(f"token --tokens tokens.jsonl {arguments}", says=says) == ""
    assert Path("tokens.jsonl").read_bytes() == before


def test_a_tokens_file_as_an_editor_saves_it():
    path, entries = Path("tokens.jsonl"), read_entries("tokens.jsonl")
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(path.read_bytes().splitlines()))
    run("token new --tokens tokens.jsonl --allow metrics", 0)
    *old, new = read_entries("tokens.jsonl").values()
    assert (old, new.name) == (list(entries.values()), "new")


def test_listing_shows_what_each_token_may_do_and_no_hash():
    line = "token 甲 --tokens new.jsonl --allow 'extract-sign=dev-*' --allow 'extract-sign=a\x1b'"
    run(f"{line} --period month --wrapped-only", 0)
    run("token watch --tokens new.jsonl --allow metrics", 0)
    assert run("token --tokens new.jsonl --list", 0).splitlines() == [
        "甲  --period month  --wrapped-only",
        '  extract-sign  "dev-*", "a\\u001b"',
        "watch",
        "  metrics",
    ]
    assert json.loads(run("token watch --tokens new.jsonl --list --json", 0)) == {
        "name": "watch",
        "allow": {"metrics": []},
        "period": None,
        "wrapped_only": False,
    }


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("index", [0, 1])
def test_revoking_takes_out_one_token_and_frees_its_name(end, index):
    path, entries = Path("tokens.jsonl"), read_entries("tokens.jsonl")
    path.write_bytes(b"\xef\xbb\xbf" + (end * 2).join(path.read_bytes().splitlines()))
    before, gone = path.stat(), entries.pop(list(entries)[index])
    run(f"token {gone.name} --tokens tokens.jsonl --revoke", 0, "Revoked")
    assert read_entries("tokens.jsonl") == entries
    assert os.path.samestat(path.stat(), before)
    run(f"token {gone.name} --tokens tokens.jsonl --allow metrics", 0)


def test_revoking_creates_no_file():
    run("token root --tokens typo.jsonl --revoke", says="check the path")
    assert not Path("typo.jsonl").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /dev/full")
@pytest.mark.parametrize("full", ["file", "output"])
def test_a_failed_token_leaves_the_file_as_it_was(full):
    before = Path("tokens.jsonl").read_bytes()
    room = len(before) + (20 if full == "file" else 2000)
    code = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    command = [sys.executable, "-Bc", f"{code}; from sm9.cli import main; main()", "token", "new"]
    command += ["--tokens=tokens.jsonl", "--allow=metrics"]
    with open("/dev/full", "wb") as device:
        stdout = device if full == "output" else subprocess.PIPE
        result = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE)
    assert (result.returncode, result.stdout or b"") == (2, b"")
    assert (b"'tokens.jsonl'" if full == "file" else b"space") in result.stderr
    assert Path("tokens.jsonl").read_bytes() == before


def test_a_bad_tokens_file_is_named_by_line():
    path = Path("tokens.jsonl")
    first = path.read_text().splitlines()[0]
    for content, says in [
        ("\n", "holds no token"),
        (f"{first}\n\n{first}", "line 3: an earlier line"),
        (f"\ufeff{first}\n\ufeff{first}", "line 2: an earlier line"),
        ("sm9_pasted", "line 1: expected JSON"),
        (first.replace('"sha256": "', '"sha256": "x'), "64 hex digits"),
        (first.replace('["*"]', '"*"'), "a list of patterns"),
        (first[:-1] + ', "period": "week"}', "year, month or day"),
        (first[:-1] + ', "period": ["day"]}', "year, month or day"),
        (first[:-1] + ', "wrapped_only": "no"}', "true or false"),
        (first[:-1] + ', "wrapped": true}', "'wrapped' is unknown"),
        (first[:-1] + ', "period": "day", "period": null}', "'period' appears twice"),
        (first.replace('"sign":', '"sign": ["a"], "sign":'), "'sign' appears twice"),
    ]:
        path.write_bytes(content.encode())
        run(SIGNING, says=says)


def test_a_password_for_an_unencrypted_master_key_is_refused():
    Path("password").write_text("sesame\n")
    run(f"{SIGNING} --password-file password", says="--password-file has no use")


def test_the_server_is_not_taken_for_a_short_process_which_builds_no_tables(monkeypatch):
    def prepare(*_):
        raise sm9.Error(f"is short: {notices.is_short_process}")

    monkeypatch.setattr(server, "prepare", prepare)
    run(SIGNING, says="is short: False")


def test_no_port_opens_if_the_self_test_fails(monkeypatch):
    def self_test():
        raise sm9.EngineError("a wrong value")

    monkeypatch.setattr(sm9, "self_test", self_test)
    monkeypatch.setattr(server, "prepare", prepare)
    monkeypatch.setattr(server, "run", lambda *_: pytest.fail("the server started"))
    run(SIGNING, says="a wrong value")


def test_tls_with_an_encrypted_master_key_shared_under_two_hids(tmp_path):
    trust = write_certificate(tmp_path)
    Path("locked.pem").write_bytes(MASTERS["encrypt"].to_pem("sesame"))
    Path("password").write_text("sesame\n")
    options = "--encrypt-master locked.pem --exchange-master locked.pem --exchange-hid 2 "
    options += "--password-file password --tls-cert tls.crt --tls-key tls.key --engine gmp"
    with serving(tmp_path, *options.split(), verify=trust) as running:
        assert running.http.base_url.scheme == "https"
        key = unb64(running.call("extract-exchange", identity=ALICE)["raw"])
    assert key == MASTERS["encrypt"].extract(ALICE, hid=2).to_bytes()


def test_by_default_native_runs_and_compiles_nothing_while_serving(tmp_path):
    pytest.importorskip("sm9.engines.native")
    before = """
import sys
from sm9.engines import compile_thread
hand_over = compile_thread._hand_over
compile_thread._hand_over = lambda work: print("kernel", work, file=sys.stderr) or hand_over(work)
"""
    device = sm2.PrivateKey.generate().public_key().to_pem().decode()
    counts = 1, 2, 16, 64, *[7] * 7, 1

    def each(route, items, **fields):
        return running.batch(route, [{"identity": ALICE, **fields, **item} for item in items])

    with serving(tmp_path, *EVERY_MASTER, before=before) as running:
        for count in counts:
            texts = [{"message": "AA=="}] * count
            assert each("decrypt", each("encrypt", texts)) == texts
            assert each("verify", each("sign", texts), **texts[0]) == [{"valid": True}] * count
            assert each("unseal", each("seal", texts)) == texts
            for mode in "xor", "sm4-ecb", "sm4-ofb", "sm4-cfb":
                made = each("encrypt", [{"message": "AAAA" * 100}] * count, mode=mode)
                assert statuses(each("decrypt", made, mode=mode)) == [200] * count
            made = each("encapsulate", [{}] * count, length=1024)
            keys = [{"key": result.pop("key")} for result in made]
            assert each("decapsulate", made, length=1024) == keys
            assert statuses(each("extract-encrypt", [{"to": device}] * count)) == [200] * count
            starts = each("initiate", [{}] * count, peer=ALICE)
            replies = each("respond", [{"message": a["message"]} for a in starts], peer=ALICE)
            ends = each("finish", [{**b, "state": a["state"]} for a, b in zip(starts, replies)])
            assert statuses(ends) == [200] * count
        assert running.metric('sm9_batch_size_sum{engine="gmp"') == 0
        assert running.metric('sm9_batch_size_sum{engine="native",operation="sign"}') == sum(counts)
        early, _, late = running.log().partition("Listening")
    assert "kernel" in early
    assert "kernel" not in late


@pytest.mark.parametrize("wanted", [False, True])
def test_an_unusable_gpu_stops_nothing(tmp_path, wanted):
    before = f"""
import os, sys, types
from sm9 import EngineError
from sm9.batch import dispatch

def create():
    raise EngineError("the GPU is out of order")

sys.modules["sm9.engines.cuda"] = types.SimpleNamespace(create=create)
sys.modules["sm9.engines.native"] = None
os.environ["SM9_GPU"] = "{wanted:d}"
dispatch._GPU_THRESHOLD = 0
"""
    with serving(tmp_path, "--sign-master=sign.pem", before=before) as running:
        for _ in range(2):
            results = running.batch("sign", [{"identity": ALICE, "message": ""}] * 2)
            assert statuses(results) == [200, 200]
        assert running.log().count("out of order") == wanted
