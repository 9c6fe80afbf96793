"""The commands of docs/key-centre.md, run in one shell against a real server."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import sm9
from tests.cli.support import posix
from tests.support import ROOT

pytest.importorskip("fastapi")
pytestmark = [posix, pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")]

# What a person does by reading serve.log: wait for a line, and take the address from it.
WATCHING = """
said() { until grep -q "$1" serve.log; do kill -0 $!; sleep 0.05; done; }
listening() { said 'Listening on'; URL=$(sed -n 's/^Listening on //p' serve.log); }
"""


def script():
    page = (ROOT / "docs" / "key-centre.md").read_text("utf-8")
    parts = re.findall(r"^## (.*?)$|^```sh\n(.*?)^```", page, re.M | re.S)
    text = "".join(code or f"echo; echo '## {heading}'\n" for heading, code in parts)
    for written, run in [
        ("sm9 serve", ": > serve.log; sm9 serve --port 0"),
        ("serve.log &\n", "serve.log &\nlistening\n"),
        ("touch deny.txt", "printf 'as-an-editor-saves-it' > deny.txt"),
        (" URL=http://127.0.0.1:8099", ""),
        ("kill -HUP $SERVER\n", "kill -HUP $SERVER\nsaid 'Reloaded the tokens'\n"),
    ]:
        assert written in text
        text = text.replace(written, run)
    return WATCHING + text


def run_page(folder):
    """Return what each section printed."""
    (folder / "bin").mkdir()
    for name, arguments in [("sm9", "-m sm9"), ("python3", "")]:
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {arguments} "$@"\n')
        (folder / "bin" / name).chmod(0o700)
    path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "no_proxy": "*", "SM9_ENGINE": "gmp"}
    with open(folder / "printed", "w") as output:
        shell = subprocess.Popen(
            ["sh", "-ec", script()],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )
    try:
        status = shell.wait(600)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "printed").read_text()
    assert status == 0, printed
    _, *parts = re.split(r"^## (.*)$", printed, flags=re.M)
    return dict(zip(parts[::2], parts[1::2]))


def load(name, password=None):
    return sm9.load_key(Path(name).read_bytes(), password)


def lines(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def statuses(printed):
    return re.findall(r'"status": ?(\d+)', printed)


def test_the_life_of_a_key_centre(folder):
    printed = run_page(folder)
    old, new = (load(name).fingerprint() for name in ("centre.pub", "next.pub"))
    assert "Warning" not in printed["Set-up"]
    assert (
        f"The shares restore the key with the fingerprint {old}"
        in printed["Backup and the restore drill"]
    )
    assert load("restored.pem", "several random words, kept in a vault").fingerprint() == old
    assert "open the valve" in printed["Enrolment"]
    assert "the master key issued this key" in printed["Renewal"]
    assert statuses(printed["A stolen device"]) == ["401", "403"]
    assert printed["A stolen device"].count('"identity": "dev-2|') == 3
    assert re.search(r'"message": ?"aGk="', printed["Rotation"])
    assert [entry["identity"][:6] for entry in lines("keys-next.jsonl")] == ["dev-1|"]
    assert len(statuses(printed["A leaked master key"])) == 1
    assert "aGk=" not in printed["A leaked master key"]
    issued = [
        (event["identity"][:5], event["token"], event["master"]) for event in lines("audit.jsonl")
    ]
    by_command = [("dev-1", None, old), ("dev-2", None, old)]
    assert issued == [*by_command, *by_command, ("dev-2", "dev-2", old), ("dev-1", None, new)]
    assert {401, 403, 200} <= {event["status"] for event in lines("access.jsonl")}
