"""The commands of docs/key-centre.md, run in one shell against a real server."""

import json
import re
import shutil
from pathlib import Path

import pytest

import sm9
from tests.cli.support import posix, run_page, sections

pytest.importorskip("httptools")
pytestmark = [posix, pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")]

# What a person does by reading serve.log: wait for a line, and take the address from it.
WATCHING = """
said() { until grep -q "$1" serve.log; do kill -0 $!; sleep 0.05; done; }
listening() { said 'Listening on'; URL=$(sed -n 's/^Listening on //p' serve.log); }
"""
CHANGES = [
    ("sm9 serve", ": > serve.log; sm9 serve --port 0"),
    ("serve.log &\n", "serve.log &\nlistening\n"),
    ("touch deny.txt", "printf 'as-an-editor-saves-it' > deny.txt"),
    (" URL=http://127.0.0.1:8099", ""),
    ("kill -HUP $SERVER\n", "kill -HUP $SERVER\nsaid 'Reloaded the tokens'\n"),
]


def load(name, password=None):
    return sm9.load_key(Path(name).read_bytes(), password)


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def statuses(printed):
    return re.findall(r'"status": ?(\d+)', printed)


def test_the_life_of_a_key_centre(folder):
    printed = run_page(folder, WATCHING + sections("key-centre.md", CHANGES), in_process=True)
    old, new = (load(name).fingerprint() for name in ("centre.pub", "next.pub"))
    assert "Warning" not in printed["Set-up"]
    assert (
        f"The shares restore the key with the fingerprint {old}"
        in printed["Backup and the restore drill"]
    )
    assert load("restored.pem", "several random words, kept in a vault").fingerprint() == old
    assert "open the valve" in printed["Enrolment"]
    assert "the master key issued this key" in printed["Renewal"]
    assert statuses(printed["A stolen device"]) == ["403", "403"]
    assert printed["A stolen device"].count('"identity": "dev-2|') == 3
    assert re.search(r'"message": ?"aGk="', printed["Rotation"])
    assert [entry["identity"][:6] for entry in lines("keys-next.jsonl")] == ["dev-1|"]
    assert len(statuses(printed["A leaked master key"])) == 1
    assert "aGk=" not in printed["A leaked master key"]
    issued = [
        (event["identity"][:5], event["token"], event["master"]) for event in lines("audit.jsonl")
    ]
    by_command = [("dev-1", None, old), ("dev-2", None, old)]
    assert issued == [*by_command, *by_command, ("dev-2", "fleet", old), ("dev-1", None, new)]
    assert {403, 200} <= {event["status"] for event in lines("access.jsonl")}
