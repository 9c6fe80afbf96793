"""The commands of docs/joint-centre.md, run in one shell against three real servers."""

import json
import shutil
from pathlib import Path

import pytest

import sm9
from tests.cli.support import posix, run_page, sections

pytest.importorskip("httptools")
pytestmark = [posix, pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")]

PASSWORD = "several random words, kept in a vault"
LISTENING = "until grep -qs 'Listening on' $name.log; do kill -0 $!; sleep 0.05; done"


def test_from_the_ceremony_to_a_new_member(folder):
    changes = [
        ("$((PORT += 1))", "0"),
        ("echo $! > $name.pid", f"echo $! > $name.pid; {LISTENING}"),
    ]
    sm9.use_engine("gmp")
    printed = run_page(folder, sections("joint-centre.md", changes), in_process=True)
    assert "Warning" not in "".join(printed.values())
    assert "open the valve" in printed["Issuing offline"]
    public = sm9.load_key(Path("centre.pub").read_bytes())
    key = sm9.load_key(Path("dev-2-key.pem").read_bytes(), PASSWORD, master_public=public)
    old, new = (sm9.joint.Group.load(Path(n).read_bytes()) for n in ("group.pem", "group-2.pem"))
    assert (old.names, new.names) == (("ann", "bo", "cy", "di"), ("ann", "bo", "cy", "ed"))
    device, files = sm9.load_key(Path("dev-2.pem").read_bytes()), sorted(folder.glob("*-2.member"))
    members = [sm9.joint.Member.load(path.read_bytes(), PASSWORD) for path in files]
    answers = [member.answer(key.identity, device.public_key()) for member in members[1:]]
    assert new.assemble(key.identity, answers, device) == key
    logs = {name: Path(f"{name}.audit").read_text().splitlines() for name in old.names}
    assert {name: [json.loads(line)["token"] for line in log] for name, log in logs.items()} == {
        "ann": [None, None],
        "bo": [None, None, "fleet"],
        "cy": ["fleet"],
        "di": [None, None, "fleet"],
    }
