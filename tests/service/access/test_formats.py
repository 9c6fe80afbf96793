"""Tokens files open for ever, and the logs' lines keep their shape. See vectors/README.md."""

import contextlib
import json
from unittest import mock

import pytest

import sm9
from sm9.centre import AuditLog, KeyRequest, Log
from sm9.cli.commands.tokens import read_entries
from sm9.formats import read_identity
from sm9.service.access import tokens
from sm9.service.access.access_log import AccessLog, Event
from sm9.service.access.tokens import Pattern
from tests.support import VECTORS

FOLDER = VECTORS / "formats" / "service"
ANY, DOMAIN, DEVICES = Pattern(b"", b""), Pattern(b"", b"@example.com"), Pattern(b"dev-", b"")


def summary(entries):
    return [
        (entry.name, entry.scopes, entry.period, entry.wrapped_only) for entry in entries.values()
    ]


def test_the_first_tokens_file_grants_what_it_did():
    mailer = {"sign": [DOMAIN], "verify": [DOMAIN], "decrypt": [DEVICES, Pattern(b"Bob")]}
    assert summary(read_entries(str(FOLDER / "tokens-v1.jsonl"))) == [
        ("issuer", {"extract-sign": [ANY], "extract-encrypt": [ANY], "metrics": []}, None, False),
        ("mailer", mailer, None, False),
    ]


def test_a_tokens_file_with_limits_and_a_revoked_line():
    entries = read_entries(str(FOLDER / "tokens-v2.jsonl"))
    assert summary(entries) == [
        ("enrol", {"extract-sign": [DEVICES]}, None, True),
        ("yearly", {"sign": [DOMAIN], "seal": [DOMAIN], "unseal": [DOMAIN]}, "year", False),
        ("app", {"sign": [Pattern(b"Alice")]}, None, False),
    ]
    assert tokens.find(entries, b"sm9_oGUB5cYjPKR0EmwFz4TLDFGtxr3pbEBcySVdZ14Q_hM").name == "enrol"


def test_a_token_without_limits_is_written_in_the_first_format():
    assert list(json.loads(tokens.generate("a", {})[1])) == ["name", "sha256", "allow"]


def issue_again(path, fields):
    key = fields.pop("operation"), fields.pop("master"), fields.pop("hid")
    if "to" in fields:
        fields["to"] = mock.Mock(fingerprint=mock.Mock(return_value=fields["to"]))
    with mock.patch("getpass.getuser", return_value=fields.pop("user", None)):
        AuditLog(path).record(*key, [KeyRequest(**fields)])


def use_again(path, fields):
    count = fields.pop("count")
    AccessLog(path).used([Event(**fields)] * count)


@pytest.mark.parametrize(
    ("name", "write"),
    [("audit-v1", issue_again), ("audit-v2", issue_again), ("access-v1", use_again)],
)
def test_the_same_events_give_the_same_log(tmp_path, monkeypatch, name, write):
    sample = (FOLDER / f"{name}.jsonl").read_bytes()
    for fields in map(json.loads, sample.splitlines()):
        monkeypatch.setattr(Log, "now", mock.Mock(return_value=fields.pop("time")))
        identity = fields["identity"] and read_identity(fields["identity"])
        write(str(tmp_path / "log"), {**fields, "identity": identity})
    assert (tmp_path / "log").read_bytes() == sample


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf\r\n", b'{"ti\n{"time": "2026\n'])
@pytest.mark.parametrize(("kind", "log"), [("audit", AuditLog), ("access", AccessLog)])
def test_a_log_is_added_only_to_a_log_of_its_kind(tmp_path, path, start, kind, log):
    (tmp_path / "log").write_bytes(start + path.read_bytes())
    refusal = pytest.raises(sm9.FormatError, match=f"not an {kind} log")
    with contextlib.nullcontext() if path.name.startswith(kind) else refusal:
        log(str(tmp_path / "log"))
    assert (tmp_path / "log").read_bytes() == start + path.read_bytes()


@pytest.mark.parametrize("content", [b"dev-1\n", b"7\n", b" " * 99 + b"\n", b"\0\xff", b"{\n}"])
def test_no_other_file_passes_for_a_log(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(sm9.FormatError, match="not an audit log"):
        AuditLog(str(tmp_path / "file"))
