"""What an operator's own program uses."""

import getpass
import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import sm9
from sm9 import disk
from sm9.centre import AuditLog, DenyList, KeyRequest, issue
from tests.support import ROOT, fork_while_loading

MASTER, DEVICE = sm9.EncryptMasterKey.generate(), sm9.sm2.PrivateKey.generate()


def logged(*fields):
    records = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    return [tuple(record.get(field) for field in fields) for record in records]


def test_each_key_is_issued_in_its_place_and_only_those_are_logged():
    device = DEVICE.public_key()
    requests = [
        KeyRequest("", device),
        KeyRequest("a"),
        KeyRequest(b"\xff", device, "enrol", "192.0.2.1"),
    ]
    failed, plain, wrapped = issue(MASTER, iter(requests), audit=AuditLog("audit.jsonl"), hid=2)
    assert isinstance(failed, sm9.FormatError)
    assert plain == (MASTER.extract("a", hid=2), None) == pickle.loads(pickle.dumps(plain))
    opened = sm9.load_key(wrapped.wrapped, unwrap=DEVICE, master_public=MASTER.public_key())
    assert opened == wrapped.key == MASTER.extract(b"\xff", hid=2)
    assert logged("identity", "to", "token", "client", "user") == [
        ("a", None, None, None, getpass.getuser()),
        ({"base64": "/w=="}, device.fingerprint(), "enrol", "192.0.2.1", None),
    ]
    assert set(logged("operation", "hid", "master")) == {
        ("extract-encrypt", 2, MASTER.fingerprint())
    }


def test_no_key_is_returned_unless_its_record_has_reached_the_disk(monkeypatch):
    audit = AuditLog(Path("audit.jsonl"))
    monkeypatch.setattr(disk, "sync", mock.Mock(side_effect=OSError("the disk failed")))
    with pytest.raises(OSError, match="the disk failed"):
        issue(MASTER, [KeyRequest("a")], audit=audit)
    assert logged() == []


def test_bad_arguments():
    assert issue(MASTER, [], audit=AuditLog("audit.jsonl")) == []
    with pytest.raises(TypeError, match="must be a KeyRequest"):
        issue(MASTER, ["a"], audit=None)
    with pytest.raises(sm9.FormatError, match="not a text encoding"):
        DenyList.read("audit.jsonl", "hex")


def test_a_deny_list_is_read_from_a_path_and_takes_text_or_bytes():
    Path("deny.txt").write_bytes("张三\r\n".encode("gbk"))
    denied = DenyList.read(Path("deny.txt"), charset="gbk")
    assert "张三|2027" in denied and "张三".encode() in denied and "李四" not in denied
    with pytest.raises(sm9.FormatError, match="line 1: this is not utf-8"):
        DenyList.read("deny.txt")


def test_the_manual_s_example():
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/key-centre.md").read_text("utf-8"), re.S
    )
    exec(code, {})
    assert [identity.partition("|")[0] for (identity,) in logged("identity")] == ["dev-1"]


def test_the_package_is_loaded_only_on_first_use_and_has_no_terminal():
    script = """
import sys, sm9
assert not {"sm9.centre", "pyasn1"} & set(sys.modules) and not hasattr(sm9, "nothing")
assert sm9.centre.DenyList and "click" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_command_without_a_list_does_not_load_it():
    script = """
import sys
from sm9.cli import main
main("encrypt --engine gmp --public enc.pub --id bob m -o c".split(), standalone_mode=False)
assert "sm9.centre" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_waits_while_the_package_is_loaded():
    script = fork_while_loading("centre", "lists", "DenyList")
    command = [sys.executable, "-W", "ignore", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout == "7\n", result.stderr
